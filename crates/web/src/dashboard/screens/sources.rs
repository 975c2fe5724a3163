//! Sources, what they have received, and recovering what they have not.

mod accounts;
mod events;
mod fields;
mod reconciliations;
mod recover;
mod settings;
mod status;

use axum::Router;
use axum::routing::get;
use rehook_engine::Engine;

pub(super) use self::status::{complete_through, keeps_records};

pub(super) fn routes() -> Router<Engine> {
    let of_one = Router::new()
        .route("/", get(status::show))
        .route("/events", get(events::list))
        .route("/quarantine", get(events::quarantine))
        .route("/accounts", get(accounts::list))
        .route("/credentials", get(accounts::credentials))
        .route("/reconciliations", get(reconciliations::list))
        .route("/reconcile", get(reconciliations::ask))
        .route("/settings", get(settings::show));
    Router::new()
        .route("/sources", get(status::list))
        .route("/new/source", get(settings::new))
        .nest("/sources/{source}", of_one)
        .route("/events/{id}", get(events::show))
        .route("/reconciliations/{id}", get(reconciliations::show))
        .route("/recover", get(recover::choose))
        .route("/recover/{id}", get(recover::show))
}
