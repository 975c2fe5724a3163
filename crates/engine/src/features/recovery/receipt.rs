//! Accounts for every event of a window, a chunk at a time, so that a million need no more memory than a few.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use rehook_model::api::{FailingRuns, Outcomes, Receipt, Recovery};
use rehook_model::eligibility::Refusal;
use rehook_model::{EventId, HookId, RunId, RunStatus, SourceId, WorkspaceId};
use rehook_store::recoveries::{self, LatestRun, WindowEvent};
use rehook_store::{Tx, runs};

use super::recovering::{Recovering, window};
use super::sources::unknowns;
use crate::base::{Catalog, Result};

const CHUNK: usize = 5_000;
/// Senders choose types and scripts choose errors, so neither is collected without end.
const MOST_KINDS: usize = 1_000;
const GROUPS_SHOWN: usize = 20;

/// How a chain has fared, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Succeeded,
    Retried,
    Superseded,
    Cancelled,
    UnderWay,
    Failing,
}

impl Fate {
    fn of(run: &LatestRun, is_superseded: bool) -> Self {
        let gave_way = run.error_code.as_deref() == Some(Refusal::Superseded.as_str());
        match run.status {
            RunStatus::Succeeded if run.is_repeat => Self::Retried,
            RunStatus::Succeeded => Self::Succeeded,
            RunStatus::Pending | RunStatus::Running | RunStatus::Waiting => Self::UnderWay,
            _ if is_superseded || gave_way => Self::Superseded,
            RunStatus::Cancelled => Self::Cancelled,
            RunStatus::ScheduledRetry | RunStatus::Failed | RunStatus::Unprocessed => Self::Failing,
        }
    }
}

/// Each event adds to exactly one count, which is why they add up.
fn count_of<'a>(all: &'a mut Outcomes, event: &WindowEvent, worst: Option<Fate>) -> &'a mut u64 {
    match worst {
        None if event.is_late_duplicate => &mut all.late_duplicates,
        None => &mut all.no_hook,
        Some(Fate::Failing) => &mut all.still_failing,
        Some(Fate::UnderWay) => &mut all.under_way,
        Some(Fate::Cancelled) => &mut all.cancelled,
        Some(Fate::Superseded) => &mut all.superseded,
        Some(_) if event.was_quarantined => &mut all.released,
        Some(_) if event.was_recovered => &mut all.recovered,
        Some(Fate::Retried) => &mut all.retried,
        Some(Fate::Succeeded) => &mut all.succeeded,
    }
}

struct Count {
    recovery: Recovery,
    workspace: WorkspaceId,
    after: Option<EventId>,
    is_done: bool,
    receipt: Receipt,
    /// For each hook and error group, how many runs it has, and one of them.
    groups: HashMap<(HookId, String), (u64, RunId)>,
    types: BTreeSet<(SourceId, String)>,
}

impl Count {
    fn add_chunk(&mut self, tx: &mut Tx<'_>, catalog: &Catalog) -> Result<()> {
        let recovery = &self.recovery;
        let workspace = self.workspace;
        let only = recovery.hook.as_ref();
        let only = only.map(|name| catalog.any_hook_named(workspace, name));
        let only = only.transpose()?;
        let window = window(recovery, workspace);
        let events = recoveries::events(tx, recovery.id, window, self.after, CHUNK)?;
        self.after = events.last().map(|event| event.id);
        self.is_done = events.is_empty();

        let mut latest = recoveries::latest_runs(tx, &events)?;
        latest.retain(|run| only.is_none_or(|hook| hook.id() == run.hook));
        let may_be_stale = |run: &&LatestRun| run.whole_state && run.error_group.is_some();
        let candidates = latest.iter().filter(may_be_stale).map(|run| run.id);
        let superseded = runs::are_superseded(tx, candidates)?;
        let mut worst = HashMap::<EventId, Fate>::with_capacity(events.len());
        for run in latest {
            let fate = Fate::of(&run, superseded.contains(&run.id));
            let known = worst.entry(run.event).or_insert(fate);
            *known = fate.max(*known);
            if let Some(group) = run.error_group.filter(|_| fate == Fate::Failing) {
                let key = (run.hook, group);
                if self.groups.len() < MOST_KINDS || self.groups.contains_key(&key) {
                    self.groups.entry(key).or_insert((0, run.id)).0 += 1;
                }
            }
        }

        let its_source = only.and_then(|hook| Some(catalog.source_of(hook)?.row.id));
        for event in events {
            let worst = worst.get(&event.id).copied();
            let could_match =
                only.is_none() || (its_source.is_some() && event.source == its_source);
            if worst.is_none() && !could_match {
                continue;
            }
            self.receipt.total += 1;
            *count_of(&mut self.receipt.events, &event, worst) += 1;
            if worst.is_some() && self.types.len() < MOST_KINDS {
                self.types.extend(event.source.zip(Some(event.event_type)));
            }
        }
        Ok(())
    }

    fn name_groups(&mut self, tx: &mut Tx<'_>) -> Result<()> {
        let mut groups: Vec<_> = self.groups.drain().collect();
        groups.sort_unstable_by_key(|(_, (count, run))| (Reverse(*count), *run));
        for ((_, id), (count, run_id)) in groups.into_iter().take(GROUPS_SHOWN) {
            let Some(run) = runs::get(tx, self.workspace, run_id)?.map(|it| it.run) else {
                continue;
            };
            // A run that has been taken up again since it was counted no longer tells its error.
            let (code, message) = run.error.map(|it| (it.code, it.message)).unzip();
            self.receipt.error_groups.push(FailingRuns {
                hook: run.hook,
                status: run.status,
                id,
                code: code.unwrap_or_default(),
                message: message.unwrap_or_default(),
                count,
                run_id,
            });
        }
        Ok(())
    }
}

pub(super) async fn receipt(job: &mut Recovering) -> Result<Receipt> {
    let mut count = Count {
        recovery: job.state.recovery.clone(),
        workspace: job.db.workspace(),
        after: None,
        is_done: false,
        receipt: Receipt::default(),
        groups: HashMap::new(),
        types: BTreeSet::new(),
    };
    while !count.is_done {
        let next = job.db.db.scan(move |tx| {
            let catalog = tx.catalog()?;
            count.add_chunk(tx, &catalog)?;
            if count.is_done {
                count.name_groups(tx)?;
            }
            Ok(count)
        });
        count = next.await?;
    }
    count.receipt.unknown = unknowns(job, count.types).await?;
    Ok(count.receipt)
}
