//! Lists of runs, and replaying them: one at a time, or in a batch.

mod batches;
mod bulk;
mod filters;
mod list;
mod replay;

use axum::Router;
use axum::routing::{get, post};
use rehook_engine::Engine;

pub(super) fn routes() -> Router<Engine> {
    Router::new()
        .route("/runs", get(list::of_all_hooks))
        .route("/runs/replay", get(bulk::choose_hook))
        .route("/runs/{id}/replay", get(replay::replay))
        .route("/runs/{id}/retry", get(replay::retry))
        .route("/hooks/{hook}/logs", get(list::of_hook))
        .route("/hooks/{hook}/replay", get(bulk::open).post(bulk::preview))
        .route("/hooks/{hook}/replay/rehearsal", post(bulk::rehearse))
        .route("/batches", get(batches::list))
        .route("/batches/{id}", get(batches::show))
}
