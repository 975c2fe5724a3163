//! Random bytes, digests and HMAC.

use hmac::{EagerHash, Hmac, KeyInit, Mac};
use rehook_model::script::Stream;
use rquickjs::{Ctx, Object, Result, TypedArray, Value};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};
use subtle::ConstantTimeEq;

use super::entropy;
use crate::runtime::convert::{bytes_argument, bytes_to_js, type_error};
use crate::runtime::draws::expand;
use crate::runtime::host::Host;

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "randomUuid": random_uuid,
        "randomBytes": random_bytes,
    })
}

pub fn add_subtle(natives: &Object) -> Result<()> {
    define!(natives, {
        "copy": copy,
        "digest": digest,
        "sign": sign,
        "verify": verify,
    })
}

fn random_uuid(ctx: Ctx) -> String {
    entropy::uuid(expand(Host::of(&ctx).draw(Stream::Crypto)))
}

fn random_bytes<'js>(ctx: Ctx<'js>, length: usize) -> Result<TypedArray<'js, u8>> {
    if length > 65_536 {
        return Err(type_error(
            &ctx,
            "getRandomValues fills at most 65536 bytes",
        ));
    }
    let host = Host::of(&ctx);
    let blocks = (0..length.div_ceil(32)).flat_map(|_| expand(host.draw(Stream::Crypto)));
    bytes_to_js(&ctx, &blocks.take(length).collect::<Vec<_>>())
}

fn copy<'js>(ctx: Ctx<'js>, key: Value<'js>) -> Result<TypedArray<'js, u8>> {
    bytes_to_js(&ctx, &bytes_argument(&key, "The key")?)
}

fn digest<'js>(ctx: Ctx<'js>, hash: String, data: Value<'js>) -> Result<TypedArray<'js, u8>> {
    let data = bytes_argument(&data, "The data")?;
    match hash.as_str() {
        "SHA-1" => bytes_to_js(&ctx, &Sha1::digest(data)),
        "SHA-384" => bytes_to_js(&ctx, &Sha384::digest(data)),
        "SHA-512" => bytes_to_js(&ctx, &Sha512::digest(data)),
        _ => bytes_to_js(&ctx, &Sha256::digest(data)),
    }
}

fn sign<'js>(hash: String, key: Value<'js>, data: Value<'js>) -> Result<TypedArray<'js, u8>> {
    bytes_to_js(key.ctx(), &hmac(&hash, &key, &data)?)
}

fn verify<'js>(
    hash: String,
    key: Value<'js>,
    signature: Value<'js>,
    data: Value<'js>,
) -> Result<bool> {
    let signature = bytes_argument(&signature, "The signature")?;
    Ok(hmac(&hash, &key, &data)?.ct_eq(&signature).into())
}

fn hmac(hash: &str, key: &Value, data: &Value) -> Result<Vec<u8>> {
    fn with<H: EagerHash>(key: &[u8], data: &[u8]) -> Vec<u8> {
        let mac = Hmac::<H>::new_from_slice(key).expect("HMAC takes a key of any length");
        mac.chain_update(data).finalize().into_bytes().to_vec()
    }

    let key = bytes_argument(key, "The key")?;
    let data = bytes_argument(data, "The data")?;
    Ok(match hash {
        "SHA-1" => with::<Sha1>(&key, &data),
        "SHA-384" => with::<Sha384>(&key, &data),
        "SHA-512" => with::<Sha512>(&key, &data),
        _ => with::<Sha256>(&key, &data),
    })
}
