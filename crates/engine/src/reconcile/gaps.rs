//! Tells which records never arrived, and stores an event for each, once.

use std::collections::HashSet;

use rehook_model::event::{Delivery, Facts};
use rehook_model::{Origin, SourceId};
use rehook_providers::describe;
use rehook_providers::scan::Record;
use rehook_store::accounts::{self, Watermark};
use rehook_store::events::{self, NewEvent, Receipt, ReceiptScope};
use rehook_store::facts::{self, Fact};
use rehook_store::reconciliations::{self, Tally};
use rehook_store::{Result, Tx};

use super::job::{Halt, Job};
use crate::ingest::{sized, store_events};

/// The receipt of a record that the app already has. It is not the delivery's own, which may yet come and must be kept.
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
        let mut items: Vec<T> = items
            .filter_map(|(at, item)| (!recorded.contains(&at)).then_some(item))
            .collect();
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

impl Job {
    fn received(&self, account: &str) -> Received {
        Received {
            source: self.source.row.id,
            account: account.to_owned(),
            by_id_only: self.records.lists_events(),
        }
    }

    /// Counts a page, and gives the gaps to recover, oldest first.
    pub async fn compare(&self, account: &str, page: Vec<Record>) -> Result<Vec<Record>, Halt> {
        let (store, received) = (&self.engine.core.store, self.received(account));
        let mut tally = Tally {
            checked: page.len() as u64,
            ..Tally::default()
        };
        let gaps = store.read(move |tx| received.only_gaps(tx, page, |record| record));
        let (known, mut gaps): (Vec<_>, Vec<_>) = gaps.await?.into_iter().partition(|record| {
            let mut ids = record.resource_id.iter().chain([&record.provider_id]);
            ids.any(|id| self.known_ids.contains(id))
        });
        if self.is_dry_run {
            tally.gaps = std::mem::take(&mut gaps).len() as u64;
        } else if !known.is_empty() {
            self.remember(known).await?;
        }
        self.note(tally, None).await?;
        gaps.sort_by_key(|record| record.occurred_at);
        Ok(gaps)
    }

    /// Gives receipts to what the app already has, or the next scan would recover it after all.
    async fn remember(&self, known: Vec<Record>) -> Result<(), Halt> {
        let scope = ReceiptScope::Source(self.source.row.id);
        let stored = self.engine.write(move |core, tx, _| {
            let event = core.ids.next(core.clock.now());
            let keys: Vec<String> = known.iter().map(known_key).collect();
            let receipts = keys.iter().map(|key| Receipt {
                delivery_id: key,
                scope,
                event,
            });
            Ok(events::claim_receipts(tx, receipts.collect()).map(drop)?)
        });
        Ok(stored.await?)
    }

    /// Adds to the tally, and moves a watermark.
    pub async fn note(&self, tally: Tally, mark: Option<Watermark>) -> Result<(), Halt> {
        if tally.checked == 0 && mark.is_none() {
            return Ok(());
        }
        let (claim, source) = (self.claim, self.source.row.id);
        let noted = self.engine.write(move |_, tx, _| {
            let is_ours = reconciliations::add_if_claimed(tx, claim, tally)?;
            if let (true, Some(mark)) = (is_ours, mark) {
                accounts::advance(tx, source, &mark)?;
            }
            Ok(is_ours)
        });
        noted.await?.then_some(()).ok_or(Halt::Fenced)
    }

    /// Stores what was `found` for each gap that is still one. Gives how many of those had nothing.
    pub async fn recover(
        &self,
        account: &str,
        gaps: Vec<Record>,
        found: Vec<Option<Delivery>>,
    ) -> Result<u64, Halt> {
        let bytes = found.iter().flatten().map(|it| it.body.len()).sum();
        let (source, claim, name) = (self.source.clone(), self.claim, account.to_owned());
        let pairs: Vec<_> = gaps.into_iter().zip(found).collect();
        let prepared = sized(bytes, move || {
            let event = |record: &Record, delivery: Delivery| {
                let told = describe(&source.config, &delivery);
                let facts = Facts {
                    provider_id: Some(record.provider_id.clone()),
                    account: Some(name.clone()),
                    occurred_at: Some(record.occurred_at),
                    ..told
                };
                Ok::<_, crate::Error>(NewEvent {
                    reconciliation: Some(claim.id),
                    ..source.new_event(Origin::Reconciled, facts, &delivery)?
                })
            };
            let each = pairs.into_iter().map(|(record, delivery)| {
                let event = delivery.map(|it| event(&record, it)).transpose()?;
                Ok((record, event))
            });
            each.collect::<crate::Result<Vec<_>>>()
        });
        let (prepared, received) = (prepared.await?, self.received(account));
        let stored = self.engine.write(move |core, tx, wake| {
            if !reconciliations::add_if_claimed(tx, claim, Tally::default())? {
                return Ok(None);
            }
            // A real delivery may have come during the fetch. From here on, one has to wait and will see these.
            facts::lock(tx, received.source)?;
            let gaps = received.only_gaps(tx, prepared, |(record, _)| record)?;
            let gone = gaps.iter().filter(|(_, event)| event.is_none()).count() as u64;
            let events: Vec<_> = gaps.into_iter().filter_map(|(_, event)| event).collect();
            let mut recovered = 0;
            for (answer, hooks) in store_events(core, tx, &events)? {
                recovered += u64::from(!answer.duplicate);
                wake.extend(hooks);
            }
            let tally = Tally {
                checked: 0,
                gaps: recovered + gone,
                recovered,
            };
            reconciliations::add_if_claimed(tx, claim, tally)?;
            Ok(Some(gone))
        });
        stored.await?.ok_or(Halt::Fenced)
    }
}
