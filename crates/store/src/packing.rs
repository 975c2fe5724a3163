//! The stored form of payloads, journal records and programs: MessagePack, then zstd if it is worth it.
//!
//! Callers pack and unpack outside transactions, which keeps that work off the writer's thread.

use std::cell::RefCell;

use bytes::Bytes;
use rehook_model::event::Delivery;
use rehook_model::script::Headers;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Result};

/// No MessagePack array, map or string begins with these bytes.
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const SMALLEST_TO_COMPRESS: usize = 1_000;
const LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = RefCell::new(Compressor::new(LEVEL).ok());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

fn corrupt(error: impl std::fmt::Display) -> Error {
    Error::Corrupt(error.to_string())
}

fn compress(plain: Vec<u8>) -> Vec<u8> {
    if plain.len() < SMALLEST_TO_COMPRESS {
        return plain;
    }
    let compressed =
        COMPRESSOR.with_borrow_mut(|compressor| compressor.as_mut()?.compress(&plain).ok());
    compressed
        .filter(|compressed| compressed.len() < plain.len())
        .unwrap_or(plain)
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

/// `value` must be a struct or a list.
pub fn pack<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec(value).map(compress).map_err(corrupt)
}

pub fn unpack<T: DeserializeOwned>(packed: Vec<u8>) -> Result<T> {
    rmp_serde::from_slice(&decompress(packed)?).map_err(corrupt)
}

/// The headers, and then the body as it came.
pub fn pack_delivery(delivery: &Delivery) -> Result<Vec<u8>> {
    let mut plain = Vec::with_capacity(delivery.body.len() + 1_024);
    rmp_serde::encode::write(&mut plain, &delivery.headers).map_err(corrupt)?;
    plain.extend_from_slice(&delivery.body);
    Ok(compress(plain))
}

pub fn unpack_delivery(packed: Vec<u8>) -> Result<Delivery> {
    let plain = Bytes::from(decompress(packed)?);
    let mut rest = &plain[..];
    let headers: Headers = rmp_serde::from_read(&mut rest).map_err(corrupt)?;
    Ok(Delivery {
        headers,
        body: plain.slice(plain.len() - rest.len()..),
    })
}
