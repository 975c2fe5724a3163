//! logs

use axum::Router;
use rehook_engine::Engine;

pub(super) fn routes() -> Router<Engine> {
    Router::new()
}
