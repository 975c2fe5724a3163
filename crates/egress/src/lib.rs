//! The one guarded HTTP client.

mod client;
mod guard;
mod message;
mod redirect;
mod transport;
mod verdict;
mod wire;

pub use client::{Client, Trusted};
pub use guard::{Blocked, Guard};
pub use message::{Error, Reply, Request};
pub use verdict::{destination, judge, public_form};
pub use wire::FRAMING;
