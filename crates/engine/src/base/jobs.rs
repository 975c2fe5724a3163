//! The one runner of background jobs. [`rehook_store::jobs`] defines their states.
//!
//! A runner knows which keys it is working on. A claim in this node's name that it is not working on is *void*: the
//! claim's commit reported failure and took effect all the same, or the job failed or panicked. The runner simply
//! claims such a job again, so no failure needs a clean-up of its own.

use std::collections::HashMap;
use std::future::Future;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::Time;
use rehook_model::stored::Stored;
use rehook_store::Tx;
use rehook_store::jobs::{self, JobKind, JobRow, Lease};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use crate::base::db::Db;
use crate::base::error::{Error, Result};
use crate::base::tasks::{FailureLog, Tasks};
use crate::base::transaction::Transaction;

/// How long a job that has failed waits before it runs again.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// One kind of background work.
pub(crate) trait Job: Send + Sync + 'static {
    const KIND: JobKind;
    /// How many the runner starts at once on one node.
    const AT_ONCE: usize = 10_000;
    /// How soon the runner notices what it is not told of, such as another node's death.
    const LOOK_EVERY: Duration = Duration::from_secs(1);

    type State: Stored + Send + 'static;
    type Output: Send + 'static;

    /// Asked in the transaction that would claim the job. A job that may not start stays due.
    fn may_start(_: &mut Transaction<'_>, _: JobRow) -> Result<bool> {
        Ok(true)
    }

    /// Does the work, and ends by finishing or releasing `lease`. After an error or a crash, it is run again
    /// from the state that it last saved.
    fn run(
        &self,
        db: &Db,
        lease: Lease,
        state: Self::State,
    ) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Shows that no other task of this node is working on a key.
pub(crate) struct Reservation {
    _key: OwnedMutexGuard<()>,
    /// Counts toward [`Job::AT_ONCE`]. A job that a caller waits for has none.
    _permit: Option<OwnedSemaphorePermit>,
}

pub(crate) struct JobRunner<J> {
    pub job: J,
    db: Db,
    tasks: Tasks,
    keys: Mutex<HashMap<i64, Weak<tokio::sync::Mutex<()>>>>,
}

impl<J: Job> JobRunner<J> {
    pub fn new(job: J, db: &Db, tasks: &Tasks) -> Arc<Self> {
        Arc::new(Self {
            job,
            db: db.clone(),
            tasks: tasks.clone(),
            keys: Mutex::default(),
        })
    }

    fn key_lock(&self, key: i64) -> Arc<tokio::sync::Mutex<()>> {
        let mut keys = self.keys.lock();
        let lock = keys.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        keys.insert(key, Arc::downgrade(&lock));
        lock
    }

    /// Waits until this node is not working on `key`, and keeps the runner from starting it.
    pub async fn reserve(&self, key: i64) -> Reservation {
        Reservation {
            _key: self.key_lock(key).lock_owned().await,
            _permit: None,
        }
    }

    /// Claims a job whether or not it is due, for a caller that has [reserved](Self::reserve) it and will
    /// [`spawn`](Self::spawn) it. Gives `None` if another node has it.
    pub fn claim_now(tx: &mut Transaction<'_>, job: JobRow) -> Result<Option<(Lease, J::State)>> {
        let node = tx.node.id;
        Ok(jobs::claim(tx, job, node, Time::NEVER)?)
    }

    /// Runs a claimed job. It goes on if the caller stops waiting, and gives `None` at shutdown.
    pub fn spawn(
        self: &Arc<Self>,
        reservation: Reservation,
        claim: (Lease, J::State),
    ) -> JoinHandle<Option<Result<J::Output>>> {
        let runner = self.clone();
        self.tasks.spawn(async move {
            let (lease, state) = claim;
            let db = runner.db.on_behalf_of(lease.job.workspace);
            let result = runner.job.run(&db, lease, state).await;
            if let Err(error) = &result && !matches!(error, Error::Store(rehook_store::Error::Fenced)) {
                tracing::warn!(kind = ?J::KIND, key = lease.job.key, %error, "a background job failed; it will run again");
                let retry_at = db.now() + RETRY_AFTER;
                // If this fails too the claim is void, and the runner's next regular look finds it.
                if db.store.write(move |tx| lease.release(tx, retry_at)).await.is_err() {
                    return result;
                }
            }
            drop(reservation);
            db.node.wakeups.of_jobs(J::KIND).notify_one();
            result
        })
    }

    /// Starts jobs as they fall due, for ever.
    pub async fn keep_running(self: Arc<Self>) {
        let woken = self.db.node.wakeups.of_jobs(J::KIND);
        let running = Arc::new(Semaphore::new(J::AT_ONCE));
        let mut failures = FailureLog::default();
        loop {
            let regular_look = self.db.now() + J::LOOK_EVERY;
            let next_due =
                failures.note(self.start_due(&running).await, "look for background jobs");
            let look_at = next_due
                .flatten()
                .map_or(regular_look, |at| at.min(regular_look));
            tokio::select! {
                () = woken.notified() => {}
                () = self.db.node.clock.sleep_until(look_at) => {}
            }
        }
    }

    /// Gives when the next job falls due.
    async fn start_due(self: &Arc<Self>, running: &Arc<Semaphore>) -> Result<Option<Time>> {
        self.keys.lock().retain(|_, lock| lock.strong_count() > 0);
        let limit = running.available_permits() + self.keys.lock().len();
        let node = self.db.node.id;
        let now = self.db.now();
        let look = move |tx: &mut Tx<'_>| {
            let due = jobs::due(tx, J::KIND, node, now, limit)?;
            jobs::next_due_at(tx, J::KIND, now).map(|next| (due, next))
        };
        let (due, next_due) = self.db.store.read(look).await?;
        for job in due {
            let Ok(permit) = running.clone().try_acquire_owned() else {
                break;
            };
            let Ok(lock) = self.key_lock(job.key).try_lock_owned() else {
                continue;
            };
            let claim = self.db.write(move |tx| match J::may_start(tx, job)? {
                true => Ok(jobs::claim(tx, job, node, now)?),
                false => Ok(None),
            });
            if let Some(claim) = claim.await? {
                self.spawn(
                    Reservation {
                        _key: lock,
                        _permit: Some(permit),
                    },
                    claim,
                );
            }
        }
        Ok(next_due)
    }
}

/// Waits for a job that was [spawned](JobRunner::spawn).
pub(crate) async fn outcome<T>(task: JoinHandle<Option<Result<T>>>) -> Result<T> {
    let ended = task.await.ok().flatten();
    ended.unwrap_or(Err(rehook_store::Error::Closed.into()))
}
