//! HMAC-SHA256, as nearly every provider uses it.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::Rejection;

/// Over the parts, joined.
pub(crate) fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    // HMAC takes a key of any length.
    let Ok(mut mac) = Hmac::<Sha256>::new_from_slice(key) else {
        return Vec::new();
    };
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().to_vec()
}

/// Succeeds if one of the `given` signatures is one of those `expected`, comparing in constant time.
pub(crate) fn match_any(
    mut expected: impl Iterator<Item = Vec<u8>>,
    given: &[Vec<u8>],
) -> Result<(), Rejection> {
    let is_given = |expected: Vec<u8>| {
        given
            .iter()
            .any(|given| !given.is_empty() && bool::from(given.ct_eq(&expected)))
    };
    if expected.any(is_given) {
        Ok(())
    } else {
        Err(Rejection::Mismatch)
    }
}
