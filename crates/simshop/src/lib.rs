//! Simulated Shopify shops, for the tests and the demo.
//!
//! A shop keeps records and answers the Admin API about them. It sends nothing: each change returns
//! its [`Webhook`], for the caller to deliver or to lose.

mod access;
mod budget;
mod changes;
mod controls;
mod graph;
mod query;
mod records;
mod rest;
mod roots;
mod search;
mod server;
mod state;

pub use self::changes::Webhook;
pub use self::controls::{Counters, Fault, Shop, Subscription};
pub use self::server::Shops;

/// The app's credentials, which every shop exchanges for an expiring token.
pub const CLIENT_ID: &str = "simulated-app";
pub const CLIENT_SECRET: &str = "shpss_of_the_simulated_app";
