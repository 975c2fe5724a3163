//! Keeps refused deliveries apart, within limits that a flood cannot get past.
//!
//! When it is full, it is the newest that are dropped: their provider is still retrying those.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rehook_model::api::{self, Page, Paging, Quarantined};
use rehook_model::event::Delivery;
use rehook_model::{QuarantineId, SourceId, Time, digest};
use rehook_providers::Rejection;
use rehook_store::Tx;
use rehook_store::packing::{Payload, unpack_delivery};
use rehook_store::quarantine::{self, Kept, Refused};
use tokio::time::Instant;

use super::judge::weight;
use crate::base::permits::{Permits, promptly};
use crate::base::vault::Vault;
use crate::base::{CallerDb, Db, Error, Node, Result, Source, sized};
use crate::runtime::execute::forward::is_about_the_hop;

/// Each source's quarantine may hold this many bytes.
const ROOM: u64 = 128 << 20;
/// A delivery with no signature is seldom genuine, so those get a part of the room only.
const ROOM_FOR_UNSIGNED: u64 = ROOM / 16;
/// What a row and its index entries are taken to cost.
const OVERHEAD: u64 = 512;

/// Each source may hand the store this many bytes a second, after a burst that fits the largest delivery.
const BYTES_PER_SECOND: f64 = (4 << 20) as f64;
const BURST: f64 = (32 << 20) as f64;
/// A small delivery counts for this much, which limits them to 500 a second.
const LEAST_BYTES: usize = 8 << 10;
/// Signed deliveries never queue behind more than this many.
const WRITES_AT_ONCE: usize = 2;
const COUNT_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Quarantine {
    db: Db,
    limiters: Mutex<HashMap<SourceId, Limiter>>,
    writes: Permits,
}

/// The rate limit of one source on this node.
struct Limiter {
    allowance: f64,
    at: Instant,
    /// Drops that are not in the stored totals yet.
    dropped: u64,
}

impl Quarantine {
    pub fn new(db: Db) -> Self {
        Self {
            db,
            limiters: Mutex::default(),
            writes: Permits::new(WRITES_AT_ONCE),
        }
    }

    fn with<T>(&self, source: SourceId, work: impl FnOnce(&mut Limiter) -> T) -> T {
        let mut limiters = self.limiters.lock();
        work(limiters.entry(source).or_insert_with(|| Limiter {
            allowance: BURST,
            at: Instant::now(),
            dropped: 0,
        }))
    }

    fn lets_through(&self, source: SourceId, bytes: usize) -> bool {
        self.with(source, |limiter| {
            let now = Instant::now();
            let bytes = bytes.max(LEAST_BYTES) as f64;
            let earned = now.duration_since(limiter.at).as_secs_f64() * BYTES_PER_SECOND;
            limiter.allowance = (limiter.allowance + earned).min(BURST);
            limiter.at = now;
            let fits = limiter.allowance >= bytes;
            limiter.allowance -= if fits { bytes } else { 0.0 };
            fits
        })
    }

    /// The sender gets its 401 whatever happens here.
    pub async fn add(&self, source: Arc<Source>, delivery: Delivery, why: Rejection, now: Time) {
        let id = source.row.id;
        let node = self.db.node.clone();
        let headers = delivery.headers.iter();
        let header_bytes: usize = headers.map(|(name, value)| name.len() + value.len()).sum();
        let bytes = delivery.body.len() + header_bytes;
        let keep = async {
            let permit = self.writes.take().await?;
            let weight = weight(&delivery);
            let refused =
                sized(weight, move || prepare(&node, &source, delivery, &why, now)).await?;
            let kept = self.db.store.write(move |tx| {
                let _permit = permit;
                keep(tx, &refused)
            });
            Ok::<_, Error>(kept.await?)
        };
        // A failing store is reported by whatever else uses it; here that would let anyone fill the log.
        if !(self.lets_through(id, bytes) && promptly(keep).await.unwrap_or(false)) {
            self.with(id, |limiter| limiter.dropped += 1);
        }
    }

    pub async fn list(
        &self,
        db: &CallerDb,
        source: &str,
        page: Paging<QuarantineId>,
    ) -> Result<api::Quarantine> {
        let catalog = db.catalog().await?;
        let source = catalog.source_named(db.workspace(), source)?;
        self.count_drops(source).await?;
        let id = source.row.id;
        let read = db.read(move |tx, _| {
            let found = quarantine::list(tx, id, page)?;
            let Page { items, next_cursor } = Page::cut(found, page.limit, |it| it.id);
            Ok(api::Quarantine {
                items,
                next_cursor,
                totals: quarantine::totals(tx, id)?,
            })
        });
        read.await
    }

    pub async fn keep_counting_drops(self: Arc<Self>) {
        loop {
            tokio::time::sleep(COUNT_EVERY).await;
            let catalog = self.db.catalog();
            for source in catalog.live_sources().collect::<Vec<_>>() {
                // What is not stored now is tried again in a moment.
                self.count_drops(source).await.ok();
            }
        }
    }

    /// Moves this node's count of drops into the stored totals.
    async fn count_drops(&self, source: &Source) -> Result<()> {
        let id = source.row.id;
        let now = self.db.now();
        let take = |limiter: &mut Limiter| std::mem::take(&mut limiter.dropped);
        let dropped = self.limiters.lock().get_mut(&id).map_or(0, take);
        if dropped == 0 {
            return Ok(());
        }
        let counted = self.db.write(move |tx| {
            let mut totals = quarantine::lock(tx, id)?;
            let before = totals.last_dropped_at.replace(now);
            totals.dropped += dropped;
            quarantine::save_totals(tx, id, &totals)?;
            Ok(before)
        });
        let put_back = |_: &Error| self.with(id, |limiter| limiter.dropped += dropped);
        let before = counted.await.inspect_err(put_back)?;
        if before.is_none_or(|at| now.since(at) > Duration::from_secs(60)) {
            tracing::warn!(
                source = source.row.name,
                "the quarantine is full or flooded, and is dropping refused deliveries"
            );
        }
        Ok(())
    }
}

/// Gives whether the delivery is now in the quarantine.
fn keep(tx: &mut Tx<'_>, refused: &Refused) -> rehook_store::Result<bool> {
    let mut totals = quarantine::lock(tx, refused.source)?;
    if quarantine::count_again(tx, refused)? {
        return Ok(true);
    }
    totals.count += 1;
    totals.bytes += refused.cost;
    totals.unsigned_bytes += if refused.is_unsigned { refused.cost } else { 0 };
    if totals.bytes > ROOM || totals.unsigned_bytes > ROOM_FOR_UNSIGNED {
        return Ok(false);
    }
    quarantine::insert(tx, refused)?;
    quarantine::save_totals(tx, refused.source, &totals).map(|()| true)
}

/// Gives the delivery that the quarantine kept.
pub(crate) fn unseal(vault: &Vault, kept: Kept) -> Result<Delivery> {
    Ok(Delivery {
        headers: vault.open(&kept.sealed_headers)?,
        body: unpack_delivery(kept.packed_body)?.body,
    })
}

/// Identifies a delivery that is sent again. It includes the signature, so that a forgery cannot stand in for the genuine delivery that it copies.
fn fingerprint(delivery: &Delivery) -> i64 {
    let mut headers: Vec<_> = delivery.headers.iter().collect();
    headers.retain(|(name, _)| !is_about_the_hop(name));
    headers.sort_unstable();
    let headers = headers.into_iter();
    let parts = headers.flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
    digest(&parts.chain([&delivery.body[..]]).collect::<Vec<_>>()) as i64
}

fn prepare(
    node: &Node,
    source: &Source,
    mut delivery: Delivery,
    why: &Rejection,
    now: Time,
) -> Result<Refused> {
    let facts = rehook_providers::describe(&source.config, &delivery).bounded();
    let fingerprint = fingerprint(&delivery);
    let size = delivery.body.len() as u64;
    let sealed_headers = node.vault.seal(&delivery.headers)?;
    delivery.headers.clear();
    let body = Payload::of(&delivery)?.compressed();
    let view = Quarantined {
        id: node.ids.next(now),
        received_at: now,
        last_received_at: now,
        times: 1,
        code: why.code().to_owned(),
        reason: why.to_string(),
        event_type: facts.event_type,
        provider_id: facts.provider_id,
        account: facts.account,
        resource_id: facts.resource_id,
        size,
    };
    Ok(Refused {
        cost: (body.size() + sealed_headers.len()) as u64 + OVERHEAD,
        is_unsigned: view.code == "signature_missing",
        view,
        source: source.row.id,
        fingerprint,
        source_version: source.row.version,
        sealed_headers,
        body,
    })
}
