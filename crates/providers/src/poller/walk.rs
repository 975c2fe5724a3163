//! Which page a poll asks for next.
//!
//! A *pass* asks for the items since some cursor value, and follows the API's own paging to its end.
//! Only then does the cursor move, as the items may come in any order.
//!
//! An API may take "since" to mean "after". Items that share the latest value could then be missed, if a
//! page ended among them or more were made later. So after finding anything new, the poller asks again from
//! the value before the latest, until a later poll finds nothing new there.

use std::collections::HashSet;

use rehook_model::config::SourceConfig;
use rehook_model::digest;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::cursor::Marks;
use super::{CURSOR, NEXT, Page, address, template};

/// A poll ends after this many, and the next goes on from there.
const MOST_REQUESTS: usize = 1_000;
/// A page this full of one cursor value, and as full as any, is likely to have been cut among them.
const SUSPECT_TIES: usize = 10;

/// What is kept between polls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// A digest of the settings that the rest has a meaning under.
    under: String,
    marks: Marks,
    overlaps: bool,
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

    /// Has the pass start over, since the API may no longer know its page.
    pub fn forget_page(&mut self) {
        self.pass = None;
    }

    fn begin_pass(&mut self, overlaps: bool) {
        let since = if overlaps {
            &self.marks.before
        } else {
            &self.marks.latest
        };
        self.pass = Some(Pass {
            since: since.clone(),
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
    /// The pages of this pass.
    visited: HashSet<Url>,
    is_suspect: bool,
}

impl<'a> Walk<'a> {
    pub fn new(source: &'a SourceConfig, mut progress: Progress) -> Self {
        let first = source
            .start
            .as_deref()
            .filter(|start| !is_now(start))
            .unwrap_or_default();
        // Its query may change, to hold a new key for instance, without the cursor being lost.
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
                ..Progress::default()
            };
        }
        if progress.pass.is_none() {
            progress.begin_pass(progress.overlaps);
        }
        Self {
            source,
            progress,
            requests: 0,
            passes: 0,
            visited: HashSet::new(),
            is_suspect: false,
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Whether new items become events, and are not only noted.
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
        let remedy =
            "set next, so that the API's own paging is followed, or raise the page size in url";
        self.is_suspect.then(|| format!("a whole page has one cursor value, so more items may share it and be out of reach; {remedy}"))
    }

    /// `None` when the poll is over.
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

    /// Takes the page that was asked for. `has_new` says whether any of its items had not been seen before.
    pub fn advance(&mut self, page: &Page, has_new: bool) {
        let progress = &mut self.progress;
        let Some(mut pass) = progress.pass.take() else {
            return;
        };
        page.cursors.iter().for_each(|value| pass.marks.see(value));
        pass.found_new |= has_new;
        progress.largest_page = progress.largest_page.max(page.size);
        // Some APIs name a next page for ever, and end with an empty one that names itself.
        if let Some(next) = page
            .next
            .clone()
            .filter(|next| page.size > 0 || pass.next.as_ref() != Some(next))
        {
            progress.pass = Some(Pass {
                next: Some(next),
                ..pass
            });
            return;
        }
        let has_moved = pass.found_new || pass.marks.latest != progress.marks.latest;
        let was_overlap = pass.since != progress.marks.latest;
        progress.marks = pass.marks;
        progress.overlaps = has_moved || (progress.overlaps && self.passes > 0);
        self.passes += 1;
        self.visited.clear();

        // With no paging to follow, a full page may have been cut, and the cursor is the only way on.
        let is_full = page.size > 0 && page.size == progress.largest_page;
        let may_have_more =
            is_full && self.source.next.is_none() && template(self.source).contains(CURSOR);
        self.is_suspect |= may_have_more
            && page.size >= SUSPECT_TIES
            && page.cursors.iter().all(|it| *it == page.cursors[0]);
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
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;

    /// Items are `(id, cursor value)`, oldest first.
    struct Api {
        items: Vec<(usize, u32)>,
        page_size: usize,
        is_inclusive: bool,
        is_paged: bool,
        is_newest_first: bool,
    }

    impl Api {
        fn answer(&self, url: &Url) -> String {
            let number = |name| {
                url.query_pairs()
                    .find(|(key, _)| key == name)
                    .and_then(|(_, value)| value.parse::<u32>().ok())
            };
            let is_since = |at: u32| {
                number("since").is_none_or(|since| at > since || (self.is_inclusive && at == since))
            };
            let mut matching: Vec<_> = self.items.iter().filter(|(_, at)| is_since(*at)).collect();
            if self.is_newest_first {
                matching.reverse();
            }
            let is_left = |id: usize| {
                number("page").is_none_or(|last| {
                    if self.is_newest_first {
                        id < last as usize
                    } else {
                        id > last as usize
                    }
                })
            };
            matching.retain(|(id, _)| is_left(*id));
            let page = &matching[..matching.len().min(self.page_size)];
            let next = page
                .last()
                .filter(|_| matching.len() > page.len())
                .map(|(id, _)| id);
            json!({ "data": page.iter().map(|(id, at)| json!({ "id": id, "at": at })).collect::<Vec<_>>(), "next": next }).to_string()
        }

        fn source(&self) -> SourceConfig {
            SourceConfig {
                url: Some(
                    format!(
                        "http://api/items?since={{cursor}}{}",
                        if self.is_paged { "&page={next}" } else { "" }
                    )
                    .into(),
                ),
                items: Some("/data".into()),
                cursor: Some("/at".into()),
                next: self.is_paged.then(|| "/next".into()),
                ..SourceConfig::default()
            }
        }

        /// Gives how many requests the poll made. It dies after `dies_after`.
        fn poll(
            &self,
            progress: &mut Progress,
            seen: &mut HashSet<String>,
            dies_after: usize,
        ) -> usize {
            let source = self.source();
            let mut walk = Walk::new(&source, progress.clone());
            while walk.requests < dies_after
                && let Some(url) = walk.next_url().unwrap()
            {
                let page = Page::read(&source, &self.answer(&url).into(), None).unwrap();
                let new = page
                    .items
                    .iter()
                    .filter(|item| seen.insert(item.key().to_owned()))
                    .count();
                walk.advance(&page, new > 0);
                *progress = walk.progress().clone();
            }
            walk.requests
        }
    }

    #[test]
    fn every_item_arrives_whatever_the_ties_the_paging_and_the_crashes() {
        for seed in 0..400 {
            let mut random = StdRng::seed_from_u64(seed);
            let (is_paged, page_size) = (random.random(), random.random_range(2..6));
            let mut api = Api {
                items: Vec::new(),
                page_size,
                is_inclusive: random.random(),
                is_paged,
                is_newest_first: is_paged && random.random(),
            };
            // Without paging, nothing can reach past a whole page of ties.
            let most_ties = if is_paged {
                12
            } else {
                page_size - usize::from(api.is_inclusive)
            };
            let (mut progress, mut seen, mut at) = (Progress::default(), HashSet::new(), 1);
            for _ in 0..6 {
                let mut may_tie = true;
                for _ in 0..random.random_range(1..15) {
                    may_tie &= api.items.iter().filter(|(_, each)| *each == at).count() < most_ties;
                    at += u32::from(!may_tie || random.random_bool(0.3));
                    api.items.push((api.items.len(), at));
                    may_tie = true;
                }
                api.poll(&mut progress, &mut seen, random.random_range(1..8));
            }
            api.poll(&mut progress, &mut seen, usize::MAX);
            api.poll(&mut progress, &mut seen, usize::MAX);
            assert_eq!(seen.len(), api.items.len(), "seed {seed}");

            api.poll(&mut progress, &mut seen, usize::MAX);
            let idle_pages = if is_paged {
                most_ties.div_ceil(page_size)
            } else {
                1
            };
            assert!(
                api.poll(&mut progress, &mut seen, usize::MAX) <= idle_pages,
                "seed {seed}"
            );
            assert_eq!(
                progress.cursor(),
                Some(at.to_string().as_str()),
                "seed {seed}"
            );
        }
    }
}
