//! Stores journal records while attempts run, for all of them together.

use std::collections::BTreeMap;
use std::sync::Arc;

use rehook_model::plan::Plan;
use rehook_model::{HookId, WorkspaceId};
use rehook_store::journal::{self, Part};
use rehook_store::{Result, Tx, Work, queue, usage};

use crate::base::Clock;

pub(crate) struct Append {
    pub part: Arc<Part>,
    /// The attempt's actions so far, with those that are about to be sent.
    pub sent: u64,
    /// Under a plan with an action limit: the actions that are about to be sent.
    pub spend: Option<Spend>,
}

#[derive(Clone, Copy)]
pub(crate) struct Spend {
    pub workspace: WorkspaceId,
    pub hook: HookId,
    pub plan: Plan,
    pub actions: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Appended {
    /// The records are stored, and so many of the actions may be sent.
    Stored { granted: u64 },
    /// The records are stored, but nothing more may be sent.
    Cancelled,
    /// Another node has the run.
    Fenced,
}

pub(crate) struct Recorder(pub Clock);

impl Work for Recorder {
    type Item = Append;
    type Output = Appended;

    /// The hooks' slots bound what can be waiting.
    const ROOM: usize = usize::MAX;

    fn run(&self, tx: &mut Tx<'_>, items: &[Append]) -> Result<Vec<Appended>> {
        let now = self.0.now();
        // Workspaces and then runs are locked in the order that a dispatch cycle takes them.
        let spends = items.iter().filter_map(|item| item.spend);
        let plans: BTreeMap<_, _> = spends.map(|it| (it.workspace.0, it)).collect();
        let mut allowances = BTreeMap::new();
        for (id, spend) in plans {
            let left = usage::reserve(tx, spend.workspace, &spend.plan, now)?;
            allowances.insert(id, left.unwrap_or(u64::MAX));
        }
        let mut leases: Vec<_> = items.iter().map(|item| item.part.lease).collect();
        leases.sort_unstable_by_key(|lease| lease.run);
        let held = queue::check_leases(tx, leases)?;
        journal::append(
            tx,
            items
                .iter()
                .map(|item| (&*item.part, item.sent))
                .filter(|(part, _)| held.contains_key(&part.lease)),
        )?;
        let mut answer = |item: &Append| {
            Ok(match (held.get(&item.part.lease), item.spend) {
                (None, _) => Appended::Fenced,
                (Some(true), _) => Appended::Cancelled,
                (Some(false), None) => Appended::Stored { granted: u64::MAX },
                (Some(false), Some(spend)) => {
                    let left = allowances.entry(spend.workspace.0).or_default();
                    let granted = spend.actions.min(*left);
                    *left -= granted;
                    usage::add(tx, spend.workspace, spend.hook, granted, now)?;
                    Appended::Stored { granted }
                }
            })
        };
        items.iter().map(&mut answer).collect()
    }

    fn committed(&self, _: &[Appended]) {}
}
