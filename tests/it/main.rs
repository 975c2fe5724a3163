//! The server, tested through its API: real databases, real sockets, and each scenario on both databases.

#![allow(clippy::unwrap_used)]

mod access;
mod alerts;
mod api_runs;
mod backup;
mod batches;
mod dashboard;
mod deploying;
mod erasure;
mod fairness;
mod faults;
mod filters;
mod forwards;
mod harness;
mod lifecycle;
mod listed_events;
mod listing;
mod managing;
mod nodes;
mod odd_bytes;
mod operations;
mod outages;
mod pacing;
mod payload_urls;
mod plans;
mod pollers;
mod providers;
mod quarantine;
mod receiving;
mod reconcile;
mod recorded_samples;
mod recovery;
mod replays;
mod retention;
mod scripts;
mod shop;
mod stats;
mod story;
mod upgrade;
mod workspaces;
