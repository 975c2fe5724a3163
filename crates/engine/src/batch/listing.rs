//! Lists a batch's members in small chunks, from wherever a crash left off.

use std::time::Duration;

use rehook_model::eligibility::{Asker, Refusal};
use rehook_model::{BatchId, EventId, HookId, RunId};
use rehook_store::{Tx, batches, runs};

use crate::engine::Core;
use crate::ledger::Ledger;
use crate::{Engine, Result};

/// Storing this many holds up a commit by about a millisecond.
const CHUNK: usize = 1_000;

struct Chunk {
    after: i64,
    /// The last run that was looked at, unless there are no more.
    last: Option<RunId>,
    members: Vec<(EventId, RunId)>,
}

pub(crate) async fn list_members(engine: Engine, hook: HookId, batch: BatchId) {
    while !engine.core.stopping.is_cancelled() {
        match list_chunk(&engine, hook, batch).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => {
                tracing::warn!(%batch, %error, "cannot list the batch's runs; trying again");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// Gives whether there may be more.
async fn list_chunk(engine: &Engine, hook: HookId, id: BatchId) -> Result<bool> {
    let Some(chunk) = engine
        .scan(move |core, tx| read_chunk(core, tx, id))
        .await?
    else {
        // The hook may have asked for another batch's listing while this one was ending.
        engine.core.pumps.wake([hook]);
        return Ok(false);
    };
    let stored = engine.write(move |core, tx, wake| {
        let mut ledger = Ledger::open(core, tx, hook)?;
        let course = &ledger.batch(id)?.course;
        // Another node may be listing too.
        if course.listing_after == Some(chunk.after) && course.state.is_active() {
            let added = batches::add_members(ledger.tx, id, &chunk.members)?;
            let course = &mut ledger.batch(id)?.course;
            (course.listed, course.listing_after) =
                (course.listed + added, chunk.last.map(|run| run.0));
            if chunk.last.is_none() {
                course.skip(
                    Refusal::Changed,
                    course.tally.queued.saturating_sub(course.listed),
                );
                wake.push(hook);
            }
        }
        ledger.close()
    });
    stored.await.map(|_| true)
}

fn read_chunk(core: &Core, tx: &mut Tx<'_>, id: BatchId) -> Result<Option<Chunk>> {
    let batch = batches::get(tx, id)?.filter(|batch| batch.course.state.is_active());
    let Some((after, batch)) = batch.and_then(|batch| Some((batch.course.listing_after?, batch)))
    else {
        return Ok(None);
    };
    let (catalog, request) = (core.fresh_catalog(tx)?, batch.request);
    let (hook, as_of) = (catalog.hook(batch.hook)?, request.as_of.unwrap_or_default());
    let gate = catalog.gate(tx, hook, as_of)?;
    let selection = catalog.selection(
        tx,
        hook.row.workspace,
        Some(&hook.row.name),
        request.filter,
        as_of,
    )?;
    let (asker, mut chunk, mut seen) = (
        Asker::Batch {
            include: &request.include,
            as_of,
        },
        Chunk {
            after,
            last: None,
            members: Vec::new(),
        },
        0,
    );
    runs::scan(tx, &selection, Some((RunId(after), CHUNK)), |run| {
        seen += 1;
        chunk.last = (seen == CHUNK).then_some(run.run);
        if run.latest.id.created_at() <= as_of
            && run.latest.check(request.mode, asker, &gate).is_ok()
        {
            chunk.members.push((run.event, run.latest.id));
        }
    })?;
    Ok(Some(chunk))
}
