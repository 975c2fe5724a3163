//! The app that the two hooks send to. It enters each request in the books, and keeps nothing else of it.

use std::time::Instant;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use serde::Deserialize;
use tokio::net::TcpListener;

use super::{Shared, sender};

/// One forward that is left unanswered, to see when its attempt is taken up again.
#[derive(Default, PartialEq, Eq)]
pub enum Probe {
    #[default]
    Off,
    Armed,
    Holding(u64),
    Resumed(Instant),
}

#[derive(Deserialize)]
struct Order {
    id: u64,
}

#[derive(Deserialize)]
struct Write {
    order: u64,
    step: usize,
    run: String,
    origin: String,
}

/// Gives its URL.
pub async fn start(state: Shared) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = Router::new()
        .route("/forward", post(forward))
        .route("/write", post(write));
    tokio::spawn(axum::serve(listener, routes.with_state(state)).into_future());
    url
}

async fn forward(State(state): State<Shared>, headers: HeaderMap, body: Bytes) {
    let Order { id } = serde_json::from_slice(&body).unwrap();
    let header = |name| headers[name].to_str().unwrap();
    let is_held = {
        let mut state = state.lock().unwrap();
        if body == sender::body(state.seed, id) {
            let (run, origin) = (header("rehook-run-id"), header("rehook-origin"));
            state.books.forwarded(id, run, origin);
        }
        match state.probe {
            Probe::Armed => state.probe = Probe::Holding(id),
            Probe::Holding(held) if held == id => state.probe = Probe::Resumed(Instant::now()),
            _ => {}
        }
        state.probe == Probe::Holding(id)
    };
    if is_held {
        std::future::pending().await
    }
}

async fn write(State(state): State<Shared>, Json(it): Json<Write>) {
    let books = &mut state.lock().unwrap().books;
    books.written(it.order, &it.run, &it.origin, it.step);
}
