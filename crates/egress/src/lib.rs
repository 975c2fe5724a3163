//! The one guarded HTTP client.

mod client;
mod guard;
mod redirect;
mod verdict;

pub use client::{Client, Error, FRAMING, Reply, Request};
pub use guard::{Blocked, Guard};
pub use verdict::{destination, judge, public_form};
