//! Deliveries that only point to their body. The pointer is stored and acknowledged first, and the
//! event is made once the body has been fetched, since the pointer expires and a replay would be of no use.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use rehook_egress::{Client, Request, judge};
use rehook_model::api::Received;
use rehook_model::journal::{Failure, FailureKind};
use rehook_model::{EventId, Origin, Problem};
use rehook_providers::{Stub, describe};
use rehook_store::events::{self, NewEvent};
use rehook_store::jobs::{JobKind, JobRow, Lease};
use rehook_store::packing::unpack_delivery;
use rehook_store::{facts, stubs};
use tokio::time::Instant;

use crate::base::erasures::redaction;
use crate::base::ingest::event::{LARGEST_BODY, event_of};
use crate::base::ingest::intake::{dedup_key, store_with_ids};
use crate::base::permits::promptly;
use crate::base::{Db, Job, JobRunner, Result, Transaction, sized};

const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
const HEDGE_AFTER: Duration = Duration::from_secs(8);
/// How long the sender's answer waits for the body, well within the 5 s that Shopify allows.
const SENDER_WAITS: Duration = Duration::from_secs(2);
const SHORTEST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// For a stub that does not say when it expires.
const ASSUMED_LIFE: Duration = Duration::from_secs(3_600);

/// Stores the stub with the job that fetches its body. If it is a duplicate, this gives the first event's id instead.
pub(super) fn store_stub(
    tx: &mut Transaction<'_>,
    id: EventId,
    event: &NewEvent,
    stub: Stub,
) -> Result<Result<JobRow, EventId>> {
    let source = event.source.ok_or_else(no_source)?;
    let keys = dedup_key(id, event).into_iter().collect();
    if let Some(first) = events::claim_dedup_keys(tx, keys)?.remove(&id) {
        return Ok(Err(first));
    }
    let expires_at = stub.expires_at.unwrap_or(tx.now() + ASSUMED_LIFE);
    stubs::insert(tx, id, source, &stub.url, expires_at, &event.payload)?;
    let job = JobRow {
        kind: JobKind::FetchBody,
        key: id.0,
        workspace: event.workspace,
        source: Some(source),
    };
    tx.enqueue(job, &()).map(|()| Ok(job))
}

fn no_source() -> Problem {
    Problem::not_found("source for this delivery")
}

/// Stores the stub, and gives the fetch a moment to finish before the sender is answered.
pub(super) async fn receive_stub(
    db: &Db,
    fetches: &Arc<JobRunner<FetchBody>>,
    event: NewEvent,
    stub: Stub,
) -> Result<Received> {
    let answer_at = Instant::now() + SENDER_WAITS;
    let id: EventId = db.node.ids.next(db.now());
    let reservation = fetches.reserve(id.0).await;
    let stored = db.write(move |tx| match store_stub(tx, id, &event, stub)? {
        Ok(job) => JobRunner::<FetchBody>::claim_now(tx, job).map(|claim| (id, claim)),
        Err(first) => Ok((first, None)),
    });
    let (id, claim) = promptly(stored).await?;
    let duplicate = claim.is_none();
    if let Some(claim) = claim {
        drop(tokio::time::timeout_at(answer_at, fetches.spawn(reservation, claim)).await);
    }
    Ok(Received { id, duplicate })
}

pub(crate) struct FetchBody(pub Client);

impl Job for FetchBody {
    const KIND: JobKind = JobKind::FetchBody;
    const AT_ONCE: usize = 4;
    type State = ();
    type Output = ();

    /// If the body can never be had, the stub itself becomes the event, so that the hooks still hear of it.
    async fn run(&self, db: &Db, lease: Lease, (): ()) -> Result<()> {
        let id = EventId(lease.job.key);
        let Some(stub) = db.store.read(move |tx| stubs::get(tx, id)).await? else {
            // It has been erased.
            return Ok(db.store.write(move |tx| lease.finish(tx)).await?);
        };
        let fetched = hedged_fetch(db, &self.0, &stub.url).await;
        let now = db.now();
        let body = match fetched {
            Ok(body) => Some(body),
            Err(failure) if failure.kind != FailureKind::Refused && now < stub.expires_at => {
                let wait = (now.since(id.created_at()) / 4).clamp(SHORTEST_RETRY, LONGEST_RETRY);
                let released = db.store.write(move |tx| lease.release(tx, now + wait));
                return Ok(released.await?);
            }
            Err(failure) => {
                tracing::error!(event = %id, cause = failure.code, "the delivery's payload_url cannot be fetched, so the event holds only that address");
                None
            }
        };
        let catalog = db.fresh_catalog().await?;
        let source = catalog.source(Some(stub.source));
        let source = source.ok_or_else(no_source)?.clone();
        let sender = source.clone();
        let event = sized(LARGEST_BODY, move || {
            let mut delivery = unpack_delivery(stub.packed)?;
            delivery.body = body.unwrap_or(delivery.body);
            let headers = &mut delivery.headers;
            headers.retain(|(name, _)| name != "content-length");
            let facts = describe(&source.config, &delivery);
            event_of(&source, Origin::Webhook, facts, &delivery)
        });
        let event = event.await?;
        let stored = db.write(move |tx| {
            lease.finish(tx)?;
            facts::lock(tx, sender.row.id)?;
            // Only the body tells whose it is, so an erasure may have passed over the stub.
            let load = || event.delivery();
            if stubs::remove(tx, id)?
                && !redaction::was_erased(tx, &sender, &event.facts, id.created_at(), load)?
            {
                store_with_ids(tx, vec![(id, &event)])?;
            }
            Ok(())
        });
        stored.await
    }
}

/// A fetch that hangs must not hold up the event until it times out, so a slow one is joined by a second.
async fn hedged_fetch(db: &Db, guarded: &Client, url: &str) -> Result<bytes::Bytes, Failure> {
    let mut first = Box::pin(fetch(db, guarded, url));
    tokio::select! {
        fetched = &mut first => return fetched,
        () = db.node.clock.sleep_until(db.now() + HEDGE_AFTER) => {}
    }
    let second = Box::pin(fetch(db, guarded, url));
    select_ok([first, second]).await.map(|(body, _)| body)
}

/// The address comes from a delivery, and not from the admin, so it goes through the guard.
async fn fetch(db: &Db, guarded: &Client, url: &str) -> Result<bytes::Bytes, Failure> {
    let invalid = |_| Failure::refused("invalid_request", "it is not a URL");
    let url: url::Url = url.parse().map_err(invalid)?;
    let request = Request::get(url.clone(), Instant::now() + FETCH_TIMEOUT, LARGEST_BODY);
    let result = guarded.send(request).await;
    match judge("GET", &url, false, &result, db.now()) {
        Some(failure) => Err(failure),
        None => Ok(result.map(|reply| reply.body).unwrap_or_default()),
    }
}
