//! Encrypts settings at rest, with XChaCha20-Poly1305.

use chacha20poly1305::aead::{Aead, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use rehook_model::digest;
use rehook_store::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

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

    pub fn seal(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self
            .cipher
            .encrypt(&XNonce::from(nonce), serde_json::to_vec(value)?.as_slice());
        Ok([
            &nonce[..],
            &sealed.map_err(|_| Error::Corrupt("settings cannot be encrypted".into()))?,
        ]
        .concat())
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &[u8]) -> Result<T> {
        let parts = sealed.split_first_chunk::<NONCE_BYTES>();
        let plain =
            parts.and_then(|(nonce, rest)| self.cipher.decrypt(&XNonce::from(*nonce), rest).ok());
        Ok(serde_json::from_slice(&plain.ok_or_else(|| {
            Error::Corrupt("settings cannot be decrypted".into())
        })?)?)
    }
}
