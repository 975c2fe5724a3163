//! The runs of one hook, or of all.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use rehook_model::api::{Batch, Hook, Run, Searched};
use rehook_model::{Filter, RunStatus};
use rehook_wording::prelude::*;

use super::{batches, filters};
use crate::dashboard::{Screen, View, address, first_page, render, words};
use crate::extract::Path;
use crate::problem::Refusal;

const BATCHES_LOOKED_AT: usize = 50;

#[derive(Template)]
#[template(path = "logs/list.html")]
struct List {
    view: View,
    hook: Option<Hook>,
    filter: Filter,
    runs: Searched<Run>,
    banners: Vec<Batch>,
    /// Whether the first row is there only because the viewer has just started it.
    has_pinned: bool,
}

impl List {
    /// The list is refreshed only while something in it is about to change.
    fn refresh_ms(&self) -> &'static str {
        let has =
            |wanted: &[RunStatus]| (self.runs.items.iter()).any(|it| wanted.contains(&it.status));
        if has(&[RunStatus::Pending, RunStatus::Running]) {
            return batches::FAST_REFRESH;
        }
        match batches::refresh_ms(&self.banners) {
            "" if has(&[RunStatus::Waiting, RunStatus::ScheduledRetry]) => batches::SLOW_REFRESH,
            wait => wait,
        }
    }

    fn bulk_dialog(&self) -> String {
        let path = match &self.hook {
            Some(hook) => format!("/hooks/{}/replay", hook.name),
            None => "/runs/replay".to_owned(),
        };
        address(&path, self.filter.to_pairs())
    }

    fn offers_bulk(&self) -> bool {
        self.hook.is_none() || !self.banners.iter().any(|it| it.state.is_active())
    }

    fn is_filtered(&self) -> bool {
        self.filter != Filter::default()
    }
}

async fn list(view: View, hook: Option<Hook>) -> Screen {
    let (page, mut query) = view.paging()?;
    query.take::<String>("replay")?;
    let pinned = query.take::<String>("pinned")?;
    let filter = query.into_filter()?;
    let batches = view.engine.batches(&view.caller);
    let queries = view.engine.runs(&view.caller);
    let name = hook.as_ref().map(|it| it.name.clone());
    let recent = first_page(name.as_ref().map_or(BATCHES_LOOKED_AT, |_| 1));
    // Batches are read before runs, so that a batch shown as ended has its final runs listed under it.
    let mut banners = batches.list(name.clone(), recent).await?.items;
    banners.retain(|it| !it.dismissed && (hook.is_some() || it.state.is_active()));
    let mut runs = queries.search(name.clone(), filter.clone(), page).await?;
    let pinned = match pinned.filter(|id| runs.items.iter().all(|it| it.id.to_string() != *id)) {
        // A saved address may name a run that is gone, and should still show the list.
        Some(id) => queries.get(&id).await.ok(),
        None => None,
    };
    let pinned = pinned.filter(|run| name.is_none_or(|name| name == run.hook));
    let has_pinned = pinned.is_some();
    runs.items.splice(..0, pinned);
    render(List {
        view,
        hook,
        filter,
        runs,
        banners,
        has_pinned,
    })
}

pub(super) async fn of_hook(view: View, Path(name): Path<String>) -> Screen {
    let hook = view.engine.hooks(&view.caller).any(&name).await?;
    list(view, Some(hook)).await
}

/// The API's `?hook=` parameter redirects to that hook's own page.
pub(super) async fn of_all_hooks(view: View) -> Result<Response, Refusal> {
    let name = view.param("hook");
    if name.is_empty() {
        return Ok(list(view, None).await?.into_response());
    }
    let hook = view.engine.hooks(&view.caller).any(name).await?;
    let others = view.query.iter().filter(|(name, _)| name != "hook");
    let logs = address(&format!("/hooks/{}/logs", hook.name), others.cloned());
    Ok(Redirect::to(&logs).into_response())
}
