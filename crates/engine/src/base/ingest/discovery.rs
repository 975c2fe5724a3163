//! Account discovery. Deliveries show its accounts, the types it is sent, and who has uninstalled the app.

use std::collections::BTreeSet;

use rehook_model::eligibility::Refusal;
use rehook_model::{Origin, Time};
use rehook_providers::{Installation, scan};
use rehook_store::accounts::{self, Known, Seen};
use rehook_store::events::NewEvent;
use rehook_store::{Result, Tx};

use crate::base::catalog::Catalog;

/// A recovered event teaches nothing, since nobody sent it.
fn seen_in(event: &NewEvent) -> Option<Seen<'_>> {
    let source = event.source.filter(|_| event.origin != Origin::Reconciled);
    let account = event.facts.account.as_deref().unwrap_or_default();
    Some((source?, account, &event.facts.event_type))
}

/// Reads what is known of the events' accounts and types. It must come before any other step of storing them, as it
/// takes their sources' shared locks.
pub(super) fn look_up<'a>(
    tx: &mut Tx<'_>,
    events: impl Iterator<Item = &'a NewEvent>,
) -> Result<Vec<Known>> {
    accounts::admit(tx, &events.filter_map(seen_in).collect())
}

/// Tells why an event is to be kept but not run, if its source or its account is off.
pub(super) fn switches<'a>(
    catalog: &'a Catalog,
    known: &'a [Known],
) -> impl Fn(&NewEvent) -> Option<Refusal> + 'a {
    let off: Vec<_> = known.iter().filter(|it| !it.is_enabled).collect();
    move |event| {
        let source = &catalog.source(event.source)?.row;
        let account = event.facts.account.as_deref();
        let is_its = |it: &&Known| it.source == source.id && Some(&*it.account) == account;
        match source.enabled {
            true => off.iter().any(is_its).then_some(Refusal::AccountDisabled),
            false => Some(Refusal::SourceDisabled),
        }
    }
}

/// Stores what the events show that was not known. It writes nothing for an event of a known type from an active account.
pub(super) fn learn<'a>(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    known: &[Known],
    events: impl Iterator<Item = &'a NewEvent> + Clone,
    now: Time,
) -> Result<()> {
    let provider = |source| catalog.source(Some(source)).map(|it| it.config.provider);
    let arrivals = events.clone().filter_map(|event| event.arrived_at);
    let seen_at = arrivals.min().unwrap_or(now);
    let mut new_accounts = BTreeSet::new();
    let mut new_types = BTreeSet::new();
    let mut inactive = BTreeSet::new();
    for it in known {
        match it.is_active {
            None if !it.account.is_empty() => new_accounts.insert((it.source, &*it.account)),
            Some(false) => inactive.insert((it.source, &*it.account)),
            _ => false,
        };
        let records = provider(it.source).and_then(scan::records);
        let is_real = |event: &NewEvent| {
            !event.facts.is_sample
                && seen_in(event) == Some((it.source, &it.account, &it.event_type))
        };
        if !it.is_delivered
            && records.is_some_and(|all| all.check_type(&it.event_type).is_ok())
            && events.clone().any(is_real)
        {
            new_types.insert((it.source, &it.event_type));
        }
    }
    accounts::see(tx, new_accounts, seen_at)?;
    for (source, event_type) in new_types {
        accounts::see_type(tx, source, event_type, true, seen_at)?;
    }
    for event in events {
        let Some((source, account, event_type)) = seen_in(event) else {
            continue;
        };
        let at = event.facts.occurred_at.map_or(now, |at| at.min(now));
        let sender = catalog.source(Some(source));
        match sender.map(|it| it.provider().installation(event_type)) {
            Some(Installation::Removed) => {
                accounts::switch(tx, source, account, false, at)?;
                inactive.insert((source, account));
            }
            Some(Installation::Present) if inactive.contains(&(source, account)) => {
                accounts::switch(tx, source, account, true, at)?;
            }
            _ => {}
        }
    }
    Ok(())
}
