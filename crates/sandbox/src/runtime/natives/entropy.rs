//! The clock and random numbers, all of which come through the recorder.

use rehook_model::script::Stream;
use rquickjs::object::Property;
use rquickjs::{Ctx, Object, Result};

use crate::runtime::draws::expand;
use crate::runtime::host::Host;
use crate::runtime::pooled::RuntimeData;

pub fn add_clock(natives: &Object) -> Result<()> {
    define!(natives, { "now": now, })
}

pub fn add_random(math: &Object) -> Result<()> {
    let random = RuntimeData::function(math.ctx(), random)?.with_name("random")?;
    math.prop("random", Property::from(random).writable().configurable())
}

fn now(ctx: Ctx) -> f64 {
    Host::of(&ctx).draw(Stream::Clock).0 as f64
}

fn random(ctx: Ctx) -> f64 {
    let [a, b, c, d, e, f, g, h, ..] = expand(Host::of(&ctx).draw(Stream::Math));
    let mantissa = u64::from_le_bytes([a, b, c, d, e, f, g, h]) >> 11;
    mantissa as f64 / (1u64 << 53) as f64
}

/// Formats the first half of `random` as a version 4 UUID.
pub fn uuid(mut random: [u8; 32]) -> String {
    random[6] = random[6] & 0x0f | 0x40;
    random[8] = random[8] & 0x3f | 0x80;
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
    groups.map(|group| hex::encode(&random[group])).join("-")
}
