//! Starts a dispatcher for each hook that has work, and finds the work that other nodes have left.

use std::sync::Arc;
use std::time::Duration;

use rehook_store::nodes;
use rehook_store::relay::followers;

use super::dispatcher::{Dispatch, Dispatcher};

/// How soon work that another node queued, and could not start, is seen here.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(crate) fn start_dispatch(shared: Arc<Dispatch>) {
    let db = &shared.services.db;
    match db.store.is_shared() {
        true => drop(shared.tasks.spawn(look_for_work(shared.clone()))),
        false => db.node.wakeups.wake(db.catalog().hook_ids()),
    }
    shared.tasks.spawn(start_dispatchers(shared.clone()));
}

async fn start_dispatchers(shared: Arc<Dispatch>) {
    loop {
        for (hook, woken) in shared.services.db.node.wakeups.new_hooks().await {
            let dispatcher = Dispatcher::new(shared.clone(), hook, woken);
            shared.tasks.tracker.spawn(dispatcher.run());
        }
    }
}

/// Sees what other nodes have deployed, queued or left behind.
async fn look_for_work(shared: Arc<Dispatch>) {
    let db = &shared.services.db;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let found = db.read(|tx| {
            tx.catalog()?;
            let now = tx.now();
            Ok((nodes::hooks_with_work(tx, now)?, followers(tx)?))
        });
        // The lease's renewal reports a database that cannot be reached.
        let (hooks, followers) = found.await.unwrap_or_default();
        db.node.wakeups.wake(hooks);
        shared.stream.exchange(followers).await.ok();
    }
}
