//! Asking for recoveries, cancelling them, and reading their records.

use rehook_model::api::{
    JobState, Page, Paging, Recovery, RecoveryRequest, RecoveryStep, SourceRecovery,
};
use rehook_model::{Problem, RecoveryId, Time, WorkspaceId};
use rehook_store::jobs::{self, JobKind, JobRow};
use rehook_store::{Tx, recoveries};
use serde_json::json;

use super::recovering::{cancel_if_active, window};
use crate::base::{CallerDb, Catalog, Result, audit};
use crate::features::batch::batches::Batches;
use crate::features::recovery_state::RecoveryState;

fn range(request: &RecoveryRequest, now: Time) -> Result<(Time, Time), Problem> {
    let remedy =
        "a recovery needs both from and to; give the times when the outage began and ended";
    let range = request.from.zip(request.to);
    let (from, to) = range.ok_or_else(|| Problem::invalid(remedy))?;
    if from > to {
        let detail = format!("the range is reversed: from ({from}) is after to ({to}); swap them");
        return Err(Problem::invalid(detail));
    }
    if from > now {
        let detail = format!(
            "from ({from}) is still to come, as it is now {now}; check the date and the time zone"
        );
        return Err(Problem::invalid(detail));
    }
    Ok((from, to.min(now)))
}

/// The sources to release and reconcile. A name that is not known is refused, so that a slip is noticed.
fn sources_meant(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    workspace: WorkspaceId,
    request: &RecoveryRequest,
) -> Result<Vec<String>> {
    let mut sources: Vec<_> = match &request.source {
        Some(name) => vec![catalog.source_named(workspace, name)?],
        None => catalog.sources_of(catalog.workspace(workspace)?).collect(),
    };
    sources.retain(|source| !source.row.deleted);
    if let Some(name) = &request.hook {
        let hook = catalog.hook_named(workspace, name)?;
        sources.retain(|source| hook.config.source.as_ref() == Some(&source.row.name));
        if let Some(source) = request.source.as_ref().filter(|_| sources.is_empty()) {
            let detail = format!("hook {name} does not listen to {source}; leave one of them out");
            return Err(Problem::invalid(detail).into());
        }
    }
    let mut names = Vec::new();
    for source in sources {
        let has_account = match &request.account {
            Some(account) => recoveries::has_account(tx, source.row.id, account)?,
            None => true,
        };
        names.extend(has_account.then(|| source.row.name.clone()));
    }
    if let Some(account) = request.account.as_ref().filter(|_| names.is_empty()) {
        let what = format!(
            "account named {account:?} behind the sources chosen; write it as its events show it"
        );
        return Err(Problem::not_found(what).into());
    }
    Ok(names)
}

pub struct Recoveries {
    pub(crate) db: CallerDb,
}

impl Recoveries {
    /// Answers at once, while the recovery is still running.
    pub async fn start(&self, mut request: RecoveryRequest) -> Result<Recovery> {
        request.account = request.account.map(|name| name.trim().to_lowercase());
        let stored = self.db.write(move |tx, caller| {
            let catalog = tx.catalog()?;
            let now = tx.now();
            let (from, to) = range(&request, now)?;
            let sources = sources_meant(tx, &catalog, caller.workspace, &request)?;
            let named = request.source.as_ref();
            let named = named.map(|name| catalog.source_named(caller.workspace, name));
            let source = named.transpose()?.map(|source| source.row.id);
            let id: RecoveryId = tx.node.ids.next(now);
            if !request.dry_run {
                let details = json!({ "request": request });
                audit(tx, caller, "recovery.start", id, details)?;
            }
            let untouched = |source| SourceRecovery {
                source,
                ..SourceRecovery::default()
            };
            let recovery = Recovery {
                id,
                state: JobState::Running,
                step: Some(RecoveryStep::Release),
                dry_run: request.dry_run,
                from,
                to,
                source: request.source,
                hook: request.hook,
                account: request.account,
                rate: request.rate,
                sources: sources.into_iter().map(untouched).collect(),
                hooks: Vec::new(),
                awaited: 0,
                error: None,
                receipt: None,
                created_at: id.created_at(),
                ended_at: None,
            };
            let state = RecoveryState::new(recovery.clone(), caller.name.clone());
            let mut window = window(&recovery, caller.workspace);
            window.source = source;
            recoveries::insert(tx, id, window, &state)?;
            let job = JobRow {
                kind: JobKind::Recover,
                key: id.0,
                workspace: caller.workspace,
                source: None,
            };
            tx.enqueue(job, &())?;
            Ok(recovery)
        });
        stored.await
    }

    pub async fn get(&self, id: &str) -> Result<Recovery> {
        let missing = || Problem::not_found(format!("recovery {id:?}"));
        let id = id.parse().map_err(|_| missing())?;
        let found = self.db.read(move |tx, caller| {
            Ok(recoveries::get::<RecoveryState>(tx, caller.workspace, id)?)
        });
        Ok(found.await?.ok_or_else(missing)?.into_view())
    }

    pub async fn list(&self, page: Paging<RecoveryId>) -> Result<Page<Recovery>> {
        let read = self.db.read(move |tx, caller| {
            let found = recoveries::list(tx, caller.workspace, page)?;
            let views = found.into_iter().map(RecoveryState::into_view);
            Ok(Page::cut(views.collect(), page.limit, |it| it.id))
        });
        read.await
    }

    /// Ends a recovery early. It starts nothing more, stays `running` until its executing runs have finished, and still gives its receipt.
    pub async fn cancel(&self, id: &str) -> Result<Recovery> {
        let id = self.get(id).await?.id;
        let marked = self.db.write(move |tx, caller| {
            // Revoking the job fences it, so that it can start no further batch.
            let is_running = jobs::revoke(tx, JobKind::Recover, id.0)?;
            let Some(mut state) = recoveries::lock::<RecoveryState>(tx, id)?.filter(|_| is_running)
            else {
                let detail = format!("recovery {id} has ended, so there is nothing to cancel");
                return Err(Problem::refused("recovery_ended", detail).into());
            };
            if state.cancelled_by.is_none() && !state.recovery.dry_run {
                audit(tx, caller, "recovery.cancel", id, json!({}))?;
            }
            state.cancelled_by.get_or_insert(caller.name.clone());
            state.save(tx)?;
            tx.wake_jobs(JobKind::Recover);
            Ok(state)
        });
        let state = marked.await?;
        let db = self.db.clone();
        let batches = Batches { db };
        for batch in state.hooks.iter().filter_map(|hook| hook.sending) {
            cancel_if_active(&batches, batch).await?;
        }
        Ok(state.into_view())
    }
}
