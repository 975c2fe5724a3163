//! Takes an erasure through its steps.
//!
//! Each step is a short transaction that locks the job's row and stores how far it has got. So it needs
//! no lease: several nodes may carry out one job, and after a crash any of them goes on with it.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rehook_model::api::Erased;
use rehook_model::{ErasureId, EventId, HookId, Problem, RecoveryId, SourceId, Time, WorkspaceId};
use rehook_store::erasure::jobs::{self, JobRow};
use rehook_store::erasure::{removal, tombstones};
use rehook_store::{Tx, facts, quarantine, stubs};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::removal::{Chunk, unquote_recoveries};
use super::scope::{Scope, Target};
use super::search::{Found, Place, Search};
use crate::engine::Core;
use crate::{Caller, Engine, Error, Result};

/// A job that has made no step for this long is taken up by any node.
pub(super) const UNATTENDED_AFTER: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(250);
const AT_ONCE: usize = 2;
const DONE_KEPT: Duration = Duration::from_secs(86_400);
/// A step can lose a deadlock on PostgreSQL, and is then simply made again.
const TRIES: u32 = 3;
/// Longer than any read of the server's own.
const LOG_PATIENCE: Duration = Duration::from_secs(25);
const FIRST_LOG_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_LOG_RETRY: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Stage {
    Search(Place),
    Recoveries {
        after: i64,
    },
    /// Only SQLite's log holds anything now.
    Log,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct State {
    actor: String,
    /// The event that is to be erased, or that asked for this.
    event: Option<EventId>,
    target: Target,
    stage: Stage,
    /// Events that were found and have yet to be erased.
    pending: Vec<EventId>,
    erased: Erased,
}

pub(super) type Job = JobRow<State>;

/// An erasure that is yet to begin.
pub(super) struct Order {
    pub workspace: WorkspaceId,
    pub source: Option<SourceId>,
    pub actor: String,
    pub event: Option<EventId>,
    pub target: Target,
}

impl Order {
    pub fn into_job(self, core: &Core, due_at: Time) -> Job {
        let is_one = matches!(self.target.scope, Scope::Copies { .. });
        let state = State {
            actor: self.actor,
            event: self.event,
            target: self.target,
            stage: Stage::Search(Place::START),
            pending: self.event.filter(|_| is_one).into_iter().collect(),
            erased: Erased::default(),
        };
        Job {
            id: core.ids.next(core.clock.now()),
            workspace: self.workspace,
            source: self.source,
            step: 0,
            due_at: Some(due_at),
            awaits: None,
            state,
        }
    }
}

/// Stores a new job, and from then on keeps out what a provider's records hold of it up to `through`.
pub(super) fn begin(tx: &mut Tx<'_>, job: &Job, through: Time) -> rehook_store::Result<()> {
    if let Some(source) = job.source {
        tombstones::raise(tx, source, &job.state.target.subjects(), through)?;
    }
    jobs::save(tx, job)
}

/// `None` unless the job's next step needs a search.
fn look(core: &Core, tx: &mut Tx<'_>, job: &Job) -> Result<Option<Found>> {
    let (Stage::Search(place), []) = (job.state.stage, &job.state.pending[..]) else {
        return Ok(None);
    };
    let (catalog, target) = (core.fresh_catalog(tx)?, &job.state.target);
    let Some(source) = catalog.source(job.source) else {
        return Ok(Some(Found::default()));
    };
    let search = Search {
        core,
        source,
        target,
    };
    search.look(tx, place).map(Some)
}

impl State {
    fn note(&mut self, found: Found) {
        self.pending = found.events;
        self.stage = found
            .next
            .map_or(Stage::Recoveries { after: 0 }, Stage::Search);
    }
}

fn remove_unstored(tx: &mut Tx<'_>, job: &mut Job, found: &Found) -> Result<()> {
    let Some(source) = job.source else {
        return Ok(());
    };
    if !found.quarantined.is_empty() {
        let mut totals = quarantine::lock(tx, source)?;
        let removed = quarantine::remove(tx, &found.quarantined, &mut totals)?;
        job.state.erased.quarantined += removed.len() as u64;
        quarantine::save_totals(tx, source, &totals)?;
    }
    for stub in &found.stubs {
        job.state.erased.events += u64::from(stubs::remove(tx, *stub)?);
    }
    if matches!(found.next, Some(Place::BeforeEvents)) {
        // Whatever is being stored without knowing of the tombstones is there before the search for events begins.
        facts::lock(tx, source)?;
    }
    Ok(())
}

/// Gives the hooks to wake.
fn advance(
    core: &Core,
    tx: &mut Tx<'_>,
    job: &mut Job,
    found: Option<Found>,
) -> Result<Vec<HookId>> {
    if let Some(found) = found {
        remove_unstored(tx, job, &found)?;
        job.state.note(found);
    }
    let state = &mut job.state;
    if !state.pending.is_empty() {
        removal::lock_hooks(tx, job.workspace)?;
        let chunk = Chunk::take(tx, &mut state.pending)?;
        chunk.count(&mut state.erased);
        return chunk.erase(core, tx);
    }
    if let Stage::Recoveries { after } = state.stage {
        match unquote_recoveries(tx, job.workspace, RecoveryId(after))? {
            Some(after) => state.stage = Stage::Recoveries { after: after.0 },
            None => {
                (state.stage, state.target.scope) = (Stage::Log, Scope::Nothing);
                enter_in_audit(core, tx, job)?;
            }
        }
    }
    Ok(Vec::new())
}

/// A resource's id is left out: a generic source's may be an email address.
fn enter_in_audit(core: &Core, tx: &mut Tx<'_>, job: &Job) -> Result<()> {
    let (catalog, state) = (core.fresh_catalog(tx)?, &job.state);
    let mut details = json!(state.erased);
    details["source"] = json!(catalog.source(job.source).map(|it| &it.row.name));
    details["account"] = json!(state.target.account);
    details["erasureId"] = json!(job.id);
    let caller = Caller {
        workspace: job.workspace,
        ..Caller::admin(&state.actor)
    };
    let target = state
        .event
        .map_or_else(|| job.id.to_string(), |event| event.to_string());
    core.audit(tx, &caller, "erase", target, details)
}

fn missing(id: ErasureId) -> Problem {
    Problem::not_found(format!("erasure {id}"))
}

impl Engine {
    /// Counts what the job would erase.
    pub(super) async fn survey_erasure(&self, mut job: Job) -> Result<Erased> {
        while !job.state.pending.is_empty() || matches!(job.state.stage, Stage::Search(_)) {
            let surveyed = self.scan(move |core, tx| {
                if let Some(found) = look(core, tx, &job)? {
                    job.state.erased.quarantined += found.quarantined.len() as u64;
                    job.state.erased.events += found.stubs.len() as u64;
                    job.state.note(found);
                }
                Chunk::take(tx, &mut job.state.pending)?.count(&mut job.state.erased);
                Ok(job)
            });
            job = surveyed.await?;
        }
        Ok(job.state.erased)
    }

    /// Gives the job as it then stands.
    async fn step_erasure(&self, id: ErasureId) -> Result<Job> {
        let looked = self.scan(move |core, tx| {
            let job: Job = jobs::get(tx, id)?.ok_or_else(|| missing(id))?;
            Ok((job.step, look(core, tx, &job)?))
        });
        let (step, found) = looked.await?;
        self.write(move |core, tx, wake| {
            let mut job: Job = jobs::lock(tx, id)?.ok_or_else(|| missing(id))?;
            if job.step == step && job.due_at.is_some() {
                wake.extend(advance(core, tx, &mut job, found)?);
                (job.step, job.due_at) = (step + 1, Some(core.clock.now() + UNATTENDED_AFTER));
                jobs::save(tx, &job)?;
            }
            Ok(job)
        })
        .await
    }

    /// Returns once the bytes are gone.
    pub(super) async fn carry_out_erasure(&self, id: ErasureId) -> Result<Erased> {
        let mut failures = 0;
        let mut job = loop {
            let began = Instant::now();
            match self.step_erasure(id).await {
                Ok(job) if matches!(job.state.stage, Stage::Log) => break job,
                Ok(_) => failures = 0,
                Err(Error::Store(_)) if failures + 1 < TRIES => failures += 1,
                Err(error) => return Err(error),
            }
            // Deliveries and runs get the writer, and the hooks' locks, in between.
            tokio::time::sleep((began.elapsed() / 2).min(LOOK_EVERY)).await;
        };
        let began = Instant::now();
        while !self.core.store.empty_log().await? {
            if began.elapsed() > LOG_PATIENCE {
                let detail = "it is erased, but a long read of the database, such as a backup, keeps old pages \
                              on the disk; Rehook removes them when that read ends, or ask again then";
                return Err(Problem::new(503, "erasure_unfinished", detail).into());
            }
            // Each try holds up commits for a moment.
            tokio::time::sleep(began.elapsed().clamp(FIRST_LOG_RETRY, SLOWEST_LOG_RETRY)).await;
        }
        job.due_at = None;
        self.write(move |core, tx, _| {
            jobs::forget_done(tx, core.clock.now() - DONE_KEPT)?;
            jobs::save(tx, &job)?;
            Ok(job.state.erased)
        })
        .await
    }
}

async fn take_up(engine: Engine, id: ErasureId) {
    let Err(error) = engine.carry_out_erasure(id).await else {
        return;
    };
    tracing::warn!(erasure = %id, %error, "cannot finish an erasure; it will be taken up again");
    // One that keeps failing must not keep the others waiting.
    let until = engine.core.clock.now() + UNATTENDED_AFTER;
    let postponed = engine.write(move |_, tx, _| Ok(jobs::postpone(tx, id, until)?));
    if postponed.await.is_err() {
        tokio::time::sleep(UNATTENDED_AFTER).await;
    }
}

/// Carries out what providers have asked for, and what a crash or a caller that hung up has left.
pub(super) async fn take_up_unattended(engine: Engine) {
    loop {
        let due = engine.read(|core, tx| Ok(jobs::unattended(tx, core.clock.now(), AT_ONCE)?));
        // A failing store is reported by whatever else uses it.
        let due = due.await.unwrap_or_default().into_iter();
        let jobs = due.map(|(id, workspace)| take_up(engine.on_behalf_of(workspace), id));
        if join_all(jobs).await.is_empty() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
