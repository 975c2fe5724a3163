//! One hook's task: takes a turn whenever something has ended or may be due, and starts what it claims.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use rehook_model::{HookId, Time, WorkspaceId};
use rehook_store::queue::Lease;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::Claim;
use super::turn::{self, Offer, Turn};
use crate::attempt::{self, Ending};
use crate::catalog::{Catalog, Hook};
use crate::{Engine, Result};

/// The most bytes of payloads that one hook's attempts hold at once, apart from its first.
const ROOM_BYTES: usize = 64 << 20;
const AFTER_FAILURE: Duration = Duration::from_millis(500);
/// At shutdown, results that cannot be stored are given up on after this many tries; their runs resume as after a crash.
const TRIES_AT_SHUTDOWN: u32 = 10;

#[derive(Default)]
pub(super) struct Inbox {
    endings: Mutex<Vec<Ending>>,
    woken: Notify,
}

impl Inbox {
    pub fn wake(&self) {
        self.woken.notify_one();
    }
}

struct Pump {
    engine: Engine,
    hook: HookId,
    workspace: Option<WorkspaceId>,
    inbox: Arc<Inbox>,
    /// The attempts whose endings are not stored yet, each with its payload's size.
    running: HashMap<Lease, usize>,
    running_bytes: usize,
    /// The endings that a turn has taken. They stay here until it commits.
    storing: Arc<Mutex<Vec<Ending>>>,
    failures: u32,
    listing: Option<JoinHandle<()>>,
}

pub(super) async fn run(engine: Engine, hook: HookId, inbox: Arc<Inbox>) {
    let core = engine.core.clone();
    let mut pump = Pump {
        engine,
        hook,
        workspace: None,
        inbox: inbox.clone(),
        running: HashMap::new(),
        running_bytes: 0,
        storing: Arc::default(),
        failures: 0,
        listing: None,
    };
    loop {
        let is_stopping = core.stopping.is_cancelled();
        if is_stopping && (pump.running.is_empty() || pump.failures >= TRIES_AT_SHUTDOWN) {
            return;
        }
        // This turn sees all that woke the hook so far.
        inbox.woken.notified().now_or_never();
        core.readiness.turn_began(hook, core.clock.now());
        let wake_at = match pump.take_turn(!is_stopping).await {
            Ok(wake_at) => wake_at,
            Err(error) => {
                pump.failures += 1;
                if pump.failures.is_power_of_two() {
                    tracing::error!(%error, "cannot store results or claim runs; trying again");
                }
                tokio::time::sleep(AFTER_FAILURE).await;
                continue;
            }
        };
        core.readiness.turn_committed(hook);
        if is_stopping && pump.running.is_empty() {
            return;
        }
        tokio::select! {
            biased;
            () = inbox.woken.notified() => {}
            () = core.stopping.cancelled(), if !is_stopping => {}
            () = core.clock.sleep_until(wake_at), if wake_at != Time::NEVER => {}
        }
    }
}

impl Pump {
    /// Gives when the next turn is needed, if nothing happens before.
    async fn take_turn(&mut self, may_claim: bool) -> Result<Time> {
        let (core, hook, inbox, storing) = (
            self.engine.core.clone(),
            self.hook,
            self.inbox.clone(),
            self.storing.clone(),
        );
        // A turn that reported failure may have committed all the same, and claimed runs that nobody then started.
        let executing = (self.failures > 0).then(|| self.running.keys().copied().collect());
        let (running_bytes, running) = (self.running_bytes, self.running.len());
        let turn = self.engine.store.write(move |tx| {
            let mut endings = storing.lock();
            endings.append(&mut inbox.endings.lock());
            let held = running_bytes - endings.iter().map(|ending| ending.size).sum::<usize>();
            let offer = Offer {
                may_claim,
                room_bytes: ROOM_BYTES.saturating_sub(held),
                is_idle: running == endings.len(),
            };
            turn::take(&core, tx, hook, &endings, executing, offer)
        });
        let turn = turn.await?;
        self.failures = 0;
        // A new hook is woken before this node's catalog has it, so only a turn can tell whose it is.
        let workspace = turn.hook.row.workspace;
        if self.workspace.replace(workspace).is_none() {
            self.engine = self.engine.on_behalf_of(workspace);
        }
        Ok(self.follow_up(turn))
    }

    fn follow_up(&mut self, turn: Turn) -> Time {
        let core = &self.engine.core;
        for ending in self.storing.lock().drain(..) {
            self.running_bytes -= self.running.remove(&ending.lease).unwrap_or(0);
            let ended = (turn.hook.row.workspace, self.hook, ending.lease.run);
            // It fails only when nobody is listening.
            core.ended.send(ended).ok();
            if core.store.is_shared() {
                core.pumps.to_relay.lock().push(ended);
            }
        }
        for Claim { due, .. } in &turn.claims {
            self.running.insert(due.ticket.lease, due.size);
            self.running_bytes += due.size;
        }
        // In a task of its own, so that the next turn is being stored while these begin.
        if !turn.claims.is_empty() {
            let (engine, inbox) = (self.engine.clone(), self.inbox.clone());
            tokio::spawn(start(engine, inbox, turn.catalog, turn.hook, turn.claims));
        }
        if let Some(batch) = turn
            .to_list
            .filter(|_| self.listing.as_ref().is_none_or(JoinHandle::is_finished))
        {
            self.listing = Some(core.tasks.spawn(crate::batch::list_members(
                self.engine.clone(),
                self.hook,
                batch,
            )));
        }
        core.pumps.wake(turn.woken);
        turn.wake_at
    }
}

/// The runtime gets to these attempts before another hook of the workspace adds its own.
async fn start(
    engine: Engine,
    inbox: Arc<Inbox>,
    catalog: Arc<Catalog>,
    hook: Arc<Hook>,
    claims: Vec<Claim>,
) {
    let _alone = engine.share.starting.acquire().await;
    for claim in claims {
        let (inbox, fallback) = (inbox.clone(), Ending::released(&claim.due));
        let (engine, catalog, hook) = (engine.clone(), catalog.clone(), hook.clone());
        tokio::spawn(async move {
            let attempt = AssertUnwindSafe(attempt::run(engine, catalog, hook, claim));
            let ending = attempt.catch_unwind().await;
            let ending = ending.unwrap_or_else(|_| fallback.after_panic());
            inbox.endings.lock().push(ending);
            inbox.wake();
        });
    }
    tokio::task::yield_now().await;
}
