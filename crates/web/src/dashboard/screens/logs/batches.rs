//! Batches, past and present.

use askama::Template;
use rehook_model::api::{Batch, Page};
use rehook_wording::prelude::*;

use crate::dashboard::{Screen, View, address, render, words};
use crate::extract::Path;

/// The milliseconds between a page's refreshes.
pub(super) const FAST_REFRESH: &str = "1000";
pub(super) const SLOW_REFRESH: &str = "5000";

/// Returns how often to refresh these batches, or an empty string if none of them will change.
pub(super) fn refresh_ms(batches: &[Batch]) -> &'static str {
    let is_busy = |it: &Batch| it.state.is_active() || it.finishing;
    if batches.iter().any(is_busy) {
        FAST_REFRESH
    } else if batches.iter().any(|it| it.tally.retrying > 0) {
        SLOW_REFRESH
    } else {
        ""
    }
}

#[derive(Template)]
#[template(path = "logs/batches.html")]
struct Batches {
    view: View,
    batches: Page<Batch>,
}

pub(super) async fn list(view: View) -> Screen {
    let (page, mut query) = view.paging()?;
    let hook = query.take("hook")?;
    query.finish()?;
    let batches = view.engine.batches(&view.caller).list(hook, page).await?;
    render(Batches { view, batches })
}

#[derive(Template)]
#[template(path = "logs/batch.html")]
struct One {
    view: View,
    batch: Batch,
}

impl One {
    fn refresh_ms(&self) -> &'static str {
        refresh_ms(std::slice::from_ref(&self.batch))
    }

    fn matching_runs(&self) -> String {
        let logs = format!("/hooks/{}/logs", self.batch.hook);
        address(&logs, self.batch.filter.to_pairs())
    }
}

pub(super) async fn show(view: View, Path(id): Path<String>) -> Screen {
    let batch = view.engine.batches(&view.caller).get(&id).await?;
    render(One { view, batch })
}
