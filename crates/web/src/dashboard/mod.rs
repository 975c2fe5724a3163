//! The dashboard: pages rendered from `templates/`, with the styles and scripts of `assets/`.
//!
//! Pages only read. Their scripts make every change through the JSON API.

mod assets;
mod gate;
pub(crate) mod payload;
mod screens;
mod sign_in;
mod view;
pub(crate) mod words;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use http::HeaderValue;
use rehook_engine::Engine;

pub(crate) use self::assets::{asset, style_sheets};
pub(crate) use self::view::{Frame, Screen, View, address, first_page, render};

/// The policy allows nothing inline or from elsewhere, so markup that slipped through unescaped could still run no script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn router(engine: &Engine) -> Router<Engine> {
    screens::routes()
        .route("/sign-out", post(sign_in::sign_out))
        .route("/{*rest}", get(gate::no_such_page))
        .route_layer(from_fn_with_state(engine.clone(), gate::admit))
        .merge(sign_in::routes())
        .route("/assets/{edition}/{*name}", get(assets::get))
        .route_layer(map_response(protect))
}

async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        let header = response.headers_mut().entry(name);
        header.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Returns `path`, or `/` if a browser could read it as another site's address.
fn local_path(path: &str) -> &str {
    let is_plain = path.bytes().all(|it| it.is_ascii_graphic() && it != b'\\');
    match is_plain && path.starts_with('/') && !path.starts_with("//") {
        true => path,
        false => "/",
    }
}
