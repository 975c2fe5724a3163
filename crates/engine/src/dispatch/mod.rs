//! Runs what is due. Each hook has a task of its own, so that none waits for another.

mod claim;
mod lease;
mod outage;
mod pump;
mod relay;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::HookId;
use rehook_store::relay::{Ended, followers};
use rehook_store::{batches, nodes};
use tokio::sync::Notify;

pub(crate) use self::claim::Claim;
pub(crate) use self::lease::LEASE;
use self::lease::Tenure;
use self::pump::Inbox;
use crate::Engine;

/// How soon work that another node queued, and could not start, is seen here.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_secs(30);
const SWEEP_CHUNK: usize = 1_000;

#[derive(Default)]
pub(crate) struct Pumps {
    inboxes: Mutex<HashMap<HookId, Arc<Inbox>>>,
    /// The hooks that have an inbox, and no task yet.
    unstarted: Mutex<Vec<(HookId, Arc<Inbox>)>>,
    has_unstarted: Notify,
    pub tenure: Tenure,
    /// On a shared database: what other nodes have not been told of.
    to_relay: Mutex<Vec<Ended>>,
}

impl Pumps {
    /// Has each hook look at its queue. Any thread may call this.
    pub fn wake(&self, hooks: impl IntoIterator<Item = HookId>) {
        for hook in hooks {
            let mut inboxes = self.inboxes.lock();
            let inbox = inboxes.entry(hook).or_insert_with(|| {
                let inbox = Arc::<Inbox>::default();
                self.unstarted.lock().push((hook, inbox.clone()));
                self.has_unstarted.notify_one();
                inbox
            });
            inbox.wake();
        }
    }
}

pub(crate) fn start(engine: &Engine) {
    let core = &engine.core;
    if core.store.is_shared() {
        let renewing = lease::keep(engine.clone());
        tokio::spawn(core.stopped.clone().run_until_cancelled_owned(renewing));
        engine.in_background(look_for_work(engine.clone()));
    } else {
        core.pumps.wake(core.catalog().hook_ids());
    }
    engine.in_background(start_pumps(engine.clone()));
    engine.in_background(sweep(engine.clone()));
}

async fn start_pumps(engine: Engine) {
    let core = &engine.core;
    loop {
        for (hook, inbox) in std::mem::take(&mut *core.pumps.unstarted.lock()) {
            core.tasks.spawn(pump::run(engine.clone(), hook, inbox));
        }
        core.pumps.has_unstarted.notified().await;
    }
}

/// Sees what other nodes have deployed, queued or left behind.
async fn look_for_work(engine: Engine) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let ended = std::mem::take(&mut *engine.core.pumps.to_relay.lock());
        let found = engine.read(|core, tx| {
            core.fresh_catalog(tx)?;
            Ok((
                nodes::hooks_with_work(tx, core.clock.now())?,
                followers(tx)?,
            ))
        });
        // The lease's renewal reports a database that cannot be reached.
        if let Ok((hooks, followers)) = found.await {
            engine.core.pumps.wake(hooks);
            relay::exchange(&engine, followers, ended).await.ok();
        }
    }
}

/// Clears away the members that cancelled and stopped batches never sent.
async fn sweep(engine: Engine) {
    loop {
        let swept = engine
            .core
            .store
            .write(|tx| batches::sweep_members(tx, SWEEP_CHUNK))
            .await;
        let pause = if swept.is_ok_and(|count| count > 0) {
            Duration::from_millis(20)
        } else {
            SWEEP_EVERY
        };
        tokio::time::sleep(pause).await;
    }
}
