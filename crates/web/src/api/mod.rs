//! The JSON API, and its OpenAPI description. A handler's doc comment is its text there.

mod alerts;
mod batches;
mod catalog;
mod erasures;
mod events;
mod reconciliations;
mod recoveries;
mod runs;
mod workspace;

use std::sync::{Arc, LazyLock};

use axum::routing::get;
use axum::{Json, Router};
use rehook_engine::Engine;
use rehook_model::Problem;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::Call;
use crate::{health, ingest};

#[derive(OpenApi)]
#[openapi(
    info(title = "Rehook", description = "Receives webhooks, keeps every one, runs hooks on them, and gets you out of an outage."),
    paths(ingest::receive),
    components(schemas(Problem)),
    security(("token" = [])),
)]
struct Description;

fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(health::healthz))
        .routes(routes!(health::readyz))
        .merge(runs::routes())
        .merge(events::routes())
        .merge(erasures::routes())
        .merge(batches::routes())
        .merge(recoveries::routes())
        .merge(catalog::routes())
        .merge(reconciliations::routes())
        .merge(alerts::routes())
        .merge(workspace::routes())
}

fn description() -> utoipa::openapi::OpenApi {
    let mut api = routes().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components
        .get_or_insert_default()
        .add_security_scheme("token", bearer);
    let problem = ResponseBuilder::new()
        .description("A problem, with a stable `code`")
        .content(
            "application/problem+json",
            Content::new(Some(Ref::from_schema_name("Problem"))),
        )
        .build();
    for path in api.paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.put,
            &mut path.post,
            &mut path.patch,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            operation
                .responses
                .responses
                .insert("default".to_owned(), problem.clone().into());
        }
    }
    api
}

pub(crate) fn router() -> Router<Engine> {
    static DESCRIPTION: LazyLock<Arc<utoipa::openapi::OpenApi>> =
        LazyLock::new(|| Arc::new(description()));
    Router::from(routes()).route(
        "/api/openapi.json",
        get(async |_: Call| Json(DESCRIPTION.clone())),
    )
}
