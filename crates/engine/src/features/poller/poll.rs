//! One poll. Items are stored in the transaction that moves the poller past them, or before it, and
//! their deduplication keys make reading one again harmless. So a crash at any point loses and repeats nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rehook_egress::{Client, Request, destination, judge};
use rehook_model::Origin;
use rehook_model::api::{Poll, header_map};
use rehook_model::event::Facts;
use rehook_model::journal::{Failure, FailureKind};
use rehook_providers::poller::{self, Item, Page, Walk};
use rehook_store::events::{self, DedupKey, DedupScope};
use rehook_store::jobs::Lease;
use tokio::time::Instant;
use url::Url;

use super::state::PollerState;
use crate::base::ingest::event::{LARGEST_BODY, event_of, json_delivery};
use crate::base::ingest::intake::store_events;
use crate::base::{Db, Error, Result, Source, sized};

const TIMEOUT: Duration = Duration::from_secs(30);
const ITEMS_PER_COMMIT: usize = 500;
const FIRST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3_600);

struct Polling<'a> {
    db: &'a Db,
    guarded: &'a Client,
    source: &'a Arc<Source>,
    lease: Lease,
    state: PollerState,
    report: Poll,
    /// New items that are not stored yet, and their keys.
    gathered: Vec<Item>,
    keys: HashSet<String>,
    gathered_bytes: usize,
}

/// Why a poll stopped short.
enum Halt {
    Failed(Failure),

    Store(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Store(error.into())
    }
}

fn unreadable(cause: String) -> Halt {
    Halt::Failed(Failure::refused("poll_failed", cause))
}

pub(super) async fn poll(
    db: &Db,
    guarded: &Client,
    source: &Arc<Source>,
    lease: Lease,
    state: PollerState,
) -> Result<Poll> {
    let report = Poll {
        at: db.now(),
        ..Poll::default()
    };
    let mut walk = Walk::new(&source.config, state.progress.clone(), report.at);
    let mut polling = Polling {
        db,
        guarded,
        source,
        lease,
        state,
        report,
        gathered: Vec::new(),
        keys: HashSet::new(),
        gathered_bytes: 0,
    };
    let failure = match polling.read_all(&mut walk).await {
        Ok(()) => None,
        Err(Halt::Failed(failure)) => Some(failure),

        Err(Halt::Store(error)) => return Err(error),
    };
    polling.report.warning = walk.warning();
    polling.finish(failure, walk.is_cut_short()).await
}

impl Polling<'_> {
    async fn read_all(&mut self, walk: &mut Walk<'_>) -> Result<(), Halt> {
        while let Some(url) = walk.next_url().map_err(unreadable)? {
            let emits = walk.emits();
            let mut page = self.fetch(url, walk.has_empty_cursor()).await?;
            let new_items = self.only_new(std::mem::take(&mut page.items)).await?;
            walk.advance(&page, !new_items.is_empty());
            for item in new_items {
                let is_full = match self.source.config.bulk {
                    true => self.gathered_bytes + item.body.len() + 2 > LARGEST_BODY,
                    false => self.gathered.len() >= ITEMS_PER_COMMIT,
                };
                if is_full {
                    self.commit(emits).await?;
                }
                self.gathered_bytes += item.body.len() + 1;
                self.gathered.push(item);
            }
            if !(self.source.config.bulk && emits) || walk.is_over() {
                self.state.progress = walk.progress().clone();
                self.commit(emits).await?;
            }
        }
        Ok(())
    }

    async fn fetch(&mut self, url: Url, has_empty_cursor: bool) -> Result<Page, Halt> {
        let source = self.source.clone();
        let mut request = Request::get(url.clone(), Instant::now() + TIMEOUT, LARGEST_BODY);
        // Any of its headers may be a credential, which a redirect could take to another host.
        request.follow_redirects = source.config.headers.is_empty();
        request.headers = poller::headers(&source.config);
        self.report.requests += 1;
        let catalog = self.db.catalog();
        let client = catalog.client_for_settings(source.row.workspace, self.guarded);
        let result = client.send(request).await;
        // Some APIs have their key in the path.
        let shown = url.join("/").unwrap_or(url);
        let status = result.as_ref().map_or(0, |reply| reply.status);
        if let Some(mut failure) = judge("GET", &shown, false, &result, self.db.now()) {
            failure.message += match status {
                300..400 => {
                    "; a poller with headers follows no redirect, so put the final address in url"
                }
                400 | 422 if has_empty_cursor => {
                    "; the cursor was empty, so set start to a first value that the API takes"
                }
                _ => "",
            };
            return Err(Halt::Failed(failure));
        }
        let Some(reply) = result.ok().filter(|_| status != 204) else {
            return Ok(Page::default());
        };
        let read = move || {
            let headers = header_map(&reply.headers);
            let link = headers.get("link").map(String::as_str);
            Ok(Page::read(&source.config, &reply.body, link))
        };
        let about = |cause| unreadable(format!("the reply of {} {cause}", destination(&shown)));
        sized(LARGEST_BODY, read).await?.map_err(about)
    }

    async fn only_new(&mut self, mut items: Vec<Item>) -> Result<Vec<Item>> {
        let source = self.source.row.id;
        let unknown = self.db.read(move |tx| {
            let known = events::known_ids(tx, source, items.iter().map(Item::key))?;
            items.retain(|item| !known.contains(item.key()));
            Ok(items)
        });
        let mut items = unknown.await?;
        items.retain(|item| self.keys.insert(item.key().to_owned()));
        Ok(items)
    }

    /// Stores the gathered items, with the poller's state. Unless it `emits`, they are only noted as seen.
    async fn commit(&mut self, emits: bool) -> Result<(), Halt> {
        let items = std::mem::take(&mut self.gathered);
        let bytes = std::mem::take(&mut self.gathered_bytes);
        let source = self.source.clone();
        if !self.source.config.bulk {
            self.keys.clear();
        }
        self.report.new_items += items.len() as u64;
        let prepared = sized(bytes, move || {
            // An event's own deduplication key covers its item; the others need one each.
            let has_own_event = emits && !source.config.bulk;
            let event =
                |facts, body| event_of(&source, Origin::Poller, facts, &json_delivery(body));
            if has_own_event {
                let events = items.into_iter().map(|item| event(item.facts, item.body));
                return Ok((Vec::new(), events.collect::<Result<_>>()?));
            }
            let keys: Vec<String> = items.iter().map(|item| item.key().to_owned()).collect();
            if !emits || items.is_empty() {
                return Ok((keys, Vec::new()));
            }
            let facts = Facts {
                event_type: poller::bulk_type(&source.config),
                ..Facts::default()
            };
            Ok((keys, vec![event(facts, array_of(&items))?]))
        });
        let (keys, new_events) = prepared.await?;
        let scope = DedupScope::Source(self.source.row.id);
        let lease = self.lease;
        let state = self.state.clone();
        let stored = self.db.write(move |tx| {
            lease.save(tx, &state)?;
            let stored = store_events(tx, &new_events)?;
            let event = stored.first().map_or_else(|| tx.new_id(), |it| it.id);
            let keys = keys.iter().map(|delivery_id| DedupKey {
                delivery_id,
                scope,
                event,
            });
            events::claim_dedup_keys(tx, keys.collect())?;
            Ok(stored.iter().filter(|it| !it.duplicate).count() as u64)
        });
        self.report.events += stored.await?;
        Ok(())
    }

    /// Releases the job until the next poll is due.
    async fn finish(mut self, failure: Option<Failure>, is_cut_short: bool) -> Result<Poll> {
        let lease = self.lease;
        let mut state = self.state;
        let every = poller::every(&self.source.config);
        let name = &self.source.row.name;
        let now = self.db.now();
        state.due_at = match &failure {
            None if is_cut_short => now + every.min(Duration::from_secs(1)),
            None => now + every,
            Some(failure) => {
                let backoff = every.min(FIRST_BACKOFF) * (2 << state.failures.min(20));
                let backoff = backoff.min(LONGEST_BACKOFF.max(every));
                let retry_after = Duration::from_millis(failure.retry_after_ms.unwrap_or(0));
                now + backoff.max(retry_after.min(LONGEST_RETRY_AFTER))
            }
        };
        state.failures = failure.as_ref().map_or(0, |_| state.failures + 1);
        if let Some(failure) = failure {
            tracing::warn!(source = name, "a poll failed: {}", failure.message);
            if failure.kind == FailureKind::Refused {
                state.progress.forget_page();
            }
            self.report.error = Some(failure.message);
        }
        let was_warned = state.last_poll.is_some_and(|last| last.warning.is_some());
        if let Some(warning) = self.report.warning.as_ref().filter(|_| !was_warned) {
            tracing::warn!(source = name, "{warning}");
        }
        state.version = self.source.row.version;
        state.last_poll = Some(self.report.clone());
        let released = self.db.store.write(move |tx| {
            lease.save(tx, &state)?;
            lease.release(tx, state.due_at)
        });
        released.await?;
        Ok(self.report)
    }
}

fn array_of(items: &[Item]) -> Bytes {
    let members: Vec<_> = items.iter().map(|item| &item.body[..]).collect();
    [&b"["[..], &members.join(&b','), b"]"].concat().into()
}
