//! Stores journal records while attempts run, for all of them together.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rehook_model::plan::Plan;
use rehook_model::{HookId, WorkspaceId};
use rehook_store::journal::{self, Part};
use rehook_store::{Result, Tx, Work, queue, usage};

use crate::engine::Core;

pub(crate) struct Append {
    pub part: Arc<Part>,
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
    /// So many of the actions may be sent.
    Stored { granted: u64 },
    /// Stored, but nothing more may be sent.
    Cancelled,
    /// Another node has the run.
    Fenced,
}

pub(crate) struct Recorder(pub Arc<Core>);

impl Work for Recorder {
    type Item = Append;
    type Output = Appended;

    /// The hooks' slots bound what can be waiting.
    const ROOM: usize = usize::MAX;

    fn run(&self, tx: &mut Tx<'_>, items: &[Append]) -> Result<Vec<Appended>> {
        let now = self.0.clock.now();
        let held = queue::check_leases(tx, items.iter().map(|item| item.part.lease))?;
        journal::append(
            tx,
            items
                .iter()
                .map(|item| &*item.part)
                .filter(|part| held.contains_key(&part.lease)),
        )?;
        let mut allowances = HashMap::new();
        let mut answer = |item: &Append| {
            Ok(match (held.get(&item.part.lease), item.spend) {
                (None, _) => Appended::Fenced,
                (Some(true), _) => Appended::Cancelled,
                (Some(false), None) => Appended::Stored { granted: u64::MAX },
                (
                    Some(false),
                    Some(Spend {
                        workspace,
                        hook,
                        plan,
                        actions,
                    }),
                ) => {
                    let left = match allowances.entry(workspace) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(slot) => slot
                            .insert(usage::reserve(tx, workspace, &plan, now)?.unwrap_or(u64::MAX)),
                    };
                    let granted = actions.min(*left);
                    *left -= granted;
                    usage::add(tx, workspace, hook, granted, now)?;
                    Appended::Stored { granted }
                }
            })
        };
        items.iter().map(&mut answer).collect()
    }

    fn committed(&self, _: &[Appended]) {}
}
