//! Reading the ids and times of a window, page by page.

use std::collections::HashMap;

use rehook_model::journal::Failure;
use rehook_model::{Time, digest};
use serde_json::{Value, json};

use super::search::Search;
use super::session::{LARGEST_PAGE, Page, Session};
use super::topic::{Occurrence, Topic};
use crate::scan::Window;
use crate::shopify::share::Query;

/// Shopify pages through 25,000 objects at most.
const MOST_PAGED: usize = 24_000;
const LOCATIONS: &str = "query($first: Int!, $after: String) {
  locations(first: $first, after: $after, includeLegacy: true, includeInactive: true) {
    nodes { id } pageInfo { hasNextPage endCursor }
  }
}";

pub(super) struct Listing {
    window: Window,
    filter: Option<String>,
    now: Time,
    /// The searches that remain. The last one is being read.
    searches: Vec<Search>,
    after: Option<String>,
    paged: usize,
    /// The occurrences that a later search may list again, each with the time that it is listed under.
    seen: HashMap<u128, Time>,
}

impl Listing {
    pub fn new(topic: Topic, window: Window, filter: Option<String>, now: Time) -> Self {
        let search = Search {
            topic,
            from: window.from,
            to: Some(window.to).filter(|_| !topic.outlasts_updates()),
            first_id: None,
            location: None,
        };
        Self {
            window,
            filter,
            now,
            searches: vec![search],
            after: None,
            paged: 0,
            seen: HashMap::new(),
        }
    }

    /// Turns the search into one for each of the shop's locations.
    pub async fn at_each_location(&mut self, session: &Session) -> Result<(), Failure> {
        let locations = session
            .all_pages(LOCATIONS, json!({}), "/locations", None)
            .await?;
        if let Some(search) = self.searches.pop() {
            let at = |it: &Value| Search {
                location: it["id"].as_str().map(str::to_owned),
                ..search.clone()
            };
            self.searches = locations.iter().map(at).collect();
        }
        Ok(())
    }

    pub async fn next_page(
        &mut self,
        session: &Session,
    ) -> Result<Option<Vec<Occurrence>>, Failure> {
        let Some(search) = self.searches.last().cloned() else {
            return Ok(None);
        };
        let filter = self.filter.as_deref();
        let after = self.after.as_deref();
        let query = Query {
            document: &search.document(),
            most: LARGEST_PAGE,
            guess: 4.0,
            variables: &|first| search.variables(filter, first, after),
        };
        let read = |data: Value, _| {
            let page = Page::read_after(&data.get("location").unwrap_or(&data)["page"], after)?;
            let look = |node| Some((search.time_of(node)?, search.topic.occurrences(node)?));
            let occurrences = page.nodes.iter().map(look).collect::<Option<Vec<_>>>()?;
            Some((page, occurrences))
        };
        let (page, occurrences) = session.ask(query, read).await?;

        let mut found = Vec::new();
        for (listed_at, all) in occurrences {
            for occurrence in all {
                let key = digest(&[occurrence.gid.as_bytes(), &occurrence.at.ms().to_be_bytes()]);
                if !(self.window.from..self.window.to).contains(&occurrence.at)
                    || self.seen.contains_key(&key)
                {
                    continue;
                }
                // A search by id lists nothing twice.
                if search.first_id.is_none() {
                    self.seen.insert(key, listed_at);
                }
                found.push(occurrence);
            }
        }
        self.advance(&search, page)?;
        Ok(Some(found))
    }

    fn advance(&mut self, search: &Search, page: Page) -> Result<(), Failure> {
        let paged = self.paged + page.nodes.len().max(1);
        let remainder = match page.next {
            Some(_) if paged < MOST_PAGED => {
                self.after = page.next;
                self.paged = paged;
                return Ok(());
            }
            Some(_) => search.remainder(&page.nodes, self.now).ok_or_else(|| {
                let message = format!(
                    "more records changed at {} than Shopify will list; reconcile the times before and after it",
                    search.from
                );
                Failure::refused("too_many_records", message)
            })?,
            None => Vec::new(),
        };
        self.searches.pop();
        self.searches.extend(remainder);
        self.after = None;
        self.paged = 0;
        let searches = self.searches.iter();
        let here = searches.filter(|it| it.location == search.location);
        let earliest = here.map(|it| it.from).min();
        self.seen
            .retain(|_, listed_at| earliest.is_some_and(|from| listed_at.ms() + 1_000 > from.ms()));
        Ok(())
    }
}
