//! Which of a source's hooks an event goes to.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::parts::Hook;

/// With no more hooks than this, trying each is as quick as remembering.
const FEW_HOOKS: usize = 8;
/// Senders choose the types, so what is kept of them is bounded.
const MOST_TYPES: usize = 2_048;
const LONGEST_TYPE: usize = 128;

pub(super) struct Subscribers {
    hooks: Vec<Arc<Hook>>,
    /// The indexes in `hooks` of those that match each recent type.
    matching: Mutex<HashMap<String, Arc<[u32]>>>,
}

impl Subscribers {
    pub fn new(mut hooks: Vec<Arc<Hook>>) -> Self {
        hooks.sort_by_key(|hook| hook.id());
        let matching = Mutex::default();
        Self { hooks, matching }
    }

    pub fn all(&self) -> &[Arc<Hook>] {
        &self.hooks
    }

    /// Oldest first.
    pub fn of(&self, event_type: &str) -> impl Iterator<Item = &Arc<Hook>> {
        let is_kept = self.hooks.len() > FEW_HOOKS && event_type.len() <= LONGEST_TYPE;
        let indexes = is_kept.then(|| self.indexes(event_type));
        let known = indexes.into_iter().flat_map(move |indexes| {
            (0..indexes.len()).map(move |next| &self.hooks[indexes[next] as usize])
        });
        let to_try = if is_kept { &[] } else { &self.hooks[..] };
        known.chain(to_try.iter().filter(move |hook| (hook.matches)(event_type)))
    }

    fn indexes(&self, event_type: &str) -> Arc<[u32]> {
        let mut matching = self.matching.lock();
        if let Some(indexes) = matching.get(event_type) {
            return indexes.clone();
        }
        if matching.len() >= MOST_TYPES {
            matching.clear();
        }
        let hooks = self.hooks.iter().zip(0..);
        let found = hooks.filter(|(hook, _)| (hook.matches)(event_type));
        let indexes: Arc<[u32]> = found.map(|(_, index)| index).collect();
        matching.insert(event_type.to_owned(), indexes.clone());
        indexes
    }
}
