//! Recoveries: a whole outage in one request.
//!
//! | Module | Job |
//! |---|---|
//! | `job` | Takes a recovery through its steps, on one node at a time |
//! | `sources` | Releases quarantines and reconciles, and notes what cannot be known |
//! | `resend`, `resending` | Replays and retries, in batches; how far each hook has got |
//! | `cancel` | Ends one early |
//! | `receipt` | Accounts for every event of the window |

mod cancel;
mod job;
mod receipt;
mod resend;
mod resending;
mod sources;

use rehook_model::api::{
    JobState, Page, Paging, Recovery, RecoveryRequest, RecoveryStep, SourceRecovery,
};
use rehook_model::{Problem, RecoveryId, SourceId, Time, WorkspaceId};
use rehook_store::Tx;
use rehook_store::recoveries::{self, Window};

use self::job::State;
pub(crate) use self::job::take_up_unattended;
use crate::catalog::Catalog;
use crate::{Caller, Engine, Result};

fn range(request: &RecoveryRequest, now: Time) -> Result<(Time, Time), Problem> {
    let Some((from, to)) = request.from.zip(request.to) else {
        return Err(Problem::invalid(
            "a recovery needs both from and to; give the times when the outage began and ended",
        ));
    };
    if from > to {
        return Err(Problem::invalid(format!(
            "the range is reversed: from ({from}) is after to ({to}); swap them"
        )));
    }
    if from > now {
        return Err(Problem::invalid(format!(
            "from ({from}) is still to come, as it is now {now}; check the date and the time zone"
        )));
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
    match &request.account {
        Some(account) if names.is_empty() => Err(Problem::not_found(format!(
            "account named {account:?} behind the sources chosen; write it as its events show it"
        ))
        .into()),
        _ => Ok(names),
    }
}

fn window(recovery: &Recovery, workspace: WorkspaceId, source: Option<SourceId>) -> Window<'_> {
    Window {
        workspace,
        from: recovery.from,
        to: recovery.to,
        source,
        account: recovery.account.as_deref(),
    }
}

impl Engine {
    /// Answers at once, while the recovery is still running.
    pub async fn recover(&self, caller: &Caller, mut request: RecoveryRequest) -> Result<Recovery> {
        request.account = request.account.map(|name| name.trim().to_lowercase());
        let caller = caller.clone();
        let stored = self.write(move |core, tx, _| {
            let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
            let (workspace, (from, to)) = (caller.workspace, range(&request, now)?);
            let sources = sources_meant(tx, &catalog, workspace, &request)?;
            let named = request.source.as_ref();
            let named = named.map(|name| catalog.source_named(workspace, name));
            let source = named.transpose()?.map(|source| source.row.id);
            let id: RecoveryId = core.ids.next(now);
            if !request.dry_run {
                let details = serde_json::json!({ "request": request });
                core.audit(tx, &caller, "recovery.start", id, details)?;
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
            let state = State::new(recovery.clone(), caller.name);
            recoveries::insert(tx, id, window(&recovery, workspace, source), &state)?;
            Ok(recovery)
        });
        let recovery = stored.await?;
        self.in_background(job::carry_out(self.clone(), recovery.id));
        Ok(recovery)
    }

    pub async fn recovery(&self, caller: &Caller, id: &str) -> Result<Recovery> {
        let (workspace, missing) = (caller.workspace, || {
            Problem::not_found(format!("recovery {id:?}"))
        });
        let id = id.parse().map_err(|_| missing())?;
        let found = self.read(move |_, tx| Ok(recoveries::get::<State>(tx, workspace, id)?));
        Ok(found.await?.ok_or_else(missing)?.into_view())
    }

    pub async fn recoveries(
        &self,
        caller: &Caller,
        page: Paging<RecoveryId>,
    ) -> Result<Page<Recovery>> {
        let workspace = caller.workspace;
        let found = self.read(move |_, tx| Ok(recoveries::list::<State>(tx, workspace, page)?));
        let views = found.await?.into_iter().map(State::into_view).collect();
        Ok(Page::cut(views, page.limit, |recovery| recovery.id))
    }
}
