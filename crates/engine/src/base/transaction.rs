//! A transaction as the engine sees it: the store's own, with the catalog, the clock and new ids at hand.

use std::collections::{BTreeSet, HashSet};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use rehook_model::stored::Stored;
use rehook_model::{EventId, HookId, IdSource, NodeId, Time, WorkspaceId};
use rehook_store::Tx;
use rehook_store::jobs::{self, JobKind, JobRow};

use crate::base::catalog::{Catalog, Catalogs};
use crate::base::clock::Clock;
use crate::base::error::Result;
use crate::base::metrics::traffic::TrafficCounter;
use crate::base::vault::Vault;
use crate::base::wakeups::Wakeups;

/// What this node brings to every transaction.
pub(crate) struct Node {
    pub id: NodeId,
    pub clock: Clock,
    pub ids: IdSource,
    /// A random number that all nodes of one database share.
    pub salt: i64,
    pub vault: Vault,
    pub catalogs: Catalogs,
    pub wakeups: Wakeups,
    pub traffic: TrafficCounter,
}

/// What a node has to do once a transaction has committed, and must not do if it fails.
#[derive(Default)]
pub(crate) struct AfterCommit {
    hooks: BTreeSet<HookId>,
    jobs: HashSet<JobKind>,
    events: Vec<(WorkspaceId, EventId)>,
}

impl AfterCommit {
    pub fn run(&self, node: &Node) {
        for (workspace, event) in &self.events {
            node.traffic.count_event(*workspace, event.created_at());
        }
        node.wakeups.wake(self.hooks.iter().copied());
        for kind in &self.jobs {
            node.wakeups.of_jobs(*kind).notify_one();
        }
    }
}

pub(crate) struct Transaction<'a> {
    tx: Tx<'a>,
    pub node: &'a Node,
    after_commit: AfterCommit,
}

impl<'a> Transaction<'a> {
    /// Does `work` within the store's transaction, and gives its value with what is left for after the commit.
    pub fn run<T>(
        node: &Node,
        tx: &mut Tx<'_>,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<(T, AfterCommit)> {
        let mut transaction = Transaction {
            tx: tx.reborrow(),
            node,
            after_commit: AfterCommit::default(),
        };
        Ok((work(&mut transaction)?, transaction.after_commit))
    }

    pub fn now(&self) -> Time {
        self.node.clock.now()
    }

    pub fn new_id<Id: From<i64>>(&self) -> Id {
        self.node.ids.next(self.now())
    }

    /// The catalog as this transaction sees it.
    pub fn catalog(&mut self) -> Result<Arc<Catalog>> {
        Ok(self.node.catalogs.fresh(&mut self.tx, &self.node.vault)?)
    }

    /// Has the hook's dispatcher look at its queue after the commit.
    pub fn wake(&mut self, hook: HookId) {
        self.after_commit.hooks.insert(hook);
    }

    /// Has the runner of these jobs look for due ones after the commit.
    pub fn wake_jobs(&mut self, kind: JobKind) {
        self.after_commit.jobs.insert(kind);
    }

    pub fn enqueue(&mut self, job: JobRow, state: &impl Stored) -> Result<()> {
        self.wake_jobs(job.kind);
        Ok(jobs::enqueue(self, job, None, state)?)
    }

    pub fn count_event(&mut self, workspace: WorkspaceId, event: EventId) {
        self.after_commit.events.push((workspace, event));
    }
}

impl<'a> Deref for Transaction<'a> {
    type Target = Tx<'a>;

    fn deref(&self) -> &Tx<'a> {
        &self.tx
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.tx
    }
}
