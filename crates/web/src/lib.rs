//! The ingest route and the JSON API: parse, authorize, call the engine, answer.

mod api;
mod body;
mod extract;
mod health;
mod ingest;
mod problem;
mod server;

pub use server::{Surface, serve};
