//! Tells this node's dispatchers and job runners that there may be work for them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rehook_model::HookId;
use rehook_store::jobs::JobKind;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Wakeups {
    hooks: Mutex<HashMap<HookId, Arc<Notify>>>,
    /// The hooks that have been woken, and have no dispatcher yet.
    new_hooks: Mutex<Vec<(HookId, Arc<Notify>)>>,
    has_new_hooks: Notify,
    jobs: Mutex<HashMap<JobKind, Arc<Notify>>>,
}

impl Wakeups {
    /// Has each hook's dispatcher look at its queue. Any thread may call this.
    pub fn wake(&self, hooks: impl IntoIterator<Item = HookId>) {
        for hook in hooks {
            let mut known = self.hooks.lock();
            let signal = known.entry(hook).or_insert_with(|| {
                let signal = Arc::<Notify>::default();
                self.new_hooks.lock().push((hook, signal.clone()));
                self.has_new_hooks.notify_one();
                signal
            });
            signal.notify_one();
        }
    }

    /// Waits for hooks that are woken for the first time, and gives each with its signal.
    pub async fn new_hooks(&self) -> Vec<(HookId, Arc<Notify>)> {
        self.has_new_hooks.notified().await;
        std::mem::take(&mut self.new_hooks.lock())
    }

    pub fn of_jobs(&self, kind: JobKind) -> Arc<Notify> {
        self.jobs.lock().entry(kind).or_default().clone()
    }
}
