//! The one guarded HTTP client.

mod client;
mod guard;
mod redirect;
mod transport;
mod verdict;

pub use client::{Client, Trusted};
pub use guard::{Blocked, Guard};
pub use transport::{Error, FRAMING, Reply, Request};
pub use verdict::{destination, judge, public_form};
