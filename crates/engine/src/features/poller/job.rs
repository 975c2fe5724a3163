//! When a poller polls: when it is due, or when a person asks.

use std::sync::Arc;
use std::time::Duration;

use rehook_egress::Client;
use rehook_model::api::Poll;
use rehook_model::config::ProviderKind;
use rehook_model::{Problem, Time};
use rehook_store::jobs::{JobKind, Lease};

use super::poll::poll;
use super::state::{PollerState, poll_job};
use crate::base::jobs::outcome;
use crate::base::{CallerDb, Db, Error, Job, JobRunner, Result};

/// How often a person's request looks whether another node's poll has ended.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// The job never finishes, so a source that is removed and deployed again goes on from its cursor.
pub(crate) struct PollJob(pub Client);

impl Job for PollJob {
    const KIND: JobKind = JobKind::Poll;
    type State = PollerState;
    /// The output is `None` if the job did not poll.
    type Output = Option<Poll>;

    async fn run(&self, db: &Db, lease: Lease, state: PollerState) -> Result<Option<Poll>> {
        let catalog = db.fresh_catalog().await?;
        let source = catalog.source(lease.job.source);
        let source =
            source.filter(|it| !it.row.deleted && it.config.provider == ProviderKind::Poller);
        let due_at = match source {
            Some(_) if state.is_asked => Time::default(),
            Some(it) if it.row.enabled && state.version < it.row.version => Time::default(),
            Some(it) if it.row.enabled => state.due_at,
            // A change to the source makes the job due again.
            _ => Time::NEVER,
        };
        if let Some(source) = source.filter(|_| due_at <= db.now()) {
            return poll(db, &self.0, source, lease, state).await.map(Some);
        }
        db.store.write(move |tx| lease.release(tx, due_at)).await?;
        Ok(None)
    }
}

pub struct Pollers {
    pub(crate) db: CallerDb,
    pub(crate) runner: Arc<JobRunner<PollJob>>,
}

impl Pollers {
    /// Polls now, after any poll that is under way, even if the source is switched off.
    pub async fn poll(&self, name: &str) -> Result<Poll> {
        loop {
            let catalog = self.db.catalog().await?;
            let source = catalog.source_named(self.db.workspace(), name)?;
            if source.config.provider != ProviderKind::Poller {
                let detail = format!("{name} receives webhooks; only a poller can be polled");
                return Err(Problem::refused("not_a_poller", detail).into());
            }
            let job = poll_job(&source.row);
            let reservation = self.runner.reserve(job.key).await;
            let db = &self.db;
            let claim = db.write(move |tx, _| JobRunner::<PollJob>::claim_now(tx, job));
            if let Some((lease, mut state)) = claim.await? {
                state.is_asked = true;
                match outcome(self.runner.spawn(reservation, (lease, state))).await {
                    Ok(Some(poll)) => match poll.error {
                        Some(cause) => return Err(Problem::new(502, "poll_failed", cause).into()),
                        None => return Ok(poll),
                    },
                    Ok(None) | Err(Error::Store(rehook_store::Error::Fenced)) => {}
                    Err(error) => return Err(error),
                }
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }
}
