//! The server, tested through its API: real databases, real sockets, and each scenario on both databases.

#![allow(clippy::unwrap_used)]

mod access;
mod api_runs;
mod batches;
mod deploying;
mod filters;
mod forwards;
mod harness;
mod lifecycle;
mod listing;
mod odd_bytes;
mod outages;
mod pacing;
mod payload_urls;
mod pollers;
mod providers;
mod quarantine;
mod receiving;
mod recorded_samples;
mod replays;
mod scripts;
mod story;
