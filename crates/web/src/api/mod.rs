//! The JSON API, and its OpenAPI description. A handler's doc comment is its text there.

mod batches;
mod catalog;
mod events;
mod monitoring;
mod reconciliations;
mod recoveries;
mod runs;
mod workspace;

use std::sync::LazyLock;

use axum::routing::get;
use axum::{Json, Router};
use rehook_engine::{Access, Engine};
use rehook_model::Problem;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, Required, ResponseBuilder};
use utoipa::{OpenApi, PartialSchema};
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
        .routes(routes!(health::metrics))
        .merge(runs::routes())
        .merge(events::routes())
        .merge(batches::routes())
        .merge(recoveries::routes())
        .merge(catalog::routes())
        .merge(reconciliations::routes())
        .merge(monitoring::routes())
        .merge(workspace::routes())
}

fn description() -> utoipa::openapi::OpenApi {
    let mut api = routes().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", bearer);
    let schema = Ref::from_schema_name("Problem");
    let problem = ResponseBuilder::new()
        .description("A problem, with a stable `code`")
        .content("application/problem+json", Content::new(Some(schema)))
        .build();
    for (route, path) in &mut api.paths.paths {
        let operations = [
            ("GET", &mut path.get),
            ("PUT", &mut path.put),
            ("POST", &mut path.post),
            ("PATCH", &mut path.patch),
            ("DELETE", &mut path.delete),
        ];
        for (method, operation) in operations {
            let Some(operation) = operation else { continue };
            let responses = &mut operation.responses.responses;
            responses.insert("default".to_owned(), problem.clone().into());
            if route.starts_with("/api/") || route == "/metrics" {
                describe_access(operation, Access::needed_for(method, route));
            }
        }
    }
    api
}

fn describe_access(operation: &mut Operation, needed: Access) {
    let text = operation.description.take().unwrap_or_default();
    operation.description = Some(format!("{text}\n\nNeeds {needed}.").trim().to_owned());
    let extensions = operation.extensions.get_or_insert_default();
    extensions.insert("x-role".to_owned(), needed.as_str().into());
    let workspace = ParameterBuilder::new()
        .name("Rehook-Workspace")
        .parameter_in(ParameterIn::Header)
        .required(Required::False)
        .description(Some("The workspace that the instance's admin acts in"))
        .schema(Some(String::schema()));
    let parameters = operation.parameters.get_or_insert_default();
    parameters.push(workspace.build().into());
}

pub(crate) static DESCRIPTION: LazyLock<utoipa::openapi::OpenApi> = LazyLock::new(description);

pub(crate) fn router() -> Router<Engine> {
    let describe = async |_: Call| Json(&*DESCRIPTION);
    Router::from(routes()).route("/api/openapi.json", get(describe))
}
