//! Lists a batch's members in small chunks, and clears away those that it never sent.

use std::time::Duration;

use rehook_model::eligibility::{Asker, Refusal};
use rehook_model::{BatchId, EventId, HookId, RunId};
use rehook_store::jobs::{JobKind, Lease};
use rehook_store::{Store, batches, runs};

use crate::base::runs::lookup::selection;
use crate::base::{Db, HookTransaction, Job, Result, Transaction};

/// Storing this many holds up a commit by about a millisecond.
const CHUNK: usize = 1_000;

#[derive(Default)]
struct Chunk {
    /// The last run that was looked at, unless there are no more.
    last: Option<RunId>,
    members: Vec<(EventId, RunId)>,
}

/// The batch's own progress says how far the listing has got, so the job needs no state.
pub(crate) struct ListBatch;

impl Job for ListBatch {
    const KIND: JobKind = JobKind::ListBatch;
    type State = ();
    type Output = ();

    async fn run(&self, db: &Db, lease: Lease, (): ()) -> Result<()> {
        let id = BatchId(lease.job.key);
        while let Some((hook, chunk)) = db.scan(move |tx| read_chunk(tx, id)).await? {
            let stored = db.write(move |tx| {
                let locked = HookTransaction::open(tx, hook)?;
                lease.check(locked.tx)?;
                store_chunk(locked, id, chunk)
            });
            stored.await?;
        }
        Ok(db.store.write(move |tx| lease.finish(tx)).await?)
    }
}

/// Gives `None` once the batch has been listed whole, or has ended.
fn read_chunk(tx: &mut Transaction<'_>, id: BatchId) -> Result<Option<(HookId, Chunk)>> {
    let batch = batches::get(tx, id)?.filter(|batch| batch.progress.state.is_active());
    let Some(batch) = batch else { return Ok(None) };
    let Some(after) = batch.progress.listing_after else {
        return Ok(None);
    };
    let request = batch.request;
    let mode = request.mode;
    let filter = request.filter;
    let as_of = request.as_of.unwrap_or_default();
    let catalog = tx.catalog()?;
    let hook = catalog.hook(batch.hook)?;
    let gate = catalog.gate(tx, hook, as_of)?;
    let name = Some(hook.row.name.as_str());
    let selection = selection(tx, &catalog, hook.row.workspace, name, filter, as_of)?;
    let include = &request.include;
    let asker = Asker::Batch { include, as_of };
    let mut chunk = Chunk::default();
    let mut seen = 0;
    runs::scan(tx, &selection, Some((RunId(after), CHUNK)), |run| {
        seen += 1;
        chunk.last = (seen == CHUNK).then_some(run.run);
        if run.latest.id.created_at() <= as_of && run.latest.check(mode, asker, &gate).is_ok() {
            chunk.members.push((run.event, run.latest.id));
        }
    })?;
    Ok(Some((batch.hook, chunk)))
}

fn store_chunk(mut locked: HookTransaction<'_, '_>, id: BatchId, chunk: Chunk) -> Result<()> {
    if locked.batch(id)?.progress.state.is_active() {
        let added = batches::add_members(locked.tx, locked.lock, id, &chunk.members)?;
        let progress = &mut locked.batch(id)?.progress;
        progress.listed += added;
        progress.listing_after = chunk.last.map(|run| run.0);
        if chunk.last.is_none() {
            let missing = progress.tally.queued.saturating_sub(progress.listed);
            progress.skip(Refusal::Changed, missing);
            locked.tx.wake(locked.hook.id());
        }
    }
    locked.close()
}

pub(crate) async fn keep_clearing_members(store: Store) {
    loop {
        let cleared = store.write(|tx| batches::sweep_members(tx, CHUNK)).await;
        let has_more = cleared.is_ok_and(|count| count > 0);
        tokio::time::sleep(Duration::from_millis(if has_more { 20 } else { 30_000 })).await;
    }
}
