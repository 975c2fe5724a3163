//! Names for content.

use sha2::{Digest, Sha256};

/// The first 128 bits of a SHA-256 over the parts, each with its length. Journals store these.
pub fn digest(parts: &[&[u8]]) -> u128 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize()[..16]
        .iter()
        .fold(0, |number, byte| number << 8 | u128::from(*byte))
}
