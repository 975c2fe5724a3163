//! A source's reconciliations, and asking for one.

use askama::Template;
use rehook_model::api::{JobState, Page, Reconciliation, Source};

use crate::dashboard::{Screen, View, render, words};
use crate::extract::Path;

#[derive(Template)]
#[template(path = "sources/reconciliations.html")]
struct List {
    view: View,
    source: Source,
    reconciliations: Page<Reconciliation>,
}

impl List {
    fn is_any_running(&self) -> bool {
        (self.reconciliations.items.iter()).any(|it| it.state == JobState::Running)
    }
}

fn kind(reconciliation: &Reconciliation) -> &'static str {
    match (reconciliation.dry_run, reconciliation.scheduled) {
        (true, _) => "Dry run",
        (_, true) => "Scheduled",
        _ => "On request",
    }
}

pub(super) async fn list(view: View, Path(name): Path<String>) -> Screen {
    let page = view.only_paging()?;
    let sources = view.engine.sources(&view.caller);
    let all = view.engine.reconciliations(&view.caller);
    let (source, reconciliations) = tokio::try_join!(sources.get(&name), all.list(&name, page))?;
    render(List {
        view,
        source,
        reconciliations,
    })
}

#[derive(Template)]
#[template(path = "sources/reconciliation.html")]
struct One {
    view: View,
    it: Reconciliation,
}

pub(super) async fn show(view: View, Path(id): Path<String>) -> Screen {
    let it = view.engine.reconciliations(&view.caller).get(&id).await?;
    render(One { view, it })
}

#[derive(Template)]
#[template(path = "sources/reconcile.html")]
struct Ask {
    source: String,
}

pub(super) async fn ask(view: View, Path(source): Path<String>) -> Screen {
    view.require("POST", "/api/sources/{source}/reconciliations")?;
    render(Ask { source })
}
