//! Events, and erasing them.

use axum::Json;
use axum::response::IntoResponse;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use rehook_engine::Engine;
use rehook_model::api::{Erasure, ErasureRequest, Event, EventFilter, Page, SignRequest, Signed};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::extract::{Call, Input, PageParams, Path, Query};
use crate::problem::{Answer, Refusal};

/// The parameters that events share with runs, and that the run filter therefore parses.
const RUN_FILTERS: [&str; 5] = ["type", "account", "resourceId", "from", "to"];

pub(super) fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_events))
        .routes(routes!(get_event, erase_event))
        .routes(routes!(get_event_body))
        .routes(routes!(sign_event))
        .routes(routes!(erase))
}

/// List events, newest first.
///
/// One request examines only so many events. A page may thus be short or empty, and the list ends only when `nextCursor` is null.
#[utoipa::path(get, path = "/api/events", tag = "events", params(EventFilter, PageParams), responses((status = 200, body = Page<Event>)))]
async fn list_events(Call(engine, caller): Call, mut query: Query) -> Answer<Page<Event>> {
    let page = query.take_paging()?;
    let source = query.take("source")?;
    let is_shared = |(name, _): &mut (String, String)| RUN_FILTERS.contains(&name.as_str());
    let shared = Query(query.0.extract_if(.., is_shared).collect()).into_filter()?;
    query.finish()?;
    let filter = EventFilter {
        source,
        event_type: shared.event_type,
        account: shared.account,
        resource_id: shared.resource_id,
        from: shared.from,
        to: shared.to,
    };
    let found = engine.events(&caller).search(filter, page).await?;
    Ok(Json(found.into()))
}

/// Show an event, by its id or its provider's.
#[utoipa::path(get, path = "/api/events/{id}", tag = "events", params(("id" = String, Path)), responses((status = 200, body = Event)))]
async fn get_event(Call(engine, caller): Call, Path(id): Path<String>) -> Answer<Event> {
    Ok(Json(engine.events(&caller).get(&id).await?))
}

/// Erase an event, with its runs' journals and the runs that they called. It answers once the bytes are gone.
#[utoipa::path(delete, path = "/api/events/{id}", tag = "erasures", params(("id" = String, Path)), responses((status = 200, body = Erasure)))]
async fn erase_event(
    Call(engine, caller): Call,
    Path(id): Path<String>,
    query: Query,
) -> Answer<Erasure> {
    // Without this check, a request with `?dryRun=true` would erase the event.
    query.finish()?;
    let request = ErasureRequest {
        event_id: Some(id),
        ..ErasureRequest::default()
    };
    Ok(Json(engine.erasures(&caller).erase(request).await?))
}

/// Download an event's exact bytes.
#[utoipa::path(get, path = "/api/events/{id}/body", tag = "events", params(("id" = String, Path)), responses((status = 200, body = String, content_type = "application/octet-stream")))]
async fn get_event_body(
    Call(engine, caller): Call,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, Refusal> {
    let (id, body) = engine.events(&caller).body(&id).await?;
    let attachment = format!("attachment; filename=\"{id}\"");
    // A sender chose these bytes, so no browser may render them.
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, attachment),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    Ok((headers, body))
}

/// Get an event's headers, signed afresh, for sending its body somewhere else.
#[utoipa::path(post, path = "/api/events/{id}/sign", tag = "events", params(("id" = String, Path)), request_body = Option<SignRequest>, responses((status = 200, body = Signed)))]
async fn sign_event(
    Call(engine, caller): Call,
    Path(id): Path<String>,
    Input(request): Input<SignRequest>,
) -> Answer<Signed> {
    Ok(Json(engine.events(&caller).sign(&id, request).await?))
}

/// Erase an account, a resource or an event.
///
/// It answers once the bytes are gone. If the caller hangs up, the erasure goes on.
#[utoipa::path(post, path = "/api/erasures", tag = "erasures", request_body = ErasureRequest, responses((status = 200, body = Erasure)))]
async fn erase(
    Call(engine, caller): Call,
    query: Query,
    Input(request): Input<ErasureRequest>,
) -> Answer<Erasure> {
    // Ignoring a `resourceId` or `dryRun` in the query would erase more than the caller meant.
    query.finish()?;
    Ok(Json(engine.erasures(&caller).erase(request).await?))
}
