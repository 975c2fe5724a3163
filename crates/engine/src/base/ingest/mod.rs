//! Storing events with their first runs. Deliveries, polled items, recovered events and fetched bodies all come this way.

pub(crate) mod discovery;
pub(crate) mod event;
pub(crate) mod intake;
