//! The server, tested through its API: real databases, real sockets, and each scenario on both databases.

#![allow(clippy::unwrap_used)]

mod harness;
mod scripts;
mod story;
