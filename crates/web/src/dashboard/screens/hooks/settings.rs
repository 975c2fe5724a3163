//! The forms for a new hook, and for a hook's settings.

use askama::Template;
use rehook_model::api::Hook;

use crate::dashboard::{Screen, View, render};
use crate::extract::Path;

const FIRST_CODE: &str = r#"import type { Context, Event } from "rehook";

export default async function (event: Event, ctx: Context) {
  console.log(`got ${event.type}`, event.resourceId);
}
"#;

#[derive(Template)]
#[template(path = "hooks/new.html")]
struct New {
    view: View,
    sources: Vec<String>,
}

#[derive(Template)]
#[template(path = "hooks/settings.html")]
struct Settings {
    view: View,
    hook: Hook,
    sources: Vec<String>,
}

impl Settings {
    fn retry(&self) -> String {
        match &self.hook.retry {
            None => String::new(),
            Some(delays) if delays.is_empty() => "off".to_owned(),
            Some(delays) => Vec::from_iter(delays.iter().map(ToString::to_string)).join(", "),
        }
    }
}

pub(super) async fn new(view: View) -> Screen {
    view.require("PUT", "/api/hooks/{hook}")?;
    let sources = view.engine.sources(&view.caller).names().await?;
    render(New { view, sources })
}

pub(super) async fn show(view: View, Path(name): Path<String>) -> Screen {
    let hook = view.engine.hooks(&view.caller).get(&name).await?;
    render(Settings {
        sources: view.engine.sources(&view.caller).names().await?,
        view,
        hook,
    })
}
