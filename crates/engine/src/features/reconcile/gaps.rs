//! Tells which records never arrived, and stores an event for each, once.

use std::collections::HashSet;
use std::sync::Arc;

use rehook_model::event::Delivery;
use rehook_model::{Origin, ReconciliationId, SourceId};
use rehook_providers::describe;
use rehook_providers::scan::{Record, Records};
use rehook_store::Tx;
use rehook_store::accounts::{self, Watermark};
use rehook_store::events::{self, DedupKey, DedupScope, NewEvent};
use rehook_store::facts::{self, Fact};
use rehook_store::jobs::Lease;
use rehook_store::reconciliations::{self, Counts};

use super::order::ProviderApis;
use crate::base::ingest::event::event_of;
use crate::base::ingest::intake::store_events;
use crate::base::{Db, Error, Result, Source, sized};

/// The deduplication key of a record that the app already has. It is not the delivery's own, which may yet come and must be kept.
fn known_key(record: &Record) -> String {
    format!("known {}", record.provider_id)
}

/// Where to look for what has arrived.
struct Received {
    source: SourceId,
    account: String,
    /// The provider lists its events, so their ids are all that counts.
    by_id_only: bool,
}

impl Received {
    /// Keeps the items whose records have not arrived.
    fn only_gaps<T>(
        &self,
        tx: &mut Tx<'_>,
        items: Vec<T>,
        record: impl Fn(&T) -> &Record,
    ) -> Result<Vec<T>> {
        let records = items.iter().map(&record).enumerate();
        let facts = records.filter(|_| !self.by_id_only).filter_map(|(at, it)| {
            let fact = Fact {
                event_type: &it.event_type,
                resource_id: it.resource_id.as_ref()?,
                version_at: it.version_at,
            };
            Some((at, fact))
        });
        let recorded = facts::recorded(tx, self.source, &self.account, facts)?;
        let items = items.into_iter().enumerate();
        let unrecorded = items.filter(|(at, _)| !recorded.contains(at));
        let mut items: Vec<T> = unrecorded.map(|(_, item)| item).collect();
        let known_keys: Vec<String> = items.iter().map(|item| known_key(record(item))).collect();
        let ids = items.iter().map(|item| &record(item).provider_id);
        let keys = ids.chain(&known_keys).map(String::as_str);
        let mut seen: HashSet<String> = events::known_ids(tx, self.source, keys)?;
        items.retain(|item| {
            let record = record(item);
            !seen.contains(&known_key(record)) && seen.insert(record.provider_id.clone())
        });
        Ok(items)
    }
}

/// One reconciliation under way.
pub(super) struct Gaps {
    pub db: Db,
    pub apis: ProviderApis,
    pub source: Arc<Source>,
    pub records: &'static dyn Records,
    pub lease: Lease,
    pub is_dry_run: bool,
    pub known_ids: HashSet<String>,
}

impl Gaps {
    fn received(&self, account: &str) -> Received {
        Received {
            source: self.source.row.id,
            account: account.to_owned(),
            by_id_only: self.records.lists_events(),
        }
    }

    /// Counts a page, and gives the gaps to recover, oldest first.
    pub async fn compare(&self, account: &str, page: Vec<Record>) -> Result<Vec<Record>> {
        let received = self.received(account);
        let mut counts = Counts {
            checked: page.len() as u64,
            ..Counts::default()
        };
        let store = &self.db.store;
        let gaps = store.read(move |tx| received.only_gaps(tx, page, |record| record));
        let (known, mut gaps): (Vec<_>, Vec<_>) = gaps.await?.into_iter().partition(|record| {
            let mut ids = record.resource_id.iter().chain([&record.provider_id]);
            ids.any(|id| self.known_ids.contains(id))
        });
        if self.is_dry_run {
            counts.gaps = std::mem::take(&mut gaps).len() as u64;
        } else if !known.is_empty() {
            self.remember(known).await?;
        }
        self.note(counts, None).await?;
        gaps.sort_by_key(|record| record.occurred_at);
        Ok(gaps)
    }

    /// Stores deduplication keys for what the app already has, or the next scan would recover it after all.
    async fn remember(&self, known: Vec<Record>) -> Result<()> {
        let scope = DedupScope::Source(self.source.row.id);
        let stored = self.db.write(move |tx| {
            let event = tx.new_id();
            let keys: Vec<String> = known.iter().map(known_key).collect();
            let dedup_keys = keys.iter().map(|key| DedupKey {
                delivery_id: key,
                scope,
                event,
            });
            Ok(events::claim_dedup_keys(tx, dedup_keys.collect()).map(drop)?)
        });
        stored.await
    }

    /// Adds to the counts, and moves a watermark.
    pub async fn note(&self, counts: Counts, mark: Option<Watermark>) -> Result<()> {
        if counts.checked == 0 && mark.is_none() {
            return Ok(());
        }
        let lease = self.lease;
        let source = self.source.row.id;
        let noted = self.db.write(move |tx| {
            reconciliations::add_counts(tx, lease, counts)?;
            Ok(mark.map_or(Ok(()), |mark| accounts::advance(tx, source, &mark))?)
        });
        noted.await
    }

    /// Stores what was `found` for each gap that is still one. Gives how many of those had nothing.
    pub async fn recover(
        &self,
        account: &str,
        gaps: Vec<Record>,
        found: Vec<Option<Delivery>>,
    ) -> Result<u64> {
        let bytes = found.iter().flatten().map(|it| it.body.len()).sum();
        let source = self.source.clone();
        let lease = self.lease;
        let name = account.to_owned();
        let pairs: Vec<_> = gaps.into_iter().zip(found).collect();
        let prepared = sized(bytes, move || {
            let event = |record: &Record, delivery: Delivery| {
                let mut facts = describe(&source.config, &delivery);
                facts.provider_id = Some(record.provider_id.clone());
                facts.account = Some(name.clone());
                facts.occurred_at = Some(record.occurred_at);
                Ok::<_, Error>(NewEvent {
                    reconciliation: Some(ReconciliationId(lease.job.key)),
                    ..event_of(&source, Origin::Reconciled, facts, &delivery)?
                })
            };
            let each = pairs.into_iter().map(|(record, delivery)| {
                let event = delivery.map(|it| event(&record, it)).transpose()?;
                Ok((record, event))
            });
            each.collect::<Result<Vec<_>>>()
        });
        let prepared = prepared.await?;
        let received = self.received(account);
        let stored = self.db.write(move |tx| {
            lease.check(tx)?;
            // A real delivery may have come during the fetch. From here on, one has to wait and will see these.
            facts::lock(tx, received.source)?;
            let gaps = received.only_gaps(tx, prepared, |(record, _)| record)?;
            let gone = gaps.iter().filter(|(_, event)| event.is_none()).count() as u64;
            let events: Vec<_> = gaps.into_iter().filter_map(|(_, event)| event).collect();
            let answers = store_events(tx, &events)?;
            let recovered = answers.iter().filter(|it| !it.duplicate).count() as u64;
            let counts = Counts {
                checked: 0,
                gaps: recovered + gone,
                recovered,
            };
            reconciliations::add_counts(tx, lease, counts)?;
            Ok(gone)
        });
        stored.await
    }
}
