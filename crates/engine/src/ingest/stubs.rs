//! Deliveries that only point to their body. The pointer is stored and acknowledged first, and the
//! event is made once the body has been fetched, since the pointer expires and a replay would be of no use.

use std::time::Duration;

use futures_util::future::join_all;
use rehook_egress::{Request, judge};
use rehook_model::api::Received;
use rehook_model::event::Delivery;
use rehook_model::journal::{Failure, FailureKind};
use rehook_model::{EventId, Origin, Problem, Time};
use rehook_providers::{Stub, describe};
use rehook_store::events::{self, NewEvent};
use rehook_store::packing::unpack_delivery;
use rehook_store::stubs::{self, StubRow};
use rehook_store::{Tx, facts};
use tokio::time::Instant;

use super::intake::{receipt, store_with_ids};
use super::{LARGEST_BODY, sized};
use crate::engine::Core;
use crate::fairness::promptly;
use crate::{Engine, Result, erasure};

const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the sender's answer waits for the body, well within the 5 s that Shopify allows.
const SENDER_WAITS: Duration = Duration::from_secs(2);
/// A fetch that has gone on this long may have died with its node, so another may begin. Only one makes the event.
const CLAIM: Duration = Duration::from_secs(8);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 4;
/// For a stub that does not say when it expires.
const ASSUMED_LIFE: Duration = Duration::from_secs(3_600);

/// Gives the stored stub, or the id of the event that it is a duplicate of.
pub(super) fn store(
    core: &Core,
    tx: &mut Tx<'_>,
    event: &NewEvent,
    stub: Stub,
    due_at: Time,
) -> Result<Result<StubRow, EventId>> {
    let now = core.clock.now();
    let (id, source) = (
        core.ids.next(now),
        event
            .source
            .ok_or_else(|| Problem::not_found("source for this delivery"))?,
    );
    if let Some(first) =
        events::claim_receipts(tx, receipt(id, event).into_iter().collect())?.remove(&id)
    {
        return Ok(Err(first));
    }
    let row = StubRow::new(
        id,
        source,
        stub.url,
        stub.expires_at.unwrap_or(now + ASSUMED_LIFE),
        due_at,
        &event.payload,
    );
    stubs::insert(tx, &row)?;
    Ok(Ok(row))
}

impl Engine {
    pub(super) async fn receive_stub(&self, event: NewEvent, stub: Stub) -> Result<Received> {
        let answer_at = Instant::now() + SENDER_WAITS;
        let stored =
            self.write(move |core, tx, _| store(core, tx, &event, stub, core.clock.now() + CLAIM));
        let row = match promptly(stored).await? {
            Ok(row) => row,
            Err(first) => {
                return Ok(Received {
                    id: first,
                    duplicate: true,
                });
            }
        };
        let id = row.event;
        let fetching = self
            .core
            .stopping
            .clone()
            .run_until_cancelled_owned(resolve(self.clone(), row));
        drop(tokio::time::timeout_at(answer_at, self.core.tasks.spawn(fetching)).await);
        Ok(Received {
            id,
            duplicate: false,
        })
    }
}

pub(super) async fn watch(engine: Engine) {
    loop {
        let now = engine.core.clock.now();
        let due = engine
            .core
            .store
            .read(move |tx| stubs::due(tx, now, AT_ONCE))
            .await
            .unwrap_or_default();
        let claim_and_resolve = async |stub: StubRow| {
            let (seen, due_at) = (stub.clone(), now + CLAIM);
            if engine
                .core
                .store
                .write(move |tx| stubs::postpone(tx, &seen, due_at))
                .await
                .unwrap_or(false)
            {
                resolve(engine.clone(), StubRow { due_at, ..stub }).await;
            }
        };
        if join_all(due.into_iter().map(claim_and_resolve)).await.len() < AT_ONCE {
            engine.core.clock.sleep_until(now + LOOK_EVERY).await;
        }
    }
}

async fn resolve(engine: Engine, stub: StubRow) {
    let event = stub.event;
    if let Err(error) = try_to_resolve(&engine, stub).await {
        tracing::warn!(%event, %error, "cannot store a fetched body; it will be fetched again");
    }
}

/// If the body can never be had, the stub itself becomes the event, so that the hooks still hear of it.
async fn try_to_resolve(engine: &Engine, stub: StubRow) -> Result<()> {
    let (id, fetched) = (stub.event, fetch(engine, &stub.url).await);
    let now = engine.core.clock.now();
    let body = match fetched {
        Ok(body) => Some(body),
        Err(failure) if failure.kind != FailureKind::Refused && now < stub.expires_at => {
            let wait = (now.since(id.created_at()) / 4).clamp(LOOK_EVERY, Duration::from_secs(60));
            return Ok(engine
                .core
                .store
                .write(move |tx| stubs::postpone(tx, &stub, now + wait).map(drop))
                .await?);
        }
        Err(failure) => {
            tracing::error!(event = %id, cause = failure.code, "the delivery's payload_url cannot be fetched, so the event holds only that address");
            None
        }
    };
    let source = engine
        .core
        .catalog()
        .source(Some(stub.source))
        .cloned()
        .ok_or_else(|| Problem::not_found("source for this delivery"))?;
    let sender = source.clone();
    let event = sized(LARGEST_BODY, move || {
        let pointer = unpack_delivery(stub.packed)?;
        let mut delivery = Delivery {
            body: body.unwrap_or(pointer.body),
            headers: pointer.headers,
        };
        delivery
            .headers
            .retain(|(name, _)| name != "content-length");
        source.new_event(
            Origin::Webhook,
            describe(&source.config, &delivery),
            &delivery,
        )
    });
    let event = event.await?;
    let stored = engine.write(move |core, tx, wake| {
        // Only the body tells whose it is, so an erasure may have passed over the stub.
        let (facts, came_at) = (&event.facts, id.created_at());
        facts::lock(tx, sender.row.id)?;
        if stubs::remove(tx, id)?
            && !erasure::was_erased(tx, &sender, facts, came_at, || event.delivery())?
        {
            wake.extend(
                store_with_ids(core, tx, vec![(id, &event)])?
                    .into_iter()
                    .flat_map(|(_, hooks)| hooks),
            );
        }
        Ok(())
    });
    stored.await
}

/// The address comes from a delivery, and not from the admin, so it goes through the guard.
async fn fetch(engine: &Engine, url: &str) -> Result<bytes::Bytes, Failure> {
    let url: url::Url = url
        .parse()
        .map_err(|_| Failure::refused("invalid_request", "it is not a URL"))?;
    let request = Request::get(url.clone(), Instant::now() + FETCH_TIMEOUT, LARGEST_BODY);
    let result = engine.core.guarded.send(request).await;
    match judge("GET", &url, false, &result, engine.core.clock.now()) {
        Some(failure) => Err(failure),
        None => Ok(result.map(|reply| reply.body).unwrap_or_default()),
    }
}
