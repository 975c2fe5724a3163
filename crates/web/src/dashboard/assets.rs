//! Style sheets, scripts and icons, which a release build holds in its binary.

use std::sync::LazyLock;

use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use rehook_model::{Problem, digest};
use rust_embed::Embed;

use crate::extract::Path;
use crate::problem::Refusal;

#[derive(Embed)]
#[folder = "assets"]
struct Assets;

/// A digest of all assets. It is part of each asset's address, so a browser may cache the asset for good.
static EDITION: LazyLock<String> = LazyLock::new(|| {
    let files = Assets::iter().filter_map(|name| Assets::get(&name));
    let hashes: Vec<u8> = files.flat_map(|it| it.metadata.sha256_hash()).collect();
    format!("{:08x}", digest(&[&hashes]) as u32)
});

pub(crate) fn asset(name: &str) -> String {
    format!("/assets/{}/{name}", *EDITION)
}

/// Lists the style sheets. The screens' sheets come last, so that they can refine the others.
pub(crate) fn style_sheets() -> Vec<String> {
    let base = ["theme.css", "shell.css", "controls.css", "data.css"].map(asset);
    let screens = Assets::iter().filter(|it| it.starts_with("screens/") && it.ends_with(".css"));
    let screens = screens.map(|it| asset(&it));
    base.into_iter().chain(screens).collect()
}

/// While nodes are being upgraded, one may be asked for another edition. It answers with its own, and forbids caching.
pub(super) async fn get(
    Path((edition, name)): Path<(String, String)>,
) -> Result<Response, Refusal> {
    let file = Assets::get(&name).ok_or_else(|| Problem::not_found("such file"))?;
    let keep = match edition == *EDITION {
        true => "public, max-age=31536000, immutable",
        false => "no-store",
    };
    let headers = [
        (CONTENT_TYPE, file.metadata.mimetype()),
        (CACHE_CONTROL, keep),
    ];
    Ok((headers, file.data.clone()).into_response())
}
