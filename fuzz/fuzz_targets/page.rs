//! A poller's reply, and through it JSON pointers.
//!
//! An input is a line that serves as both the pointer to the items and the Link header, and then the reply.

#![no_main]

use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use rehook_model::config::SourceConfig;
use rehook_providers::poller::Page;

fuzz_target!(|input: &[u8]| {
    let (line, reply) = input.split_at(input.iter().position(|it| *it == b'\n').unwrap_or(0));
    let (line, reply) = (String::from_utf8_lossy(line), Bytes::copy_from_slice(reply));
    for (items, next) in [(&*line, "/next"), ("", "link")] {
        let source = SourceConfig {
            items: Some(items.to_owned()),
            next: Some(next.to_owned()),
            version: Some("/created".to_owned()),
            resource: Some(line.to_string()),
            ..SourceConfig::default()
        };
        _ = Page::read(&source, &reply, Some(&line));
    }
});
