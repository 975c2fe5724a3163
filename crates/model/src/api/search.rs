//! What the reads of lists and pages give, which examine only so many rows each.

use super::{ErrorGroup, Page};
use crate::Time;

/// Part of a list, newest first, which may be short although more follow.
#[derive(Debug, Clone)]
pub struct Searched<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
    /// How far back the search came, if it stopped before the page was full. The cursor goes on from there.
    pub stopped_at: Option<Time>,
}

impl<T> Searched<T> {
    /// `stop` is the lowest id that was examined, with its time, unless none lower is left.
    pub fn new(page: Page<T>, stop: Option<(impl ToString, Time)>) -> Self {
        let stop = stop.filter(|_| page.next_cursor.is_none());
        let (cursor, stopped_at) = stop.map(|(id, at)| (id.to_string(), at)).unzip();
        Self {
            items: page.items,
            next_cursor: page.next_cursor.or(cursor),
            stopped_at,
        }
    }
}

impl<T> From<Searched<T>> for Page<T> {
    fn from(searched: Searched<T>) -> Self {
        Self {
            items: searched.items,
            next_cursor: searched.next_cursor,
        }
    }
}

/// A count, or the least that it can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RoughCount {
    pub count: u64,
    pub is_exact: bool,
}

impl RoughCount {
    /// A count that was cut short keeps its first digit only, since the others mean nothing.
    pub fn new(found: u64, is_exact: bool) -> Self {
        let unit = match found.checked_ilog10() {
            Some(digits) if !is_exact => 10u64.pow(digits),
            _ => 1,
        };
        Self {
            count: found / unit * unit,
            is_exact,
        }
    }
}

/// One hook's unresolved runs with one cause.
#[derive(Debug, Clone)]
pub struct HookErrors {
    pub hook: String,
    pub group: ErrorGroup,
    pub count: RoughCount,
}
