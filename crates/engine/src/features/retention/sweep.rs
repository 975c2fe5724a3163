//! Follows `events` by id, a retention period behind the present, and again when their rows are due.
//!
//! An event that has to stay is noted with when to come back to it, so neither walk ever turns back.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rehook_model::{EventId, Time, WorkspaceId};
use rehook_store::retention::sweep::{self, Candidate, Marks};

use super::pace::Pace;
use super::step::{self, RECORDS_KEPT};
use crate::base::expiry_clock::ExpiryClock;
use crate::base::{Db, Result, Transaction};

const CHUNK: usize = 2_000;
/// How many bytes of bodies one step removes. Removing a payload wipes each of its pages.
const MOST_BYTES: u64 = 4 << 20;
/// An event is stored within this time of getting its id, unless its body has to be fetched.
const SETTLING: Duration = Duration::from_secs(60);
/// Holds the marks for workspaces that are made later, which can have no event before them.
const NEWCOMERS: WorkspaceId = WorkspaceId(0);

type AllMarks = HashMap<WorkspaceId, Marks>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Walk {
    Payloads,
    Records,
}

impl Walk {
    fn mark(self, marks: &mut Marks) -> &mut EventId {
        match self {
            Self::Payloads => &mut marks.payloads,
            Self::Records => &mut marks.records,
        }
    }

    fn has_work(self, candidate: &Candidate) -> bool {
        !candidate.is_kept && (self == Self::Records || !candidate.is_expired)
    }
}

/// The next stretch of every walk.
struct Round {
    due: Vec<Candidate>,
    reached: AllMarks,
    /// What to store once `due` is done.
    to_save: Vec<(WorkspaceId, Marks)>,
    has_more: bool,
}

/// `reached` may be ahead of the stored marks, which stay short of any event that may yet be stored.
fn next_round(tx: &mut Transaction<'_>, mut reached: AllMarks, now: Time) -> Result<Round> {
    let catalog = tx.catalog()?;
    let stored = sweep::marks(tx)?;
    let all_at = |id| Marks {
        payloads: id,
        records: id,
    };
    let first = stored.get(&NEWCOMERS).copied();
    // Workspaces with the same period share a walk.
    let mut walks = BTreeMap::<_, HashMap<_, _>>::new();
    let mut cutoffs = Vec::new();
    for workspace in catalog.workspaces() {
        let id = workspace.id;
        let retention = workspace.plan.retention.0;
        let start = stored.get(&id).copied().or(first);
        let start = start.unwrap_or(all_at(EventId(0)));
        let marks = reached.entry(id).or_insert(start);
        let records_kept = retention.max(RECORDS_KEPT);
        for (walk, age) in [(Walk::Payloads, retention), (Walk::Records, records_kept)] {
            let starts = walks.entry((walk, age)).or_default();
            starts.insert(id, *walk.mark(marks));
        }
        cutoffs.push((id, now - retention));
    }
    let mut due = sweep::kept_before(tx, cutoffs, CHUNK)?;
    let mut has_more = !due.is_empty();
    for ((walk, age), starts) in walks {
        let after = starts.values().copied().min().unwrap_or(EventId(0));
        let found = sweep::between(tx, after, EventId::first_at(now - age), CHUNK)?;
        let Some(last) = found.last().map(|it| it.event) else {
            continue;
        };
        has_more |= found.len() == CHUNK;
        let is_ours = |it: &Candidate| starts.get(&it.workspace).is_some_and(|at| it.event > *at);
        let is_due = |it: &Candidate| is_ours(it) && walk.has_work(it);
        due.extend(found.into_iter().filter(is_due));
        for (id, start) in starts {
            let marks = reached.entry(id);
            marks.and_modify(|marks| *walk.mark(marks) = last.max(start));
        }
    }
    // Callers come before what they called.
    due.sort_unstable_by_key(|it| it.event);
    due.dedup_by_key(|it| it.event);
    let promised = sweep::oldest_promised(tx)?.map(|id| EventId(id.0 - 1));
    let settled = EventId::first_at(now - SETTLING);
    let safe = promised.map_or(settled, |promised| promised.min(settled));
    let clipped = reached.iter().map(|(id, marks)| {
        let payloads = marks.payloads.min(safe);
        let records = marks.records.min(safe);
        (*id, Marks { payloads, records })
    });
    let mut to_save: Vec<_> = clipped.collect();
    to_save.retain(|(id, it)| stored.get(id) != Some(it));
    if !to_save.is_empty() {
        to_save.push((NEWCOMERS, all_at(settled)));
    }
    to_save.sort_unstable_by_key(|(id, _)| *id);
    Ok(Round {
        due,
        reached,
        to_save,
        has_more,
    })
}

/// Goes on until nothing is due. With nothing to do, it writes nothing.
pub(super) async fn catch_up(db: &Db, expiry: &ExpiryClock, pace: &mut Pace) -> Result<()> {
    let mut reached = AllMarks::new();
    loop {
        let now = expiry.now();
        let round = db.read(move |tx| next_round(tx, reached, now));
        let round = round.await?;
        let mut due = round.due.as_slice();
        while !due.is_empty() {
            let mut bytes = 0;
            let fitting = due.iter().take(pace.items).take_while(|it| {
                bytes += it.size;
                bytes <= MOST_BYTES
            });
            let (first, later) = due.split_at(fitting.count().max(1));
            let events: Vec<EventId> = first.iter().map(|it| it.event).collect();
            pace.step(db, first.len(), move |tx| step::expire(tx, &events, now))
                .await?;
            due = later;
        }
        if !round.to_save.is_empty() {
            let saved = db.write(move |tx| Ok(sweep::save_marks(tx, &round.to_save)?));
            saved.await?;
        }
        if !round.has_more {
            return Ok(());
        }
        reached = round.reached;
    }
}
