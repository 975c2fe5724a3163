//! Alerts report what needs a person. Each is sent once when it opens, and once when it clears.

pub(crate) mod baseline;
pub(crate) mod hooks;
pub(crate) mod message;
pub(crate) mod open;
pub(crate) mod outbox;
pub(crate) mod sign;
pub(crate) mod sources;
pub(crate) mod watch;
