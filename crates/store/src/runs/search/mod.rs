//! Lists and counts that examine only so many runs, whatever the filter and however many are stored.
//!
//! Walking an index is far cheaper than reading its rows. So each first finds an index, and a range of ids, in which
//! few enough entries lie, and then reads only those.

#[cfg(test)]
mod tests;

use std::ops::Range;

use rehook_model::RunId;
use rehook_model::api::Paging;

use super::index::Index;
use super::list::{Listed, listed};
use super::{Conditions, Selection};
use crate::tx::sql;
use crate::value::params;
use crate::{Result, Tx};

/// A search reads at most this many ranges of indexes while it looks for a range of ids of the right size.
const MOST_ENTRANCES: usize = 8_000;
const MOST_GUESSES: usize = 32;

/// Forbids table scans. PostgreSQL would rather read a whole table if it expects to stop early, and may be wrong.
pub(super) fn keep_to_indexes(tx: &mut Tx<'_>) -> Result<()> {
    if tx.0.is_postgres() {
        tx.0.script("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")?;
    }
    Ok(())
}

struct Search<'a, 'tx> {
    tx: &'a mut Tx<'tx>,
    selection: &'a Selection,
    most: u64,
}

impl<'a> Search<'a, '_> {
    /// Adds to `all` the conditions that pick the entries to examine.
    fn narrow(
        &mut self,
        index: Option<Index>,
        ids: &Range<i64>,
        all: &mut Conditions<'a>,
    ) -> Result<()> {
        if let Some(index) = index {
            self.selection.add_entries_of(self.tx, index, all)?;
        }
        all.compare("r.id >=", Some(ids.start));
        all.compare("r.id <", Some(ids.end));
        Ok(())
    }

    /// Counts the index's entries among `ids`, stopping at one more than `most`.
    fn entries(&mut self, index: Index, ids: &Range<i64>) -> Result<u64> {
        let mut all = Conditions::default();
        self.narrow(Some(index), ids, &mut all)?;
        let table = index.table(self.tx);
        let limit = self.most + 1;
        let entries = format!("SELECT 1 FROM {table} WHERE {all} LIMIT {limit}");
        let sql = format!("SELECT COUNT(*) FROM ({entries}) AS entries");
        self.tx.value(&sql, &all.params)
    }

    /// Finds an index that has few enough entries among `ids`, and returns it with their number.
    fn narrow_index(&mut self, ids: &Range<i64>) -> Result<Option<(Index, u64)>> {
        for index in self.selection.indexes() {
            let entries = self.entries(index, ids)?;
            if entries <= self.most {
                return Ok(Some((index, entries)));
            }
        }
        Ok(None)
    }

    /// Returns the newest `limit` runs that match. With no index, it goes through the table.
    fn matching(
        &mut self,
        index: Option<Index>,
        ids: &Range<i64>,
        limit: usize,
    ) -> Result<Vec<RunId>> {
        let mut all = self.selection.conditions(self.tx)?;
        let matches = all.take_sql();
        self.narrow(index, ids, &mut all)?;
        let is_postgres = self.tx.0.is_postgres();
        let table = match index {
            Some(index) => index.table(self.tx),
            None if is_postgres => "runs r".to_owned(),
            None => "runs r NOT INDEXED".to_owned(),
        };
        let order = match index {
            Some(_) if is_postgres => "r.id + 0",
            _ => "r.id",
        };
        // The CASE hides the rest of the filter from both planners, so that they keep to these entries.
        let sql = format!(
            "SELECT r.id FROM {table} WHERE {all} AND CASE WHEN {matches} THEN TRUE ELSE FALSE END
             ORDER BY {order} DESC LIMIT {limit}"
        );
        self.tx.rows(&sql, &all.params)
    }

    /// Returns where the newest `most` runs among `ids` begin, whichever hooks they are of.
    fn start_of_newest(&mut self, ids: &Range<i64>) -> Result<i64> {
        let select = sql!(
            "SELECT id FROM runs WHERE id >= ?1 AND id < ?2 ORDER BY id DESC LIMIT 1 OFFSET ?3"
        );
        let values = params![ids.start, ids.end, self.most];
        let last: Option<i64> = self.tx.row(select, &values)?;
        Ok(last.map_or(ids.start, |id| id + 1))
    }

    /// Picks an index, and returns it with how far down `ids` it can be followed.
    fn reach(&mut self, ids: &Range<i64>) -> Result<(Option<Index>, i64)> {
        if let Some((index, _)) = self.narrow_index(ids)? {
            return Ok((Some(index), ids.start));
        }
        let indexes = self.selection.indexes().into_iter();
        let entrances: usize = indexes.map(|it| self.selection.entrances(it)).sum();
        let mut best = (None, self.start_of_newest(ids)?);
        let mut too_far = ids.start;
        for _ in 0..MOST_GUESSES.min(MOST_ENTRANCES / entrances.max(1)) {
            let further = ids.end.saturating_sub((ids.end - best.1).saturating_mul(4));
            let guess = further.max(too_far.midpoint(best.1));
            match self.narrow_index(&(guess..ids.end))? {
                Some((index, entries)) if entries * 2 > self.most => {
                    return Ok((Some(index), guess));
                }
                Some((index, _)) => best = (Some(index), guess),
                None => too_far = guess,
            }
        }
        Ok(best)
    }
}

/// Works like [`list`](super::list), but reads at most twice `most` runs. Also returns the lowest id that it examined,
/// if lower ones are left.
pub fn search(
    tx: &mut Tx<'_>,
    selection: &Selection,
    page: Paging<RunId>,
    most: u64,
) -> Result<(Vec<Listed>, Option<RunId>)> {
    keep_to_indexes(tx)?;
    let wanted = page.limit + 1;
    let mut left = selection.ids();
    left.end = left.end.min(page.before.map_or(i64::MAX, |id| id.0));
    let mut search = Search {
        tx,
        selection,
        most,
    };
    // Most pages fill from the newest runs, which is the cheapest way by far when there are many hooks.
    let mut found = Vec::new();
    if selection.indexes()[0] != Index::Event {
        let start = search.start_of_newest(&left)?;
        found = search.matching(None, &(start..left.end), wanted)?;
        left.end = start;
    }
    if found.len() < wanted && !left.is_empty() {
        let (index, start) = search.reach(&left)?;
        found.extend(search.matching(index, &(start..left.end), wanted - found.len())?);
        left.end = start;
    }
    let stop = (!left.is_empty()).then_some(RunId(left.end));
    Ok((listed(tx, &found)?, stop))
}
