//! The ingest route, the JSON API and the dashboard: parse, authorize, call the engine, answer.

mod api;
mod body;
mod connections;
mod cookies;
mod dashboard;
mod extract;
mod health;
mod ingest;
mod problem;
mod server;

pub use server::{MOST_CONNECTIONS, Surface, serve};
