//! Erasure at a provider's request, and keeping what was erased from being fetched again.

use rehook_model::event::{Delivery, Facts, Redaction};
use rehook_model::{EventId, Origin, SourceId, Time};
use rehook_providers::Installation;
use rehook_store::Tx;
use rehook_store::erasure::tombstones;
use rehook_store::events::NewEvent;
use serde_json::json;

use super::scope::{Cutoff, Scope, Target, subject_hash};
use super::state::NewErasure;
use crate::base::access::Caller;
use crate::base::access::audit::audit;
use crate::base::catalog::Source;
use crate::base::error::Result;
use crate::base::transaction::Transaction;

/// The kinds of subject under which an account's last request, and the last uninstall since one, are kept.
const REQUEST: &str = "redaction";
const UNINSTALL: &str = "uninstall";

/// Stores the erasures that an event asks for, or the uninstall that it reports, in the transaction that stores it.
pub(crate) fn act_on(
    tx: &mut Transaction<'_>,
    source: &Source,
    id: EventId,
    event: &NewEvent,
) -> Result<()> {
    let Some(account) = &event.facts.account else {
        return Ok(());
    };
    let Some(redaction) = &event.redaction else {
        let installation = source.provider().installation(&event.facts.event_type);
        if event.origin == Origin::Webhook && installation == Installation::Removed {
            note_uninstall(tx, source.row.id, account, triggered_at(id, event))?;
        }
        return Ok(());
    };
    let provider = Caller::acting_as(source.config.provider.as_str(), event.workspace);
    let erasure = |tx: &Transaction<'_>, scope, cutoff| {
        let account = Some(account.clone());
        let target = Target {
            scope,
            account,
            cutoff,
        };
        NewErasure::new(tx, &provider, event.source, Some(id), target)
    };
    let (scope, through) = match redaction {
        Redaction::Account => {
            let through = triggered_at(id, event);
            if !is_first_since_uninstall(tx, source.row.id, account, through)? {
                let reason =
                    "the account was redacted before, and the app has not been uninstalled since";
                let details =
                    json!({ "source": source.row.name, "account": account, "reason": reason });
                return audit(tx, &provider, "erase.skip", id, details);
            }
            (Scope::Account, through)
        }
        Redaction::Person(mentions) => {
            // The request names the person too, so it goes once its hooks have had it.
            let itself = Scope::Copies {
                provider_id: event.facts.provider_id.clone(),
                size: event.size,
                body: None,
            };
            let now = tx.now();
            erasure(tx, itself, None).begin(tx, now, Some(id))?;
            let subjects = mentions
                .iter()
                .map(|it| subject_hash(account, &it.kind, &it.id));
            let mut subjects: Vec<i64> = subjects.collect();
            subjects.sort_unstable();
            subjects.dedup();
            (Scope::Person(subjects), arrived_at(id, event))
        }
    };
    let cutoff = Cutoff {
        request: id,
        through,
    };
    erasure(tx, scope, Some(cutoff)).begin(tx, through, None)
}

fn arrived_at(id: EventId, event: &NewEvent) -> Time {
    event.arrived_at.unwrap_or(id.created_at())
}

/// The provider's time is not signed, so it counts only up to the arrival.
fn triggered_at(id: EventId, event: &NewEvent) -> Time {
    let sent_at = event.facts.occurred_at.map(end_of_second);
    sent_at.unwrap_or(Time::NEVER).min(arrived_at(id, event))
}

/// A time that is given in whole seconds stands for all of that second.
fn end_of_second(time: Time) -> Time {
    Time::from_ms(time.ms() + if time.ms() % 1_000 == 0 { 999 } else { 0 })
}

/// An account's requests may all have the same bytes, and their ids and times are not signed. So a second one
/// counts only if the app has been uninstalled again since the first.
fn is_first_since_uninstall(
    tx: &mut Tx<'_>,
    source: SourceId,
    account: &str,
    at: Time,
) -> Result<bool> {
    let request = [subject_hash(account, REQUEST, "")];
    if let Some(earlier) = tombstones::latest(tx, source, &request)? {
        let uninstalled = tombstones::latest(tx, source, &[subject_hash(account, UNINSTALL, "")])?;
        if uninstalled.is_none_or(|it| it <= earlier) {
            return Ok(false);
        }
    }
    tombstones::raise(tx, source, &request, at)?;
    Ok(true)
}

/// Lets the account's next request count. The account's own state would not do: it misses an installation
/// during which nothing was delivered, and forgets an uninstall once the app is back.
fn note_uninstall(tx: &mut Tx<'_>, source: SourceId, account: &str, at: Time) -> Result<()> {
    if tombstones::latest(tx, source, &[subject_hash(account, REQUEST, "")])?.is_some() {
        tombstones::raise(tx, source, &[subject_hash(account, UNINSTALL, "")], at)?;
    }
    Ok(())
}

/// Whether something that happened `at`, and has only now been fetched, was erased in the meantime.
pub(crate) fn was_erased(
    tx: &mut Tx<'_>,
    source: &Source,
    facts: &Facts,
    at: Time,
    load: impl FnOnce() -> rehook_store::Result<Delivery>,
) -> Result<bool> {
    if !tombstones::any(tx, source.row.id)? {
        return Ok(false);
    }
    let provider = source.provider();
    let account = facts.account.as_deref().unwrap_or("");
    let mut subjects = vec![subject_hash(account, "", "")];
    if let Some(id) = &facts.resource_id {
        let kind = provider.kind_of(&facts.event_type).unwrap_or_default();
        for account in [account, ""] {
            subjects.extend([
                subject_hash(account, &kind, id),
                subject_hash(account, "", id),
            ]);
        }
    }
    if provider.may_have_owners(&facts.event_type) {
        let owners = provider.owners(&load()?);
        subjects.extend(
            owners
                .iter()
                .map(|it| subject_hash(account, &it.kind, &it.id)),
        );
    }
    Ok(tombstones::latest(tx, source.row.id, &subjects)?.is_some_and(|through| at <= through))
}
