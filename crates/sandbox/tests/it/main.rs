//! These tests play the server's part, and run scripts in real worker processes.

// The functions that build the scenarios are not `#[test]`s themselves.
#![allow(clippy::unwrap_used)]

mod actions;
mod compiling;
mod determinism;
mod errors;
mod globals;
mod isolation;
mod json;
mod limits;
#[cfg(clippy)]
mod lints;
mod server;
mod steps;
mod stored_programs;
mod watched;
mod workers;
