//! Which types of a source are reconciled unasked, and when.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rehook_model::config::{ConfigError, ProviderKind, ReconcileConfig, SourceConfig};
use rehook_model::{SourceId, Time};
use rehook_providers::scan;
use rehook_store::Tx;
use rehook_store::accounts::{self, AccountRow, TypeRow};

use crate::base::{Catalog, Result, Source};

const HOUR: Duration = Duration::from_secs(3_600);

/// Stands in the schedule for the check of `subscriptions`, which must happen even if nothing is delivered.
pub(super) const SUBSCRIPTIONS: &str = "";

pub(crate) fn check_settings(source: &SourceConfig) -> Result<(), ConfigError> {
    let (Some(config), Some(records)) = (&source.reconcile, scan::records(source.provider)) else {
        return Ok(());
    };
    let at = |table, key: &str, why| ConfigError::at(key, why).within(&["reconcile", table]);
    for (name, every) in &config.every {
        let checked = records.check_type(name);
        checked.map_err(|why| at("every", name, why))?;
        if every.0 < Duration::from_secs(1) {
            let remedy = "give at least 1s, or remove the type".to_owned();
            return Err(at("every", name, remedy));
        }
    }
    for name in config.filter.keys() {
        if source.provider != ProviderKind::Shopify {
            let remedy = "only Shopify's subscriptions have filters; remove it".to_owned();
            return Err(at("filter", name, remedy));
        }
        let checked = records.check_type(name);
        checked.map_err(|why| at("filter", name, why))?;
    }
    Ok(())
}

/// A type that is added to the settings is expected from now on, and not since the accounts were first seen.
pub(crate) fn see_settings(
    tx: &mut Tx<'_>,
    source: SourceId,
    config: &SourceConfig,
    now: Time,
) -> Result<()> {
    let named = config.reconcile.iter().flat_map(|it| it.every.keys());
    let subscriptions = config.subscriptions.first().map(|_| SUBSCRIPTIONS);
    let named = named.chain(&config.subscriptions);
    for name in named.map(String::as_str).chain(subscriptions) {
        accounts::see_type(tx, source, name, false, now)?;
    }
    // Such a provider knows which of its events were meant for this source, so one scan covers all types.
    if scan::records(config.provider).is_some_and(|it| it.lists_events()) {
        accounts::see_type(tx, source, "*", true, now)?;
    }
    Ok(())
}

pub(super) fn settle(source: &Source) -> Duration {
    let own = source.config.reconcile.as_ref().map(|it| it.settle);
    own.unwrap_or(ReconcileConfig::default().settle).0
}

/// How often this type is looked at, if it is.
fn interval(config: &SourceConfig, row: &TypeRow) -> Option<Duration> {
    let named = config.reconcile.as_ref().map(|it| &it.every);
    let records = scan::records(config.provider);
    let lists_events = records.is_some_and(|it| it.lists_events());
    match named.filter(|every| !every.is_empty()) {
        _ if row.event_type == SUBSCRIPTIONS => config.subscriptions.first().map(|_| HOUR),
        Some(every) => every.get(&row.event_type).map(|period| period.0),
        None if !row.delivered || (lists_events && row.event_type != "*") => None,
        None => records.map(|it| it.usual_interval(&row.event_type)),
    }
}

/// The types of the schedule, whether or not it is on, each with when it was first seen.
pub(super) fn types(tx: &mut Tx<'_>, source: &Source) -> Result<BTreeMap<String, Time>> {
    let mut rows = accounts::types(tx, source.row.id)?;
    rows.retain(|row| row.event_type != SUBSCRIPTIONS && interval(&source.config, row).is_some());
    let types = rows.into_iter().map(|it| (it.event_type, it.first_seen_at));
    Ok(types.collect())
}

/// The types that are due. One that has never been looked at joins them early, so that they then keep step.
pub(super) fn due(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    source: &Source,
    now: Time,
) -> Result<Vec<String>> {
    let plan = catalog.workspace(source.row.workspace)?.plan;
    let mut due = Vec::new();
    let mut new = Vec::new();
    for row in accounts::types(tx, source.row.id)? {
        let Some(every) = interval(&source.config, &row) else {
            continue;
        };
        let last = row.looked_at.unwrap_or(row.first_seen_at);
        if last + every.max(plan.fastest_reconciliation()) <= now {
            due.push(row.event_type);
        } else if row.looked_at.is_none() {
            new.push(row.event_type);
        }
    }
    if !due.is_empty() {
        due.append(&mut new);
    }
    Ok(due)
}

/// For each type, the earliest watermark of the accounts that can be reconciled; `None` if one has none yet.
pub(crate) fn complete_through(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    source: &Source,
) -> Result<BTreeMap<String, Option<Time>>> {
    let mut marks: BTreeMap<_, HashMap<_, _>> = BTreeMap::new();
    for name in types(tx, source)?.into_keys() {
        marks.entry(name).or_default();
    }
    for mark in accounts::watermarks(tx, source.row.id, None)? {
        let of_type = marks.entry(mark.event_type).or_default();
        of_type.extend(mark.through.map(|through| (mark.account, through)));
    }
    let mut all = accounts::list(tx, source.row.id, None)?;
    all.retain(|it| it.is_watched() && catalog.has_credentials(source, &it.name));
    let earliest = |marks: HashMap<String, Time>| {
        let latest = marks.values().max()?;
        let each = all.iter().map(|account| {
            // Nothing is owed to an account from before it was seen.
            let start = expected_since(account);
            match marks.get(&account.name) {
                Some(through) => Some(start.max(*through).min(*latest)),
                None => (start >= *latest).then_some(*latest),
            }
        });
        each.min().flatten()
    };
    let each = marks.into_iter().map(|(name, it)| (name, earliest(it)));
    Ok(each.collect())
}

/// Since when an account's deliveries have been expected without a break.
pub(super) fn expected_since(account: &AccountRow) -> Time {
    account.first_seen_at.max(account.switched_at)
}
