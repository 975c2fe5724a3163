//! Runs as the API shows them.

use rehook_model::api::{Page, Paging, Run};
use rehook_model::eligibility::Asker;
use rehook_model::journal::History;
use rehook_model::{Mode, RunId, Time, WorkspaceId};
use rehook_store::runs::{self, Listed, Selection};
use rehook_store::{Tx, journal};

use super::lookup::no_such_run;
use crate::base::catalog::Catalog;
use crate::base::error::Result;
use crate::base::transaction::Transaction;

fn summary(tx: &mut Tx<'_>, catalog: &Catalog, listed: Listed, now: Time) -> Result<Run> {
    let Listed { run, state, .. } = listed;
    let (gate, asker) = (
        catalog.gate(tx, catalog.hook(listed.hook)?, now)?,
        Asker::Person {
            named: run.latest_run_id,
            force: false,
        },
    );
    let replayable = gate
        .check(Mode::Replay)
        .and_then(|()| state.check(Mode::Replay, asker, &gate))
        .is_ok();
    Ok(Run { replayable, ..run })
}

pub(crate) fn list_runs(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    selection: &Selection,
    page: Paging<RunId>,
    now: Time,
) -> Result<Page<Run>> {
    let listed = runs::list(tx, selection, page)?;
    page_of_runs(tx, catalog, listed, page.limit, now)
}

pub(crate) fn page_of_runs(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    listed: Vec<Listed>,
    limit: usize,
    now: Time,
) -> Result<Page<Run>> {
    let runs = listed
        .into_iter()
        .map(|listed| summary(tx, catalog, listed, now))
        .collect::<Result<_>>()?;
    Ok(Page::cut(runs, limit, |run| run.id))
}

/// The whole run, with what its journal shows.
pub(crate) fn whole_run(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    workspace: WorkspaceId,
    id: RunId,
    now: Time,
) -> Result<Run> {
    let listed = runs::get(tx, workspace, id)?.ok_or_else(|| no_such_run(id))?;
    let records = journal::load(tx, [(id, listed.skip_completed)])?
        .remove(&id)
        .unwrap_or_default()
        .unpack()?;
    let (run, history) = (summary(tx, catalog, listed, now)?, History::of(id, records));
    // The journal has the same error with its place in the source.
    let located = history
        .attempts
        .last()
        .and_then(|attempt| attempt.error.clone());
    let error = located.filter(|located| {
        run.error
            .as_ref()
            .is_some_and(|error| error.code == located.code)
    });
    Ok(Run {
        error: error.or(run.error.clone()),
        output: Some(history.output.unwrap_or_default()),
        attempts: Some(history.attempts),
        steps: Some(history.steps),
        actions: Some(history.actions),
        logs: Some(history.logs),
        ..run
    })
}

pub(crate) fn run_view(tx: &mut Transaction<'_>, workspace: WorkspaceId, id: RunId) -> Result<Run> {
    let catalog = tx.catalog()?;
    let now = tx.now();
    whole_run(tx, &catalog, workspace, id, now)
}
