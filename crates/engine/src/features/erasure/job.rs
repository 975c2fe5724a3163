//! Takes an erasure through its steps.
//!
//! Each step is a short transaction that stores how far the erasure has got, so after a crash any node goes on with it.

use std::time::{Duration, Instant};

use rehook_model::api::Erased;
use rehook_model::{ErasureId, Problem, RecoveryId};
use rehook_store::jobs::{self, JobKind, JobRow, Lease};
use rehook_store::{Tx, facts, locks, quarantine, recoveries, stubs};
use serde_json::json;

use super::removal::Chunk;
use super::search::{Found, Search};
use crate::base::erasures::scope::Scope;
use crate::base::erasures::state::{Cursor, ErasureState, ErasureStep, NewErasure};
use crate::base::{Caller, Db, Error, Job, Result, Transaction, audit};
use crate::features::scrubbing::scrub_recovery;

const RECOVERIES_AT_ONCE: usize = 16;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// A step can lose a deadlock on PostgreSQL, and is then simply made again.
const TRIES: u32 = 3;
/// Longer than any read of the server's own.
const LOG_PATIENCE: Duration = Duration::from_secs(25);
const FIRST_LOG_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_LOG_RETRY: Duration = Duration::from_secs(1);

/// Searches the next page, unless the erasure has something else to do first.
fn look(tx: &mut Transaction<'_>, job: JobRow, state: &ErasureState) -> Result<Option<Found>> {
    let (ErasureStep::Search(cursor), []) = (state.step, &state.pending[..]) else {
        return Ok(None);
    };
    let catalog = tx.catalog()?;
    let Some(source) = catalog.source(job.source) else {
        return Ok(Some(Found::default()));
    };
    let search = Search {
        vault: &tx.node.vault,
        source,
        target: &state.target,
    };
    search.look(tx, cursor).map(Some)
}

fn note(state: &mut ErasureState, found: Found) {
    state.pending = found.events;
    let after_search = ErasureStep::Recoveries { after: 0 };
    state.step = found.next.map_or(after_search, ErasureStep::Search);
}

/// Notes what a search found, and removes the deliveries that are not events: those in the quarantine, and stubs.
fn take_in(tx: &mut Tx<'_>, job: JobRow, state: &mut ErasureState, found: Found) -> Result<()> {
    if let Some(source) = job.source {
        if !found.quarantined.is_empty() {
            let mut totals = quarantine::lock(tx, source)?;
            let removed = quarantine::remove(tx, &found.quarantined, &mut totals)?;
            state.erased.quarantined += removed.len() as u64;
            quarantine::save_totals(tx, source, &totals)?;
        }
        for stub in &found.stubs {
            state.erased.events += u64::from(stubs::remove(tx, *stub)?);
        }
        if matches!(found.next, Some(Cursor::BeforeEvents)) {
            // Whatever is being stored without knowing of the tombstones is there before the search for events begins.
            facts::lock(tx, source)?;
        }
    }
    note(state, found);
    Ok(())
}

fn advance(tx: &mut Transaction<'_>, job: JobRow, state: &mut ErasureState) -> Result<()> {
    if !state.pending.is_empty() {
        let locks = locks::hooks_of_workspace(tx, job.workspace)?;
        let chunk = Chunk::take(tx, &mut state.pending)?;
        chunk.count(&mut state.erased);
        return chunk.erase(tx, locks);
    }
    if let ErasureStep::Recoveries { after } = state.step {
        let page = recoveries::ids(tx, job.workspace, RecoveryId(after), RECOVERIES_AT_ONCE)?;
        page.iter().try_for_each(|id| scrub_recovery(tx, *id))?;
        match page.get(RECOVERIES_AT_ONCE - 1) {
            Some(after) => state.step = ErasureStep::Recoveries { after: after.0 },
            None => {
                state.step = ErasureStep::Log;
                state.target.scope = Scope::Nothing;
                enter_in_audit(tx, job, state)?;
            }
        }
    }
    Ok(())
}

/// A resource's id is left out, because a generic source's may be an email address.
fn enter_in_audit(tx: &mut Transaction<'_>, job: JobRow, state: &ErasureState) -> Result<()> {
    let id = ErasureId(job.key);
    let mut details = json!(state.erased);
    details["source"] = json!(tx.catalog()?.source(job.source).map(|it| &it.row.name));
    details["account"] = json!(state.target.account);
    details["erasureId"] = json!(id);
    let caller = Caller::acting_as(&state.actor, job.workspace);
    let target = state.event.map_or(id.to_string(), |it| it.to_string());
    audit(tx, &caller, "erase", target, details)
}

/// Counts what an erasure would erase.
pub(super) async fn count_erasable(db: &Db, erasure: NewErasure) -> Result<Erased> {
    let NewErasure { job, mut state } = erasure;
    while !state.pending.is_empty() || matches!(state.step, ErasureStep::Search(_)) {
        let counted = db.scan(move |tx| {
            if let Some(found) = look(tx, job, &state)? {
                state.erased.quarantined += found.quarantined.len() as u64;
                state.erased.events += found.stubs.len() as u64;
                note(&mut state, found);
            }
            Chunk::take(tx, &mut state.pending)?.count(&mut state.erased);
            Ok(state)
        });
        state = counted.await?;
    }
    Ok(state.erased)
}

/// Makes one step from the stored state, and gives the new one.
async fn step(db: &Db, lease: Lease) -> Result<ErasureState> {
    let job = lease.job;
    let looked = db.scan(move |tx| {
        let state = jobs::state(tx, job.kind, job.key)?.ok_or(rehook_store::Error::Fenced)?;
        Ok((look(tx, job, &state)?, state))
    });
    let (found, mut state) = looked.await?;
    let advanced = db.write(move |tx| {
        lease.check(tx)?;
        if let Some(found) = found {
            take_in(tx, job, &mut state, found)?;
        }
        advance(tx, job, &mut state)?;
        lease.save(tx, &state)?;
        Ok(state)
    });
    advanced.await
}

pub(crate) struct EraseJob;

impl Job for EraseJob {
    const KIND: JobKind = JobKind::Erase;
    const AT_ONCE: usize = 2;
    /// Nothing announces that the hooks are done with an event that an erasure awaits.
    const LOOK_EVERY: Duration = Duration::from_millis(250);
    type State = ErasureState;
    type Output = Erased;

    /// Returns once the bytes are gone.
    async fn run(&self, db: &Db, lease: Lease, mut state: ErasureState) -> Result<Erased> {
        let mut failures = 0;
        while !matches!(state.step, ErasureStep::Log) {
            let began = Instant::now();
            match step(db, lease).await {
                Ok(next) => {
                    state = next;
                    failures = 0;
                }
                Err(Error::Store(_)) if failures + 1 < TRIES => failures += 1,
                Err(error) => return Err(error),
            }
            // Deliveries and runs get the writer, and the hooks' locks, in between.
            tokio::time::sleep((began.elapsed() / 2).min(LONGEST_PAUSE)).await;
        }
        let began = Instant::now();
        while !db.store.empty_log().await? {
            if began.elapsed() > LOG_PATIENCE {
                let detail = "it is erased, but a long read of the database, such as a backup, keeps old pages \
                              on the disk; Rehook removes them when that read ends, or ask again then";
                return Err(Problem::new(503, "erasure_unfinished", detail).into());
            }
            // Each try holds up commits for a moment.
            tokio::time::sleep(began.elapsed().clamp(FIRST_LOG_RETRY, SLOWEST_LOG_RETRY)).await;
        }
        db.store.write(move |tx| lease.finish(tx)).await?;
        Ok(state.erased)
    }
}
