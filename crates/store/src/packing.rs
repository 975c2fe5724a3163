//! The stored form of payloads, journal records and programs.
//!
//! Each is one byte that gives its version, and then MessagePack with fields by position. A payload is its list of
//! headers, followed by its body as it came. The whole is compressed with zstd if that makes it smaller.
//!
//! These values are too many to rewrite at an upgrade, so every version stays readable. A value with no version
//! byte, as format 1 stored them, is of version 1.

use std::borrow::Cow;
use std::cell::RefCell;

use bytes::Bytes;
use rehook_model::event::Delivery;
use rehook_model::script::Headers;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Result};

const VERSION: u8 = 1;
/// Every MessagePack list begins with a byte above this.
const HIGHEST_VERSION: u8 = 0x7f;
/// No version and list begin with these bytes.
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const SMALLEST_TO_COMPRESS: usize = 1_000;
const LARGEST_TO_DEFER: usize = 16 << 10;
const LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = RefCell::new(Compressor::new(LEVEL).ok());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

fn corrupt(error: impl std::fmt::Display) -> Error {
    Error::Corrupt(error.to_string())
}

/// Compresses `plain`, or returns `None` if that would not make it smaller.
fn compressed(plain: &[u8]) -> Option<Vec<u8>> {
    if plain.len() < SMALLEST_TO_COMPRESS {
        return None;
    }
    let compressed = COMPRESSOR.with_borrow_mut(|it| it.as_mut()?.compress(plain).ok());
    compressed.filter(|compressed| compressed.len() < plain.len())
}

fn compress(plain: Vec<u8>) -> Vec<u8> {
    compressed(&plain).unwrap_or(plain)
}

fn decompress(packed: Vec<u8>) -> Result<Vec<u8>> {
    if !packed.starts_with(&ZSTD_MAGIC) {
        return Ok(packed);
    }
    let size = zstd::zstd_safe::get_frame_content_size(&packed).map_err(corrupt)?;
    let size = size.ok_or_else(|| corrupt("a compressed value has no size"))?;
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress(&packed, size as usize))
        .map_err(corrupt)
}

/// Returns what follows the version.
fn contents(plain: &[u8]) -> Result<&[u8]> {
    match plain {
        [VERSION, contents @ ..] => Ok(contents),
        [version @ ..=HIGHEST_VERSION, ..] => {
            Err(corrupt(format!("its version, {version}, is unknown")))
        }
        _ => Ok(plain),
    }
}

/// Packs `value`, which must be a struct or a list.
pub(crate) fn pack<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut plain = vec![VERSION];
    rmp_serde::encode::write(&mut plain, value).map_err(corrupt)?;
    Ok(compress(plain))
}

pub(crate) fn unpack<T: DeserializeOwned>(packed: Vec<u8>) -> Result<T> {
    rmp_serde::from_slice(contents(&decompress(packed)?)?).map_err(corrupt)
}

/// A delivery on its way into the store: its headers, and then its body as it came.
///
/// A small one is compressed by the transaction that stores it. The threads that serve senders are
/// the busier side, a duplicate is never compressed at all, and a run of payloads keeps zstd's
/// tables in the processor's cache. A large one would hold up that transaction.
#[derive(Debug, Clone)]
pub struct Payload {
    bytes: Vec<u8>,
    is_final: bool,
}

impl Payload {
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let mut plain = Vec::with_capacity(delivery.body.len() + 1_024);
        plain.push(VERSION);
        rmp_serde::encode::write(&mut plain, &delivery.headers).map_err(corrupt)?;
        plain.extend_from_slice(&delivery.body);
        let is_final = plain.len() > LARGEST_TO_DEFER;
        let bytes = if is_final { compress(plain) } else { plain };
        Ok(Self { bytes, is_final })
    }

    /// Compresses it now, whatever its size.
    pub fn compressed(mut self) -> Self {
        if !self.is_final {
            self.bytes = compress(self.bytes);
            self.is_final = true;
        }
        self
    }

    /// Returns how many bytes the payload takes in memory.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn packed(&self) -> Cow<'_, [u8]> {
        let smaller = (!self.is_final).then(|| compressed(&self.bytes)).flatten();
        smaller.map_or(Cow::Borrowed(&self.bytes), Cow::Owned)
    }
}

pub fn unpack_delivery(packed: Vec<u8>) -> Result<Delivery> {
    let plain = Bytes::from(decompress(packed)?);
    let mut rest = contents(&plain)?;
    let headers: Headers = rmp_serde::from_read(&mut rest).map_err(corrupt)?;
    let body = plain.slice(plain.len() - rest.len()..);
    Ok(Delivery { headers, body })
}

#[cfg(test)]
mod tests;
