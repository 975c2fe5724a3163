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
use rehook_store::packing::Payload;
use rehook_store::quarantine::{self, Refused};
use tokio::time::Instant;

use super::{sized, weight};
use crate::attempt::is_about_the_hop;
use crate::catalog::Source;
use crate::engine::Core;
use crate::fairness::{Places, promptly};
use crate::{Caller, Engine, Result};

/// For each source: 128 MiB.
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

/// What this node knows of each source's quarantine without asking the store.
pub(crate) struct Quarantine {
    taps: Mutex<HashMap<SourceId, Tap>>,
    writes: Places,
}

impl Default for Quarantine {
    fn default() -> Self {
        Self {
            taps: Mutex::default(),
            writes: Places::new(WRITES_AT_ONCE),
        }
    }
}

struct Tap {
    allowance: f64,
    at: Instant,
    /// Drops that are not in the stored totals yet.
    dropped: u64,
}

impl Quarantine {
    fn with<T>(&self, source: SourceId, work: impl FnOnce(&mut Tap) -> T) -> T {
        work(self.taps.lock().entry(source).or_insert_with(|| Tap {
            allowance: BURST,
            at: Instant::now(),
            dropped: 0,
        }))
    }

    fn lets_through(&self, source: SourceId, bytes: usize) -> bool {
        self.with(source, |tap| {
            let (now, bytes) = (Instant::now(), bytes.max(LEAST_BYTES) as f64);
            tap.allowance = (tap.allowance
                + now.duration_since(tap.at).as_secs_f64() * BYTES_PER_SECOND)
                .min(BURST);
            tap.at = now;
            let fits = tap.allowance >= bytes;
            tap.allowance -= if fits { bytes } else { 0.0 };
            fits
        })
    }
}

/// Includes the signature, so that a forgery cannot stand in for the genuine delivery that it copies.
fn fingerprint(delivery: &Delivery) -> i64 {
    let mut headers: Vec<_> = delivery
        .headers
        .iter()
        .filter(|(name, _)| !is_about_the_hop(name))
        .collect();
    headers.sort_unstable();
    let parts = headers
        .iter()
        .flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
    digest(&parts.chain([&delivery.body[..]]).collect::<Vec<_>>()) as i64
}

fn prepare(
    core: &Core,
    source: &Source,
    delivery: Delivery,
    why: &Rejection,
    now: Time,
) -> Result<Refused> {
    let (facts, fingerprint) = (
        rehook_providers::describe(&source.config, &delivery).bounded(),
        fingerprint(&delivery),
    );
    let (size, sealed_headers) = (
        delivery.body.len() as u64,
        core.vault.seal(&delivery.headers)?,
    );
    let body = Payload::of(&Delivery {
        headers: Vec::new(),
        body: delivery.body,
    })?
    .compressed();
    let view = Quarantined {
        id: core.ids.next(now),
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
    let (cost, is_unsigned) = (
        (body.size() + sealed_headers.len()) as u64 + OVERHEAD,
        view.code == "signature_missing",
    );
    Ok(Refused {
        view,
        source: source.row.id,
        fingerprint,
        judged_by: source.row.version,
        cost,
        is_unsigned,
        sealed_headers,
        body,
    })
}

impl Engine {
    /// The sender gets its 401 whatever happens here.
    pub(super) async fn quarantine_delivery(
        &self,
        source: Arc<Source>,
        delivery: Delivery,
        why: Rejection,
        now: Time,
    ) {
        let (id, core) = (source.row.id, self.core.clone());
        let bytes = delivery.body.len()
            + delivery
                .headers
                .iter()
                .map(|(name, value)| name.len() + value.len())
                .sum::<usize>();
        let keep = async {
            let place = self.core.quarantine.writes.take().await?;
            let refused = sized(weight(&delivery), move || {
                prepare(&core, &source, delivery, &why, now)
            })
            .await?;
            let kept = self.core.store.write(move |tx| {
                let _place = place;
                keep(tx, &refused)
            });
            Ok::<_, crate::Error>(kept.await?)
        };
        // A failing store is reported by whatever else uses it; here that would let anyone fill the log.
        if !(self.core.quarantine.lets_through(id, bytes) && promptly(keep).await.unwrap_or(false))
        {
            self.core.quarantine.with(id, |tap| tap.dropped += 1);
        }
    }

    pub async fn quarantine(
        &self,
        caller: &Caller,
        source: &str,
        page: Paging<QuarantineId>,
    ) -> Result<api::Quarantine> {
        let source = self
            .fresh_catalog()
            .await?
            .source_named(caller.workspace, source)?
            .clone();
        self.count_drops(&source).await?;
        self.read(move |_, tx| {
            let Page { items, next_cursor } = Page::cut(
                quarantine::list(tx, source.row.id, page)?,
                page.limit,
                |it| it.id,
            );
            Ok(api::Quarantine {
                items,
                next_cursor,
                totals: quarantine::totals(tx, source.row.id)?,
            })
        })
        .await
    }

    /// Moves this node's count of drops into the stored totals.
    async fn count_drops(&self, source: &Source) -> Result<()> {
        let (id, now) = (source.row.id, self.core.clock.now());
        let dropped = self
            .core
            .quarantine
            .taps
            .lock()
            .get_mut(&id)
            .map_or(0, |tap| std::mem::take(&mut tap.dropped));
        if dropped == 0 {
            return Ok(());
        }
        let counted = self.write(move |_, tx, _| {
            let mut totals = quarantine::lock(tx, id)?;
            let before = totals.last_dropped_at.replace(now);
            totals.dropped += dropped;
            quarantine::save_totals(tx, id, &totals)?;
            Ok(before)
        });
        let before = counted
            .await
            .inspect_err(|_| self.core.quarantine.with(id, |tap| tap.dropped += dropped))?;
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
fn keep(tx: &mut rehook_store::Tx<'_>, refused: &Refused) -> rehook_store::Result<bool> {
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

pub(super) async fn keep_count(engine: Engine) {
    loop {
        tokio::time::sleep(COUNT_EVERY).await;
        let catalog = engine.core.catalog();
        for source in catalog.live_sources().collect::<Vec<_>>() {
            // What is not stored now is tried again in a moment.
            engine.count_drops(source).await.ok();
        }
    }
}
