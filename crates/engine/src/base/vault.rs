//! Encrypts settings at rest, with XChaCha20-Poly1305.

use chacha20poly1305::aead::{Aead, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use rehook_model::digest;
use rehook_model::stored::{Stored, from_json, to_json};
use rehook_store::{Error, Result};

const NONCE_BYTES: usize = 24;

pub(crate) struct Vault {
    cipher: XChaCha20Poly1305,
    /// Tells keys apart without revealing them.
    pub fingerprint: i64,
}

impl Vault {
    pub fn new(key: &[u8; 32]) -> Self {
        Self {
            cipher: XChaCha20Poly1305::new(key.into()),
            fingerprint: digest(&[b"fingerprint", key]) as i64,
        }
    }

    pub fn seal(&self, value: &impl Stored) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self
            .cipher
            .encrypt(&XNonce::from(nonce), to_json(value)?.as_bytes());
        Ok([
            &nonce[..],
            &sealed.map_err(|_| Error::Corrupt("settings cannot be encrypted".into()))?,
        ]
        .concat())
    }

    pub fn open<T: Stored>(&self, sealed: &[u8]) -> Result<T> {
        let parts = sealed.split_first_chunk::<NONCE_BYTES>();
        let plain =
            parts.and_then(|(nonce, rest)| self.cipher.decrypt(&XNonce::from(*nonce), rest).ok());
        let json = plain.and_then(|plain| String::from_utf8(plain).ok());
        let json = json.ok_or_else(|| Error::Corrupt("settings cannot be decrypted".into()))?;
        Ok(from_json(&json)?)
    }
}
