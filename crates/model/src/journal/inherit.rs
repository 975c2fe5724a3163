//! Joins what a chain knew before a full replay to what that replay did.

use std::collections::HashMap;

use super::Key;
use super::entry::{Entry, Position};
use super::fold::Known;

impl Known {
    /// Adds the writes of `older` that have not been done again here, with the answers and draws that they depend on.
    /// They get new positions after `position`, which is advanced past them.
    pub(super) fn inherit(&mut self, mut older: Known, position: &mut Position) {
        for key in self.redone(&older) {
            older.entries.remove(&key);
        }
        older.entries.retain(|key, old| {
            self.entries
                .get(key)
                .is_none_or(|new| old.took_effect() && !new.took_effect())
        });
        if !older.entries.values().any(|entry| entry.took_effect()) {
            return;
        }
        let entries = older.entries.values();
        let positions: Vec<Position> = entries
            .flat_map(|entry| [Some(entry.issued), entry.delivered])
            .flatten()
            .chain(older.draws.iter().map(|(at, _)| *at))
            .collect();
        let first = positions.iter().copied().min().unwrap_or(0);
        let base = *position + 1;
        let moved = |at: Position| at - first + base;
        *position = positions.into_iter().map(moved).max().unwrap_or(base);

        for (key, mut entry) in older.entries {
            entry.issued = moved(entry.issued);
            entry.delivered = entry.delivered.map(moved);
            self.entries.insert(key, entry);
        }
        let mut drawn = HashMap::new();
        for (_, draws) in &self.draws {
            let stream = (draws.scope.clone(), draws.stream);
            *drawn.entry(stream).or_insert(0) += draws.count;
        }
        for (at, mut draws) in older.draws {
            let stream = (draws.scope.clone(), draws.stream);
            let ahead = drawn.entry(stream).or_insert(0);
            let covered = draws.count.min(*ahead);
            *ahead -= covered;
            draws.first += covered;
            draws.count -= covered;
            if draws.count > 0 {
                self.draws.push((moved(at), draws));
            }
        }
    }

    /// Returns the writes of `older` that have been done again here. Their content may differ, so a new
    /// write replaces the old one with its key, or else the earliest with the same scope and target.
    fn redone(&self, older: &Known) -> Vec<Key> {
        let entries = older.entries.iter();
        let mut left: Vec<_> = entries.filter(|(_, entry)| entry.took_effect()).collect();
        left.sort_by_key(|(_, entry)| entry.issued);
        let (same, other): (Vec<_>, Vec<_>) = (self.entries.iter())
            .filter(|(_, entry)| entry.took_effect())
            .partition(|(key, _)| left.iter().any(|(old, _)| old == key));
        let mut redone: Vec<Key> = same.into_iter().map(|(key, _)| *key).collect();
        left.retain(|(key, _)| !redone.contains(key));
        for (_, new) in other {
            let is_replaced =
                |old: &Entry| old.ask.scope == new.ask.scope && old.aim() == new.aim();
            if let Some(index) = left.iter().position(|(_, old)| is_replaced(old)) {
                redone.push(*left.remove(index).0);
            }
        }
        redone
    }
}
