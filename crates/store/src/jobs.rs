//! Background jobs: one row for each piece of work that must outlive a crash, and be done by one node at a time.
//!
//! A job is named by its *kind* and a *key*, which is the id of what it works on. Its *state* is all that another node
//! needs to go on with it. A node *claims* a job by writing its own id there and raising the job's *epoch*, and gets a
//! [`Lease`]. The job's transactions go through the lease, which fails them with [`Error::Fenced`] once the epoch has
//! moved on.
//!
//! ```text
//! enqueue           claim                    finish
//! -------> waiting -------> claimed by node -------> removed
//!             ^                 |     ^  |
//!             +-----------------+     +--+
//!             release, or revoke      claim again: by any node if that one is gone, or else by itself
//! ```
//!
//! A claim has no deadline of its own. It lasts as long as its [node's lease](crate::nodes).
//!
//! Two values of `due_at` are past by any node's clock. A claimed job has 0, so it is the first to be taken up if its
//! node dies, and a job that has been made due has 1.

use rehook_model::stored::{Stored, to_json};
use rehook_model::{EventId, NodeId, SourceId, Time, WorkspaceId};

use crate::tx::sql;
use crate::value::params;
use crate::{Error, Result, Tx};

/// The numbers are stored. Each comment names the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum JobKind {
    /// The poller's source.
    Poll = 0,
    /// The reconciliation.
    Reconcile = 1,
    /// The recovery.
    Recover = 2,
    /// The erasure.
    Erase = 3,
    /// The event whose body is to be fetched.
    FetchBody = 4,
    /// The batch whose members are to be listed.
    ListBatch = 5,
}

#[derive(Debug, Clone, Copy)]
pub struct JobRow {
    pub kind: JobKind,
    pub key: i64,
    pub workspace: WorkspaceId,
    pub source: Option<SourceId>,
}

/// Adds a job that is due at once. If it exists, it keeps its state, and is [made due](make_due).
///
/// With `awaits`, it is not due until each chain on that event has succeeded or been cancelled.
pub fn enqueue(
    tx: &mut Tx<'_>,
    job: JobRow,
    awaits: Option<EventId>,
    state: &impl Stored,
) -> Result<()> {
    let enqueue = sql!(
        "INSERT INTO jobs (kind, key, workspace_id, source_id, awaited_event_id, state, due_at, epoch)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, 1, 0) ON CONFLICT (kind, key) DO UPDATE SET due_at = 1"
    );
    let state = to_json(state)?;
    let values = params![job.kind, job.key, job.workspace, job.source, awaits, &state];
    tx.write(enqueue, &values)
}

/// Makes a job due at once, or once more after its release if it is claimed now.
pub fn make_due(tx: &mut Tx<'_>, kind: JobKind, key: i64) -> Result<()> {
    let make_due = sql!("UPDATE jobs SET due_at = 1 WHERE kind = ?1 AND key = ?2");
    tx.write(make_due, &params![kind, key])
}

/// Takes a job from whichever node has claimed it, and makes it due. Gives whether the job exists.
pub fn revoke(tx: &mut Tx<'_>, kind: JobKind, key: i64) -> Result<bool> {
    let revoke = sql!(
        "UPDATE jobs SET node_id = NULL, epoch = epoch + 1, due_at = 1 WHERE kind = ?1 AND key = ?2"
    );
    Ok(tx.execute(revoke, &params![kind, key])? > 0)
}

pub fn state<State: Stored>(tx: &mut Tx<'_>, kind: JobKind, key: i64) -> Result<Option<State>> {
    let one = sql!("SELECT state FROM jobs WHERE kind = ?1 AND key = ?2");
    tx.first(one, &params![kind, key], |row| row.json())
}

/// The jobs of kind `?1` that are due by `?3`, and that no living node but `?2` has claimed.
macro_rules! is_claimable {
    () => {
        "kind = ?1 AND due_at <= ?3 AND (COALESCE(node_id, ?2) = ?2 OR node_id NOT IN (SELECT id FROM nodes))"
    };
}

/// The jobs that `node` could claim, longest due first. They include those that it has claimed already.
pub fn due(
    tx: &mut Tx<'_>,
    kind: JobKind,
    node: NodeId,
    now: Time,
    limit: usize,
) -> Result<Vec<JobRow>> {
    // A live test cannot be retried, so it is awaited only until it ends.
    // OFFSET keeps PostgreSQL to one look-up for each job, where it might join all runs.
    let due = sql!(
        "SELECT key, workspace_id, source_id FROM jobs j WHERE ",
        is_claimable!(),
        " AND NOT EXISTS (SELECT 1 FROM runs r
                          WHERE r.event_id = j.awaited_event_id AND r.latest_run_id IS NULL AND r.erased = 0
                            AND r.status + 0 NOT IN ({SUCCEEDED}, {CANCELLED})
                            AND (r.origin + 0 <> {TEST} OR r.status + 0 < {FINISHED}) /*pg OFFSET 0 */)
          ORDER BY due_at, key LIMIT ?4"
    );
    tx.all(due, &params![kind, node, now, limit], |row| {
        Ok(JobRow {
            kind,
            key: row.get()?,
            workspace: row.get()?,
            source: row.get()?,
        })
    })
}

/// When the next job of this kind falls due after `now`.
pub fn next_due_at(tx: &mut Tx<'_>, kind: JobKind, now: Time) -> Result<Option<Time>> {
    let next =
        sql!("SELECT due_at FROM jobs WHERE kind = ?1 AND due_at > ?2 ORDER BY due_at LIMIT 1");
    tx.row(next, &params![kind, now])
}

/// Claims the job if it is due by `now`.
pub fn claim<State: Stored>(
    tx: &mut Tx<'_>,
    job: JobRow,
    node: NodeId,
    now: Time,
) -> Result<Option<(Lease, State)>> {
    let claim = sql!(
        "UPDATE jobs SET node_id = ?2, epoch = epoch + 1, due_at = 0 WHERE ",
        is_claimable!(),
        " AND key = ?4 RETURNING epoch, state"
    );
    tx.first(claim, &params![job.kind, node, now, job.key], |row| {
        let epoch = row.get()?;
        Ok((Lease { job, epoch }, row.json()?))
    })
}

/// The right to work on a job. Each method locks the job's row, so the lease holds until the transaction ends.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub job: JobRow,
    epoch: i64,
}

impl Lease {
    pub fn check(self, tx: &mut Tx<'_>) -> Result<()> {
        let lock = sql!(
            "SELECT 1 FROM jobs WHERE kind = ?1 AND key = ?2 AND epoch = ?3 /*pg FOR UPDATE */"
        );
        let is_held = tx.exists(lock, &params![self.job.kind, self.job.key, self.epoch])?;
        is_held.then_some(()).ok_or(Error::Fenced)
    }

    pub fn save(self, tx: &mut Tx<'_>, state: &impl Stored) -> Result<()> {
        self.check(tx)?;
        let save = sql!("UPDATE jobs SET state = ?3 WHERE kind = ?1 AND key = ?2");
        tx.write(
            save,
            &params![self.job.kind, self.job.key, &to_json(state)?],
        )
    }

    /// Gives the job back, to be due at `due_at`, or at once if it was made due while it was claimed.
    pub fn release(self, tx: &mut Tx<'_>, due_at: Time) -> Result<()> {
        self.check(tx)?;
        let release = sql!(
            "UPDATE jobs SET node_id = NULL, epoch = epoch + 1, due_at = CASE WHEN due_at = 1 THEN 1 ELSE ?3 END
             WHERE kind = ?1 AND key = ?2"
        );
        tx.write(release, &params![self.job.kind, self.job.key, due_at])
    }

    /// Removes the job.
    pub fn finish(self, tx: &mut Tx<'_>) -> Result<()> {
        self.check(tx)?;
        let finish = sql!("DELETE FROM jobs WHERE kind = ?1 AND key = ?2");
        tx.write(finish, &params![self.job.kind, self.job.key])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::direct::Direct;

    #[test]
    fn a_job_whose_node_has_gone_comes_before_those_that_never_began() {
        let mut db = Direct::in_memory().unwrap();
        let tx = &mut db.tx();
        crate::migrations::migrate(tx, 0).unwrap();
        let kind = JobKind::Reconcile;
        let workspace = WorkspaceId(1);
        let job = |key| JobRow {
            kind,
            key,
            workspace,
            source: None,
        };
        let now = Time::NEVER;
        for key in 1..=3 {
            enqueue(tx, job(key), None, &()).unwrap();
        }
        claim::<()>(tx, job(2), NodeId(1), now).unwrap().unwrap();
        let due = due(tx, kind, NodeId(2), now, 9).unwrap();
        assert_eq!(Vec::from_iter(due.iter().map(|it| it.key)), [2, 1, 3]);
    }
}
