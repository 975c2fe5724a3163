//! Polls of a simulated API.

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
        let items: Vec<_> = page
            .iter()
            .map(|(id, at)| json!({ "id": id, "at": at }))
            .collect();
        json!({ "data": items, "next": next }).to_string()
    }

    fn source(&self) -> SourceConfig {
        let paging = if self.is_paged { "&page={next}" } else { "" };
        SourceConfig {
            url: Some(format!("http://api/items?since={{cursor}}{paging}").into()),
            items: Some("/data".into()),
            cursor: Some("/at".into()),
            next: self.is_paged.then(|| "/next".into()),
            ..SourceConfig::default()
        }
    }

    /// Polls once, crashing after `dies_after` requests, and returns how many requests it made.
    fn poll(
        &self,
        progress: &mut Progress,
        seen: &mut HashSet<String>,
        dies_after: usize,
    ) -> usize {
        let source = self.source();
        let mut walk = Walk::new(&source, progress.clone(), Time::default());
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
        let is_paged = random.random();
        let page_size = random.random_range(2..6);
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
        let mut progress = Progress::default();
        let mut seen = HashSet::new();
        let mut at = 1;
        for _ in 0..6 {
            for _ in 0..random.random_range(1..15) {
                let may_tie = api.items.iter().filter(|(_, each)| *each == at).count() < most_ties;
                at += u32::from(!may_tie || random.random_bool(0.3));
                api.items.push((api.items.len(), at));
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

/// Polls once, answering with these pages of `(id, cursor value)`, and returns the poll's queries and its warning.
fn poll(
    source: &SourceConfig,
    progress: &mut Progress,
    pages: &[&[(u32, i64)]],
) -> (Vec<String>, Option<String>) {
    let mut walk = Walk::new(source, progress.clone(), Time::default());
    let mut urls = Vec::new();
    for (number, items) in pages.iter().enumerate() {
        let url = walk.next_url().unwrap().unwrap();
        urls.push(url.query().unwrap().to_owned());
        let items: Vec<_> = items
            .iter()
            .map(|(id, at)| json!({ "id": id, "at": at }))
            .collect();
        let reply =
            json!({ "data": items, "next": (number + 1 < pages.len()).then_some(number + 2) });
        let page = Page::read(source, &reply.to_string().into(), None).unwrap();
        walk.advance(&page, !items.is_empty());
    }
    *progress = walk.progress().clone();
    (urls, walk.warning())
}

fn source(is_paged: bool) -> SourceConfig {
    Api {
        items: Vec::new(),
        page_size: 3,
        is_inclusive: false,
        is_paged,
        is_newest_first: false,
    }
    .source()
}

#[test]
fn several_pages_are_read_once_more_in_case_they_shifted() {
    let source = source(true);
    let mut progress = Progress::default();
    poll(&source, &mut progress, &[&[(1, 1), (2, 2)]]);
    poll(
        &source,
        &mut progress,
        &[&[(3, 3), (4, 4)], &[(6, 6), (3, 7)]],
    );
    assert_eq!(poll(&source, &mut progress, &[&[]]).0, ["since=1&page="]);
    assert_eq!(poll(&source, &mut progress, &[&[]]).0, ["since=7&page="]);
}

#[test]
fn a_value_far_ahead_of_the_rest_does_not_take_the_cursor_with_it() {
    let mut progress = Progress::default();
    let (_, warning) = poll(
        &source(true),
        &mut progress,
        &[&[(1, 1_800_000_000_000), (2, 1_800_000_001)]],
    );
    assert_eq!(
        (progress.cursor(), warning.as_deref()),
        (Some("1800000001"), Some(FAR_AHEAD))
    );
}

#[test]
fn newest_first_with_no_paging_gets_a_warning() {
    let (_, warning) = poll(
        &source(false),
        &mut Progress::default(),
        &[&[(3, 3), (2, 2), (1, 1)]],
    );
    assert_eq!(warning.as_deref(), Some(NEWEST_FIRST));
}

#[test]
fn starting_now_happens_once_even_if_the_address_changes() {
    let mut source = source(true);
    let mut progress = Progress::default();
    source.start = Some("now".into());
    poll(&source, &mut progress, &[&[(1, 1)]]);
    source.url = Some("http://api/v2/items?since={cursor}&page={next}".into());
    assert!(Walk::new(&source, progress, Time::default()).emits());
}
