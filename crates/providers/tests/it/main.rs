//! The providers, through the crate's public functions.

#![allow(clippy::unwrap_used)]

mod bad_input;
mod describing;
mod properties;
mod sender;
mod settings;
mod verifying;
