//! One module for each group of screens, with its templates in the folder of the same name.

mod hooks;
mod logs;
mod overview;
mod runs;
mod sources;
mod workspace;

use axum::Router;
use rehook_engine::Engine;

pub(super) fn routes() -> Router<Engine> {
    Router::new()
        .merge(hooks::routes())
        .merge(logs::routes())
        .merge(overview::routes())
        .merge(runs::routes())
        .merge(sources::routes())
        .merge(workspace::routes())
}
