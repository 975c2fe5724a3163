//! What people type: filters, times, quantities and ids. What is read is also shown again.

#![no_main]

use std::fmt::Display;
use std::str::FromStr;

use jiff::tz::{TimeZone, offset};
use libfuzzer_sys::fuzz_target;
use rehook_model::{BatchId, Edge, EventId, Filter, Period, Rate, RunId, Size, Time};
use rehook_wording::prelude::*;

fn read<T: FromStr + Display>(text: &str) -> Option<T> {
    text.parse()
        .ok()
        .inspect(|value: &T| drop(value.to_string()))
}

fuzz_target!(|text: &str| {
    let (zone, now) = (
        TimeZone::fixed(offset(-8)),
        Time::from_ms(1_800_000_000_000),
    );
    read::<Time>(text);
    read::<Period>(text);
    read::<Size>(text);
    read::<Rate>(text).map(Rate::interval_us);
    read::<EventId>(text).map(EventId::created_at);
    read::<RunId>(text);
    read::<BatchId>(text);
    for edge in [Edge::From, Edge::To] {
        _ = Time::parse_typed(text, edge, &zone, now).map(|time| (time.to_string(), time.month()));
    }
    if let Ok(filter) = Filter::from_pairs(text.split('&').filter_map(|it| it.split_once('='))) {
        filter.in_words(&zone);
        filter.to_pairs();
    }
});
