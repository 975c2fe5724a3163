//! The first page: how things have gone, and what needs attention.

mod chart;

use askama::Template;
use axum::Router;
use axum::routing::get;

use rehook_engine::Engine;
use rehook_model::Filter;
use rehook_model::api::{Alert, AlertState, EventFilter, HookErrors, Range, Source};

use self::chart::{Chart, Figure};
use super::sources::{complete_through, keeps_records};
use super::workspace::alerts::remedy;
use crate::dashboard::{Frame, Screen, View, first_page, render, words};
use crate::problem::Refusal;

const ERROR_GROUPS: usize = 8;
const ALERTS: usize = 4;
const SOURCES: usize = 10;

pub(super) fn routes() -> Router<Engine> {
    Router::new().route("/", get(show))
}

#[derive(Template)]
#[template(path = "overview/overview.html")]
struct Overview {
    view: View,
    range: Range,
    is_new: bool,
    charts: [Chart; 3],
    errors: Vec<HookErrors>,
    has_more_errors: bool,
    alerts: Vec<Alert>,
    sources: Vec<Source>,
}

/// Returns true if the workspace shows no sign of ever having had an event.
async fn is_new(view: &View) -> Result<bool, Refusal> {
    let runs = view.engine.runs(&view.caller);
    let events = view.engine.events(&view.caller);
    let (month, runs, events) = tokio::try_join!(
        view.engine.stats(&view.caller, Range::Month),
        runs.search(None, Filter::default(), first_page(1)),
        events.search(EventFilter::default(), first_page(1)),
    )?;
    Ok(month.total.events == 0 && runs.items.is_empty() && events.items.is_empty())
}

async fn show(view: View) -> Screen {
    let range = view.params()?.take("range")?.unwrap_or_default();
    let Frame { engine, caller, .. } = &*view;
    let runs = engine.runs(caller);
    let sources = engine.sources(caller);
    let (stats, mut errors, alerts, mut sources) = tokio::try_join!(
        engine.stats(caller, range),
        runs.largest_error_groups(None, ERROR_GROUPS + 1),
        engine.alerts(caller, Some(AlertState::Open), first_page(ALERTS)),
        sources.list(),
    )?;
    let has_more_errors = errors.len() > ERROR_GROUPS;
    errors.truncate(ERROR_GROUPS);
    sources.items.truncate(SOURCES);
    render(Overview {
        range,
        is_new: stats.total.events == 0 && errors.is_empty() && is_new(&view).await?,
        charts: Figure::ALL.map(|figure| Chart::new(&view, &stats, figure)),
        errors,
        has_more_errors,
        alerts: alerts.items,
        sources: sources.items,
        view,
    })
}
