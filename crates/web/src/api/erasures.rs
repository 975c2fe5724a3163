//! Erasing.

use rehook_engine::Engine;
use utoipa_axum::router::OpenApiRouter;

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
}
