//! Which hooks' runs to read at each look, so that many hooks with long logs cost a resting server little.
//!
//! A hook is read at once when it has changed, or has another newest unresolved run. The others are read in rotation, and
//! keep their signs meanwhile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::{HookId, RunId, Time};
use rehook_store::{Tx, symptoms};

use super::hooks;
use super::sign::Sign;
use crate::base::{Catalog, Hook, Result};

const FEWEST_IN_A_LOOK: usize = 50;
const MOST_LOOKS_IN_A_ROUND: usize = 20;

struct Seen {
    hook: Arc<Hook>,
    replay_window: Duration,
    newest_unresolved: Option<RunId>,
    /// The look at which it was read; 0 if it must be read now.
    look: u64,
    signs: Vec<Sign>,
}

#[derive(Default)]
pub(super) struct Rounds {
    looks: u64,
    seen: HashMap<HookId, Seen>,
}

impl Rounds {
    pub fn signs(&mut self, tx: &mut Tx<'_>, catalog: &Catalog, now: Time) -> Result<Vec<Sign>> {
        self.note_changes(tx, catalog)?;
        self.looks += 1;
        let mut all: Vec<&mut Seen> = self.seen.values_mut().collect();
        all.sort_unstable_by_key(|seen| seen.look);
        let changed = all.partition_point(|seen| seen.look == 0);
        let in_rotation = FEWEST_IN_A_LOOK.max(all.len().div_ceil(MOST_LOOKS_IN_A_ROUND));
        all.truncate(changed + in_rotation);

        let due: Vec<_> = all.iter().map(|it| (&*it.hook, it.replay_window)).collect();
        let found = hooks::signs(tx, &due, now)?;
        for (seen, signs) in all.into_iter().zip(found) {
            seen.look = self.looks;
            seen.signs = signs;
        }
        let signs = self.seen.values().flat_map(|seen| &seen.signs);
        Ok(signs.cloned().collect())
    }

    fn note_changes(&mut self, tx: &mut Tx<'_>, catalog: &Catalog) -> Result<()> {
        let newest = symptoms::newest_unresolved(tx, &catalog.hook_ids())?;
        let mut before = std::mem::take(&mut self.seen);
        for workspace in catalog.workspaces() {
            let replay_window = workspace.plan.replay_window.0;
            for hook in catalog.hooks_of(workspace).filter(|it| !it.row.deleted) {
                let newest_unresolved = newest.get(&hook.id()).copied();
                let unchanged = before.remove(&hook.id()).filter(|seen| {
                    Arc::ptr_eq(&seen.hook, hook)
                        && seen.replay_window == replay_window
                        && seen.newest_unresolved == newest_unresolved
                });
                let seen = unchanged.unwrap_or_else(|| Seen {
                    hook: hook.clone(),
                    replay_window,
                    newest_unresolved,
                    look: 0,
                    signs: Vec::new(),
                });
                self.seen.insert(hook.id(), seen);
            }
        }
        Ok(())
    }
}
