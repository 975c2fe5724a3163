//! One hook's task. It runs a cycle whenever an attempt has ended or a run may be due, and starts what it claims.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use rehook_model::{HookId, Origin, RunStatus, Time, WorkspaceId};
use rehook_store::queue::Lease;
use tokio::sync::Notify;

use super::claim::{Claim, Feeder, Offer};
use super::cycle::{Committed, Cycle};
use super::run_stream::RunStream;
use crate::base::metrics::counters::Counters;
use crate::base::{Hook, Result, Tasks, Transaction, Transition, Verdict};
use crate::runtime::execute::attempt::{Attempt, AttemptResult, Services};
use crate::runtime::execute::execute;

/// The most bytes of payloads that one hook's attempts hold at once, apart from its first.
const ROOM_BYTES: usize = 64 << 20;
const AFTER_FAILURE: Duration = Duration::from_millis(500);
/// At shutdown, results that cannot be stored are given up on after this many tries; their runs resume as after a crash.
const TRIES_AT_SHUTDOWN: u32 = 10;

/// What all of a node's dispatchers share.
pub(crate) struct Dispatch {
    pub services: Services,
    pub feeder: Feeder,
    pub stream: Arc<RunStream>,
    pub counters: Arc<Counters>,
    pub tasks: Tasks,
}

/// Where a hook's attempts leave their results.
struct Inbox {
    results: Mutex<Vec<AttemptResult>>,
    woken: Arc<Notify>,
}

pub(super) struct Dispatcher {
    shared: Arc<Dispatch>,
    /// These work on behalf of the hook's workspace, once a cycle has told which that is.
    services: Arc<Services>,
    workspace: Option<WorkspaceId>,
    hook: HookId,
    inbox: Arc<Inbox>,
    /// The attempts whose results are not stored yet, each with its payload's size.
    running: HashMap<Lease, usize>,
    running_bytes: usize,
    /// The results that a cycle has taken. They stay here until it commits.
    storing: Arc<Mutex<Vec<AttemptResult>>>,
    failures: u32,
}

impl Dispatcher {
    pub fn new(shared: Arc<Dispatch>, hook: HookId, woken: Arc<Notify>) -> Self {
        let results = Mutex::default();
        Self {
            services: Arc::new(shared.services.clone()),
            shared,
            workspace: None,
            hook,
            inbox: Arc::new(Inbox { results, woken }),
            running: HashMap::new(),
            running_bytes: 0,
            storing: Arc::default(),
            failures: 0,
        }
    }

    pub async fn run(mut self) {
        let shared = self.shared.clone();
        let clock = &shared.services.db.node.clock;
        let stopping = &shared.tasks.stopping;
        loop {
            let is_stopping = stopping.is_cancelled();
            if is_stopping && (self.running.is_empty() || self.failures >= TRIES_AT_SHUTDOWN) {
                return;
            }
            // This cycle sees all that has woken the hook so far.
            self.inbox.woken.notified().now_or_never();
            shared.counters.cycle_began(self.hook, clock.now());
            let wake_at = match self.cycle(!is_stopping).await {
                Ok(committed) => self.follow_up(committed),
                Err(error) => {
                    self.failures += 1;
                    if self.failures.is_power_of_two() {
                        tracing::error!(%error, "cannot store results or claim runs; trying again");
                    }
                    tokio::time::sleep(AFTER_FAILURE).await;
                    continue;
                }
            };
            shared.counters.cycle_committed(self.hook);
            if is_stopping && self.running.is_empty() {
                return;
            }
            tokio::select! {
                biased;
                () = self.inbox.woken.notified() => {}
                () = stopping.cancelled(), if !is_stopping => {}
                () = clock.sleep_until(wake_at), if wake_at != Time::NEVER => {}
            }
        }
    }

    async fn cycle(&self, may_claim: bool) -> Result<Committed> {
        let Self {
            hook,
            running_bytes,
            ..
        } = *self;
        let shared = self.shared.clone();
        let inbox = self.inbox.clone();
        let storing = self.storing.clone();
        let running = self.running.len();
        // A cycle that reported failure may have committed all the same, and claimed runs that nobody then started.
        let executing = (self.failures > 0).then(|| self.running.keys().copied().collect());
        let db = &self.services.db;
        let written = db.store.write(move |tx| {
            let mut results = storing.lock();
            results.append(&mut inbox.results.lock());
            let held = running_bytes - results.iter().map(|it| it.size).sum::<usize>();
            let offer = Offer {
                may_claim,
                room_bytes: ROOM_BYTES.saturating_sub(held),
                is_idle: running == results.len(),
            };
            let cycle = Cycle {
                hook,
                results: &results,
                executing,
                offer,
                lease: &shared.services.lease,
                feeder: shared.feeder,
            };
            Transaction::run(&shared.services.db.node, tx, |tx| cycle.run(tx))
        });
        let (committed, after_commit) = written.await?;
        after_commit.run(&db.node);
        Ok(committed)
    }

    /// Reports the results that a cycle stored, starts what it claimed, and gives when the next is needed.
    fn follow_up(&mut self, committed: Committed) -> Time {
        self.failures = 0;
        // A new hook is woken before this node's catalog has it, so only a cycle can tell whose it is.
        let workspace = committed.hook.row.workspace;
        if self.workspace.replace(workspace).is_none() {
            Arc::make_mut(&mut self.services).db = self.services.db.on_behalf_of(workspace);
        }
        for result in self.storing.lock().drain(..) {
            self.running_bytes -= self.running.remove(&result.lease).unwrap_or(0);
            if committed.stored.contains(&result.lease) {
                self.count(&committed.hook, &result);
            }
            self.shared
                .stream
                .publish((workspace, self.hook, result.lease.run));
        }
        for Claim { due, .. } in &committed.claims {
            self.running.insert(due.entry.lease, due.size);
            self.running_bytes += due.size;
        }
        let wake_at = committed.wake_at;
        // They start in a task of their own, so that the next cycle is being stored meanwhile.
        if !committed.claims.is_empty() {
            tokio::spawn(start(self.services.clone(), self.inbox.clone(), committed));
        }
        wake_at
    }

    fn count(&self, hook: &Hook, result: &AttemptResult) {
        let Transition {
            verdict, attempt, ..
        } = &result.change;
        let run = result.lease.run;
        let (status, error) = match verdict {
            Verdict::Succeeded => (Some(RunStatus::Succeeded), None),
            Verdict::Closed(status, error) => (Some(*status), Some(error)),
            Verdict::Retry(error, _) => (Some(RunStatus::ScheduledRetry), Some(error)),
            Verdict::Suspended(_) => (Some(RunStatus::Waiting), None),
            Verdict::Released => (None, None),
        };
        let outcome = status.map_or("interrupted", RunStatus::as_str);
        self.shared.counters.count_attempt(hook.id(), outcome);
        // An error's message can quote a payload, so only its code is logged.
        let code = error.map(|error| error.code.as_str());
        tracing::debug!(hook = hook.row.name, %run, attempt, outcome, code, "an attempt has ended");

        let has_failed = matches!(status, Some(RunStatus::Failed | RunStatus::ScheduledRetry));
        let is_first = *attempt == 1 && result.origin != Origin::Test;
        if is_first && (has_failed || status == Some(RunStatus::Succeeded)) {
            let db = &self.services.db;
            let is_live = result.origin != Origin::Replayed;
            let latency = is_live.then(|| db.now().since(run.created_at()));
            db.node
                .traffic
                .count_run(hook.row.workspace, run, has_failed, latency);
        }
    }
}

/// Spawns the attempts. The runtime gets to them before another hook of the workspace adds its own.
async fn start(services: Arc<Services>, inbox: Arc<Inbox>, committed: Committed) {
    let _alone = services.db.permits.starting.acquire().await;
    for claim in committed.claims {
        let inbox = inbox.clone();
        let fallback = AttemptResult::released(&claim.due);
        let attempt = Attempt {
            services: services.clone(),
            catalog: committed.catalog.clone(),
            hook: committed.hook.clone(),
            run: Arc::new(claim.due),
            term: committed.term,
        };
        tokio::spawn(async move {
            let executing = AssertUnwindSafe(execute(attempt, claim.payload, claim.journal));
            let result = executing.catch_unwind().await;
            let result = result.unwrap_or_else(|_| fallback.after_panic());
            inbox.results.lock().push(result);
            inbox.woken.notify_one();
        });
    }
    tokio::task::yield_now().await;
}
