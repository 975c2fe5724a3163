//! Erasure at a provider's request, and keeping what was erased from being fetched again.

use rehook_model::event::{Delivery, Facts, Redaction};
use rehook_model::{EventId, SourceId, Time};
use rehook_store::erasure::tombstones;
use rehook_store::events::NewEvent;
use rehook_store::{Error, Result, Tx};
use serde_json::json;

use super::job::{Order, begin};
use super::scope::{Cutoff, Scope, Target, subject};
use crate::Caller;
use crate::catalog::Source;
use crate::engine::Core;

/// The kinds of subject under which an account's last request, and the last uninstall since one, are kept.
const REQUEST: &str = "redaction";
const UNINSTALL: &str = "uninstall";

/// Stores the erasures that an event asks for, in the transaction that stores the event.
pub(crate) fn redact(
    core: &Core,
    tx: &mut Tx<'_>,
    source: &Source,
    id: EventId,
    event: &NewEvent,
) -> Result<()> {
    let (Some(redaction), Some(account)) = (&event.redaction, &event.facts.account) else {
        return Ok(());
    };
    let now = core.clock.now();
    let actor = source.config.provider.as_str();
    let job = |scope, cutoff| {
        let order = Order {
            workspace: event.workspace,
            source: event.source,
            actor: actor.to_owned(),
            event: Some(id),
            target: Target {
                scope,
                account: Some(account.clone()),
                cutoff,
            },
        };
        order.into_job(core, now)
    };
    let (scope, through) = match redaction {
        Redaction::Account => {
            let through = triggered_at(id, event);
            if !is_first_since_uninstall(tx, source.row.id, account, through)? {
                return skip(core, tx, source, id, account);
            }
            (Scope::Account, through)
        }
        Redaction::Person(mentions) => {
            // The request names the person too, so it goes once its hooks have had it.
            let mut own = job(
                Scope::Copies {
                    provider_id: event.facts.provider_id.clone(),
                    size: event.size,
                    body: None,
                },
                None,
            );
            own.awaits = Some(id);
            begin(tx, &own, now)?;
            let subjects = mentions.iter().map(|it| subject(account, &it.kind, &it.id));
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
    begin(tx, &job(scope, Some(cutoff)), through)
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

/// A shop's requests all have the same bytes, and their ids and times are not signed. So a second one
/// counts only if the app has been uninstalled again since the first.
fn is_first_since_uninstall(
    tx: &mut Tx<'_>,
    source: SourceId,
    account: &str,
    at: Time,
) -> Result<bool> {
    let request = [subject(account, REQUEST, "")];
    if let Some(earlier) = tombstones::latest(tx, source, &request)? {
        let uninstalled = tombstones::latest(tx, source, &[subject(account, UNINSTALL, "")])?;
        if uninstalled.is_none_or(|it| it <= earlier) {
            return Ok(false);
        }
    }
    tombstones::raise(tx, source, &request, at).map(|()| true)
}

/// Lets the account's next request count. The account's own state would not do: it misses an installation
/// during which nothing was delivered, and forgets an uninstall once the app is back.
pub(crate) fn note_uninstall(tx: &mut Tx<'_>, id: EventId, event: &NewEvent) -> Result<()> {
    let (Some(source), Some(account)) = (event.source, &event.facts.account) else {
        return Ok(());
    };
    if tombstones::latest(tx, source, &[subject(account, REQUEST, "")])?.is_none() {
        return Ok(());
    }
    let at = triggered_at(id, event);
    tombstones::raise(tx, source, &[subject(account, UNINSTALL, "")], at)
}

fn skip(core: &Core, tx: &mut Tx<'_>, source: &Source, id: EventId, account: &str) -> Result<()> {
    let caller = Caller {
        workspace: source.row.workspace,
        ..Caller::admin(source.config.provider.as_str())
    };
    let reason = "the account was redacted before, and the app has not been uninstalled since";
    let details = json!({ "source": source.row.name, "account": account, "reason": reason });
    let entered = core.audit(tx, &caller, "erase.skip", id, details);
    entered.map_err(|error| Error::Database(error.to_string()))
}

/// Whether something that happened `at`, and has only now been fetched, was erased in the meantime.
pub(crate) fn was_erased(
    tx: &mut Tx<'_>,
    source: &Source,
    facts: &Facts,
    at: Time,
    load: impl FnOnce() -> Result<Delivery>,
) -> Result<bool> {
    if !tombstones::any(tx, source.row.id)? {
        return Ok(false);
    }
    let (provider, account) = (source.provider(), facts.account.as_deref().unwrap_or(""));
    let mut subjects = vec![subject(account, "", "")];
    if let Some(id) = &facts.resource_id {
        let kind = provider.kind_of(&facts.event_type).unwrap_or_default();
        for account in [account, ""] {
            subjects.extend([subject(account, &kind, id), subject(account, "", id)]);
        }
    }
    if provider.may_have_owners(&facts.event_type) {
        let owners = provider.owners(&load()?);
        subjects.extend(owners.iter().map(|it| subject(account, &it.kind, &it.id)));
    }
    Ok(tombstones::latest(tx, source.row.id, &subjects)?.is_some_and(|through| at <= through))
}
