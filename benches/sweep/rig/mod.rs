//! What drives and watches a server: senders, the app that it sends to, and clocks.

pub mod load;
#[path = "../../expiry/order.rs"]
pub mod order;
pub mod probe;
pub mod sink;
