//! One run: what it did, what it was given, and where it stands in its chain.

mod timeline;

use askama::Template;
use axum::Router;
use axum::routing::get;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use rehook_engine::Engine;
use rehook_model::api::{Event, Log, Run};
use rehook_model::{Filter, RunId, RunStatus};

use self::timeline::Row;
use crate::dashboard::payload::Payload;
use crate::dashboard::{Screen, View, first_page, render, words};
use crate::extract::Path;
use crate::problem::Refusal;

const LOG_LINES_IN_A_PAGE: usize = 500;
const MOST_RELATIVES: usize = 20;

pub(super) fn routes() -> Router<Engine> {
    Router::new().route("/runs/{id}", get(show))
}

/// One page of a long list, chosen by a parameter of the address.
struct Paged<T> {
    param: &'static str,
    number: usize,
    last: usize,
    items: T,
}

impl<T: Default> Paged<T> {
    fn of(view: &View, param: &'static str, mut pages: impl ExactSizeIterator<Item = T>) -> Self {
        let last = pages.len().max(1);
        let number = view.param(param).parse().unwrap_or(1).clamp(1, last);
        Self {
            param,
            number,
            last,
            items: pages.nth(number - 1).unwrap_or_default(),
        }
    }
}

#[derive(Template)]
#[template(path = "runs/run.html")]
struct RunPage<'a> {
    view: &'a View,
    run: &'a Run,
    rows: Paged<Vec<Row<'a>>>,
    lines: Paged<&'a [Log]>,
    /// The runs of this run's chain, oldest first.
    chain: Vec<Run>,
    children: Vec<(&'a str, RunId)>,
    delivery: Option<(Event, Payload)>,
}

impl RunPage<'_> {
    /// The milliseconds between refreshes. Even a finished run is refreshed, since someone else may retry or replay it.
    fn refresh_ms(&self) -> u32 {
        let statuses = self.chain.iter().chain([self.run]).map(|run| run.status);
        match statuses.min() {
            Some(RunStatus::Pending | RunStatus::Running) => 1_000,
            Some(RunStatus::Waiting | RunStatus::ScheduledRetry) => 2_000,
            _ => 15_000,
        }
    }

    fn is_latest(&self) -> bool {
        self.run.id == self.run.latest_run_id
    }

    fn lines_by_attempt(&self) -> impl Iterator<Item = &[Log]> {
        self.lines.items.chunk_by(|a, b| a.attempt == b.attempt)
    }
}

async fn chain(view: &View, run: &Run) -> Result<Vec<Run>, Refusal> {
    if run.replayed_from.is_none() && run.latest_run_id == run.id {
        return Ok(Vec::new());
    }
    let filter = Filter {
        event_id: Some(run.event_id.to_string()),
        ..Filter::default()
    };
    let hook = Some(run.hook.clone());
    let runs = view.engine.runs(&view.caller);
    let found = runs.list(hook, filter, first_page(MOST_RELATIVES)).await?;
    let mut chain = found.items;
    chain.retain(|it| it.latest_run_id == run.latest_run_id);
    chain.reverse();
    Ok(chain)
}

async fn delivery(view: &View, run: &Run) -> Result<(Event, Payload), Refusal> {
    let id = run.event_id.to_string();
    let event = async { Ok(view.engine.events(&view.caller).get(&id).await?) };
    tokio::try_join!(event, Payload::load(view, &id))
}

async fn show(view: View, Path(id): Path<String>, headers: HeaderMap) -> Screen {
    let view = &view;
    let run = &view.engine.runs(&view.caller).get(&id).await?;
    // A page that refreshes itself has the payload already, which may be 25 MiB to unpack.
    let delivery = match headers.contains_key(AUTHORIZATION) {
        true => None,
        false => Some(delivery(view, run).await?),
    };
    let chain = chain(view, run).await?;
    let pages = timeline::pages(timeline::rows(run));
    let logs = run.logs.as_deref().unwrap_or_default();
    let actions = run.actions.iter().flatten();
    let mut children: Vec<_> = actions
        .filter_map(|action| Some((action.target.as_str(), action.child_run_id?)))
        .collect();
    children.dedup();
    render(RunPage {
        view,
        run,
        rows: Paged::of(view, "timeline", pages.into_iter()),
        lines: Paged::of(view, "logs", logs.chunks(LOG_LINES_IN_A_PAGE)),
        chain,
        children,
        delivery,
    })
}
