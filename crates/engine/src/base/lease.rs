//! This node's lease: keeping it, knowing whether it holds, and ending those of nodes that have gone.

use std::future::Future;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rehook_store::nodes::{self, Term};

use crate::base::db::Db;
use crate::base::error::Error;

/// A node that has not been heard of for this long loses its runs.
pub(crate) const LEASE: Duration = Duration::from_secs(6);
const RENEW_EVERY: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_millis(250);
/// A node stops sending this long before its lease can run out.
const MARGIN: Duration = Duration::from_millis(500);
/// An outage of the database lets every lease run out. So a node ends another's only after it has itself been in
/// touch for this long, which gives the other time to come back.
const GRACE: Duration = Duration::from_secs(4);

/// This node's view of its own lease. [`rehook_store::nodes`] defines the terms.
#[derive(Default)]
pub(crate) struct NodeLease(Mutex<Option<(Term, Instant)>>);

impl NodeLease {
    /// The present term, unless the lease may have run out.
    pub fn term(&self) -> Option<Term> {
        match *self.0.lock() {
            Some((term, until)) => (Instant::now() < until).then_some(term),
            // The database is not shared, so the lease never runs out.
            None => Some(Term::default()),
        }
    }

    /// Whether no other node can have taken what was claimed in `term`.
    pub fn holds(&self, term: Term) -> bool {
        self.term() == Some(term)
    }

    fn set(&self, term: Term, until: Instant) {
        *self.0.lock() = Some((term, until));
    }
}

/// Keeps the lease, which counts as not held until the first renewal. It ends only if the database's format changes,
/// and then gives the error that says so.
pub(crate) fn keep_lease(db: Db, lease: Arc<NodeLease>) -> impl Future<Output = Error> {
    let first = Term(db.node.id.0);
    lease.set(first, Instant::now());
    renew_forever(db, lease, first)
}

async fn renew_forever(db: Db, lease: Arc<NodeLease>, mut term: Term) -> Error {
    let node = db.node.id;
    let mut in_touch_since = Instant::now();
    let mut renewed_at = None::<Instant>;
    let mut failures = 0u32;
    loop {
        let began = Instant::now();
        // It is judged in the transaction, since the wait for that may be the outage.
        let was_away = move || failures > 0 || renewed_at.is_none_or(|at| at.elapsed() > GRACE);
        let renewal = db.store.write_lease(move |tx| {
            let (term, now) = nodes::renew(tx, node, LEASE)?;
            let may_evict = !was_away() && in_touch_since.elapsed() >= GRACE;
            let evicted = may_evict.then(|| nodes::evict(tx, now)).transpose()?;
            Ok::<_, rehook_store::Error>((term, evicted.unwrap_or_default()))
        });
        let (renewed, evicted) = match renewal.await {
            Ok(renewal) => renewal,
            Err(error @ rehook_store::Error::Format(_)) => return error.into(),
            Err(error) => {
                failures += 1;
                if failures.is_power_of_two() {
                    tracing::warn!(%error, "cannot renew this node's lease; trying again");
                }
                tokio::time::sleep(AFTER_FAILURE).await;
                continue;
            }
        };
        for gone in evicted {
            tracing::warn!(
                node = gone.0,
                "a node's lease has run out; its work is being taken over"
            );
        }
        if renewed != term {
            tracing::warn!(
                node = node.0,
                "this node's lease had run out; it has joined again"
            );
            db.node.ids.renumber(renewed.0);
            term = renewed;
        }
        lease.set(term, began + LEASE - MARGIN);
        if was_away() {
            in_touch_since = Instant::now();
        }
        if renewed_at.is_none() {
            db.node.wakeups.wake(db.catalog().hook_ids());
        }
        (failures, renewed_at) = (0, Some(Instant::now()));
        tokio::time::sleep_until((began + RENEW_EVERY).into()).await;
    }
}
