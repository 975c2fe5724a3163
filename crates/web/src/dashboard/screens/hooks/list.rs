//! The workspace's hooks, each with its latest run.

use std::collections::HashMap;

use askama::Template;
use futures_util::future::try_join_all;
use rehook_model::api::{Hook, Page, RoughCount, Run};

use super::latest_runs;
use crate::dashboard::{Screen, View, render, words};

/// Pages are short, because each row costs a query.
const ROWS_IN_A_PAGE: usize = 25;

#[derive(Template)]
#[template(path = "hooks/list.html")]
struct List {
    view: View,
    rows: Vec<(Hook, Option<Run>)>,
    unresolved: HashMap<String, RoughCount>,
    next_cursor: Option<String>,
}

fn matches_search(hook: &Hook, wanted: &str) -> bool {
    let names = std::iter::once(&hook.name).chain(&hook.source);
    let mut words = names.chain(&hook.topics);
    words.any(|word| word.to_lowercase().contains(wanted))
}

pub(super) async fn show(view: View) -> Screen {
    let mut query = view.params()?;
    let wanted: String = query.take("search")?.unwrap_or_default();
    let after: String = query.take("cursor")?.unwrap_or_default();
    query.finish()?;
    let wanted = wanted.trim().to_lowercase();
    let mut hooks = view.engine.hooks(&view.caller).list().await?.items;
    hooks.retain(|hook| hook.name > after && matches_search(hook, &wanted));
    let Page { items, next_cursor } = Page::cut(hooks, ROWS_IN_A_PAGE, |hook| hook.name.clone());
    let runs = try_join_all(items.iter().map(|hook| latest_runs(&view, hook, 1))).await?;
    let latest = runs.into_iter().map(|mut runs| runs.pop());
    let rows = items.into_iter().zip(latest).collect();
    let unresolved = view.engine.runs(&view.caller).unresolved_by_hook().await?;
    render(List {
        unresolved,
        view,
        rows,
        next_cursor,
    })
}
