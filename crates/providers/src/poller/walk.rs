//! Which page a poll asks for next.
//!
//! A *pass* asks for the items since some cursor value, and follows the API's own paging to its end.
//! Only then does the cursor move, as the items may come in any order.
//!
//! An API may take "since" to mean "after". Items that share the latest value could then be missed, if a
//! page ended among them or more were made later. So after finding anything new, the poller asks again from
//! the value before the latest, until a later poll finds nothing new there. After several pages it asks
//! for all of them again, since numbered pages shift when an item changes while they are being read.

use std::collections::HashSet;

use rehook_model::config::SourceConfig;
use rehook_model::{Time, digest};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::cursor::{Marks, descends, is_far_ahead};
use super::{CURSOR, NEXT, Page, address, template};

/// A poll ends after this many requests, and the next poll continues from there.
const MOST_REQUESTS: usize = 1_000;
/// A page with at least this many items, and as many as any page so far, may have been cut off by the API's limit.
const SUSPECT_SIZE: usize = 10;

const ALL_TIED: &str = "a whole page has one cursor value, so more items may share it and be out of reach; \
                        set next, so that the API's own paging is followed, or raise the page size in url";
const NEWEST_FIRST: &str = "the API lists newest first and no next page was found, so items past the first page are missed; \
                            check next, or ask for oldest first in url";
const FAR_AHEAD: &str = "an item's cursor value is far ahead of the rest, so the cursor does not move to it; check that item";

/// What is kept between polls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// A digest of the settings that the other fields are valid for.
    under: String,
    marks: Marks,
    /// Where the next poll begins, if that is before the latest value.
    overlap: Option<String>,
    /// The API has been seen to name a next page.
    has_paged: bool,
    /// A poll has been read to its end.
    is_primed: bool,
    largest_page: usize,
    pass: Option<Pass>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Pass {
    since: String,
    next: Option<String>,
    marks: Marks,
    found_new: bool,
}

impl Progress {
    pub fn cursor(&self) -> Option<&str> {
        Some(self.marks.latest.as_str()).filter(|cursor| !cursor.is_empty())
    }

    /// Restarts the current pass, because the API may no longer know its next page.
    pub fn forget_page(&mut self) {
        self.pass = None;
    }

    fn begin_pass(&mut self, overlaps: bool) {
        let overlap = self.overlap.as_ref().filter(|_| overlaps);
        self.pass = Some(Pass {
            since: overlap.unwrap_or(&self.marks.latest).clone(),
            next: None,
            marks: self.marks.clone(),
            found_new: false,
        });
    }
}

/// One poll.
pub struct Walk<'a> {
    source: &'a SourceConfig,
    progress: Progress,
    requests: usize,
    passes: usize,
    /// The pages that this pass has requested.
    visited: HashSet<Url>,
    now: Time,
    warning: Option<&'static str>,
}

impl<'a> Walk<'a> {
    pub fn new(source: &'a SourceConfig, mut progress: Progress, now: Time) -> Self {
        let start = source.start.as_deref();
        let first = start.filter(|start| !is_now(start)).unwrap_or_default();
        // The URL's query is left out, so that it can change (to hold a new key, say) without the cursor being lost.
        let endpoint = address(source, "", "")
            .map(|url| url[Position::BeforeHost..Position::AfterPath].to_owned());
        let parts = [
            &endpoint.unwrap_or_default(),
            source.cursor.as_deref().unwrap_or_default(),
            first,
        ];
        let under = format!("{:x}", digest(&parts.map(str::as_bytes)));
        if progress.under != under {
            let marks = Marks {
                latest: first.to_owned(),
                before: first.to_owned(),
            };
            progress = Progress {
                under,
                marks,
                is_primed: progress.is_primed,
                ..Progress::default()
            };
        }
        if progress.pass.is_none() {
            progress.begin_pass(true);
        }
        Self {
            source,
            progress,
            requests: 0,
            passes: 0,
            visited: HashSet::new(),
            now,
            warning: None,
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Whether new items become events. If not, they are only marked as seen.
    pub fn emits(&self) -> bool {
        self.progress.is_primed || !self.source.start.as_deref().is_some_and(is_now)
    }

    pub fn is_over(&self) -> bool {
        self.progress.pass.is_none() || self.is_cut_short()
    }

    pub fn is_cut_short(&self) -> bool {
        self.progress.pass.is_some() && self.requests >= MOST_REQUESTS
    }

    pub fn warning(&self) -> Option<String> {
        self.warning.map(str::to_owned)
    }

    /// Whether the request has an empty `{cursor}`, which some APIs refuse.
    pub fn has_empty_cursor(&self) -> bool {
        let pass = self.progress.pass.as_ref();
        let is_empty = pass.is_some_and(|pass| pass.since.is_empty());
        is_empty && template(self.source).contains(CURSOR)
    }

    /// Returns the next URL to fetch, or `None` when the poll is over.
    pub fn next_url(&mut self) -> Result<Option<Url>, String> {
        let Some(pass) = self.progress.pass.as_ref().filter(|_| !self.is_over()) else {
            return Ok(None);
        };
        let first = address(self.source, &pass.since, "").map_err(|error| error.message)?;
        let url = match &pass.next {
            None => first.clone(),
            Some(token) if template(self.source).contains(NEXT) => {
                address(self.source, &pass.since, token).map_err(|error| error.message)?
            }
            Some(link) => first
                .join(link)
                .ok()
                .filter(|_| link.contains(['/', '?']))
                .ok_or("the next page is given as a token; put {next} in url, where it belongs")?,
        };
        if url.origin() != first.origin() {
            return Err(
                "the next page is on another host, which the poller's headers are not sent to"
                    .to_owned(),
            );
        }
        if !self.visited.insert(url.clone()) {
            return Err(
                "paging does not advance: the next page is one that has been read; check next"
                    .to_owned(),
            );
        }
        self.requests += 1;
        Ok(Some(url))
    }

    /// Moves past the page that was fetched. `has_new` says whether any of its items had not been seen before.
    pub fn advance(&mut self, page: &Page, has_new: bool) {
        let progress = &mut self.progress;
        let Some(mut pass) = progress.pass.take() else {
            return;
        };
        for value in &page.cursors {
            let others = [&pass.marks.latest].into_iter().chain(page.cursors.last());
            if is_far_ahead(value, others, self.now) {
                self.warning = Some(FAR_AHEAD);
            } else {
                pass.marks.see(value);
            }
        }
        progress.has_paged |= page.next.is_some();
        pass.found_new |= has_new;
        progress.largest_page = progress.largest_page.max(page.size);
        // Some APIs always name a next page, and end with an empty page that names itself.
        if page.next.is_some() && (page.size > 0 || pass.next != page.next) {
            pass.next = page.next.clone();
            progress.pass = Some(pass);
            return;
        }
        let has_moved = pass.found_new || pass.marks.latest != progress.marks.latest;
        let was_overlap = pass.since != progress.marks.latest;
        if has_moved {
            let reread = if pass.next.is_some() {
                &progress.marks
            } else {
                &pass.marks
            };
            progress.overlap = Some(reread.before.clone());
        } else if self.passes == 0 {
            progress.overlap = None;
        }
        progress.marks = pass.marks;
        self.passes += 1;
        self.visited.clear();

        // With no paging to follow, a full page may have been cut off, and only the cursor can reach the rest.
        let is_full = page.size > 0 && page.size == progress.largest_page;
        let may_be_cut = is_full && !progress.has_paged && template(self.source).contains(CURSOR);
        let may_have_more = may_be_cut && self.source.next.is_none();
        let is_suspect = may_be_cut && page.size >= SUSPECT_SIZE;
        if is_suspect && page.cursors.iter().all(|it| *it == page.cursors[0]) {
            self.warning = Some(ALL_TIED);
        } else if (may_have_more || is_suspect) && descends(&page.cursors) {
            self.warning = Some(NEWEST_FIRST);
        }
        if may_have_more && (has_moved || was_overlap) {
            progress.begin_pass(has_moved);
        } else {
            progress.is_primed = true;
        }
    }
}

fn is_now(start: &str) -> bool {
    start.trim().eq_ignore_ascii_case("now")
}

#[cfg(test)]
mod tests;
