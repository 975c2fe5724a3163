//! Which windows a reconciliation reads, for which accounts and types.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rehook_model::api::{AccountError, ReconcileRequest};
use rehook_model::eligibility::Refusal;
use rehook_model::{Period, Problem, Time};
use rehook_providers::scan::Window;
use rehook_store::Tx;
use rehook_store::accounts::{self, AccountRow, TypeRow};

use super::order::{Order, ProviderApis, records_of};
use super::schedule;
use crate::base::{Catalog, Result, Source};

/// What was received before this is no longer known.
const KEYS_KEPT: Period = Period::days(90);
/// A record can enter a provider's search well after its own time.
const OVERLAP: Duration = Duration::from_secs(30 * 60);
/// Shopify refuses most apps the orders of more than 60 days ago, and an older watermark would never move again.
const LONGEST_UNASKED: Period = Period::days(60);
/// Keeps a window within the provider's reach while it waits to be read.
const REACH_MARGIN: Duration = Duration::from_secs(3_600);

/// A type that first comes this soon after its account was subscribed from the start, and may have been missed until then.
const TYPE_GRACE: Duration = Period::days(1).0;

const BEFORE_FIRST_SEEN: &str = "before_first_seen";
const BEFORE_KEYS_KEPT: &str = "before_receipts";

/// One scan of one type of one account.
pub(super) struct PlannedScan {
    pub window: Window,
    /// Where the watermark may go once the scan is whole. `None` if that would pass unread records.
    pub through: Option<Time>,
}

pub(crate) struct Plan {
    pub(super) accounts: Vec<(String, Vec<PlannedScan>)>,
    /// What is left out, and why.
    pub omissions: Vec<AccountError>,
}

/// Checks a request, and fixes its end.
pub(super) fn order(source: &Source, request: ReconcileRequest, now: Time) -> Result<Order> {
    let records = records_of(source)?;
    for name in &request.types {
        let checked = records.check_type(name);
        checked.map_err(|why| Problem::invalid(format!("types: {name:?}: {why}")))?;
    }
    if request.from.is_none() && request.backfill {
        return Err(Problem::invalid("backfill needs from; give the time to go back to").into());
    }
    let end = request.to.unwrap_or(now).min(now);
    if request.from.is_some_and(|from| from >= end) {
        return Err(Problem::invalid("from must be in the past, and before to").into());
    }
    Ok(Order {
        to: (request.to.unwrap_or(now - schedule::settle(source))).min(now),
        scheduled: false,
        request,
    })
}

/// Gives each type, and since when it has been expected.
fn types(
    tx: &mut Tx<'_>,
    catalog: &Catalog,
    source: &Source,
    order: &Order,
    seen: &[TypeRow],
) -> Result<BTreeMap<String, Time>> {
    let records = records_of(source)?;
    let scheduled = schedule::types(tx, source)?;
    let mut names = order.request.types.clone();
    if names.is_empty() && !order.scheduled {
        names.extend(scheduled.into_keys());
        // If nothing has arrived to go by, what the hooks wait for must do.
        if names.is_empty() {
            let hooks = catalog.hooks_of(catalog.workspace(source.row.workspace)?);
            let hooks = hooks.filter(|hook| {
                !hook.row.deleted && hook.config.source.as_ref() == Some(&source.row.name)
            });
            names.extend(hooks.flat_map(|hook| hook.config.topics.clone()));
        }
        names.extend(source.config.subscriptions.iter().cloned());
        names.retain(|name| records.check_type(name).is_ok());
        if names.is_empty() {
            let name = &source.row.name;
            let detail = format!(
                "{name} has received no type that can be reconciled; name some with types, or under [sources.{name}.reconcile] every"
            );
            return Err(Problem::refused("nothing_to_reconcile", detail).into());
        }
    }
    let since = |name: String| {
        let row = seen.iter().find(|row| row.event_type == name);
        (name, row.map(|row| row.first_seen_at).unwrap_or_default())
    };
    Ok(names.into_iter().map(since).collect())
}

struct Planner<'a> {
    order: &'a Order,
    /// No watermark passes this, since the provider may not list younger records yet.
    settled: Time,
    now: Time,
    /// For [`Window::delivered`].
    delivered: Vec<String>,
    omissions: Vec<AccountError>,
}

impl Planner<'_> {
    fn omit(&mut self, account: &str, code: &str, message: String) {
        let of_account = self.omissions.iter().rev();
        let mut of_account = of_account.take_while(|it| it.account == account);
        if of_account.all(|it| it.code != code) {
            self.omissions.push(AccountError {
                account: account.to_owned(),
                event_type: None,
                code: code.to_owned(),
                message,
            });
        }
    }

    fn planned(
        &mut self,
        account: &AccountRow,
        (event_type, since): (&String, &Time),
        watermark: Option<Time>,
        reach: Option<Duration>,
    ) -> Option<PlannedScan> {
        let request = &self.order.request;
        let name = &account.name;
        let start = schedule::expected_since(account).max(*since);
        let unread = watermark.map_or(start, |through| through.max(start));
        let asked = request.from.unwrap_or((unread - OVERLAP).max(start));
        let seen = account.first_seen_at;
        let kept = self.now - KEYS_KEPT.0;
        let unasked = request.from.is_none().then_some(LONGEST_UNASKED.0);
        let reach = reach.or(unasked).map(|it| self.now - it + REACH_MARGIN);
        let mut from = asked;
        if request.from.is_some() && !request.backfill {
            if from < seen {
                from = seen;
                let why = format!(
                    "{name} was first seen at {seen}, so all before that would look missing"
                );
                self.omit(name, BEFORE_FIRST_SEEN, why);
            }
            if account.active && from < account.switched_at {
                from = account.switched_at;
                let why = format!(
                    "{name} was installed again at {from}, so what it did while uninstalled would look missing"
                );
                self.omit(name, BEFORE_FIRST_SEEN, why);
            }
            if request.types.is_empty() && from < *since && *since > seen + TYPE_GRACE {
                from = *since;
                let why = format!(
                    "{event_type} was first expected at {from}; to look further back, name it in types"
                );
                self.omit(name, "before_type_seen", why);
            }
            if from < kept {
                from = kept;
                let why = format!(
                    "receipts are kept for {KEYS_KEPT}, so all before {kept} would look missing"
                );
                self.omit(name, BEFORE_KEYS_KEPT, why);
            }
        }
        if let Some(reach) = reach.filter(|reach| from < *reach) {
            from = reach;
            let why = format!("what happened before {reach} is beyond the provider's records");
            self.omit(name, "beyond_records", why);
        }
        let through = self.order.to.min(self.settled);
        let to = self.order.to;
        (from < to).then(|| PlannedScan {
            window: Window {
                event_type: event_type.clone(),
                delivered: self.delivered.clone(),
                from,
                to,
            },
            through: (!request.dry_run && asked <= unread && through > seen).then_some(through),
        })
    }
}

impl Plan {
    /// A problem that this gives says why nothing can be reconciled.
    pub fn of(
        tx: &mut Tx<'_>,
        apis: &ProviderApis,
        catalog: &Catalog,
        source: &Source,
        order: &Order,
        now: Time,
    ) -> Result<Self> {
        let id = source.row.id;
        let named = order.request.account.as_deref();
        let mut rows = accounts::list(tx, id, named)?;
        if let (Some(name), []) = (named, &rows[..]) {
            return Err(Problem::not_found(format!("account named {name:?}")).into());
        }
        rows.retain(|row| row.active || named.is_some());
        let is_on = |row: &AccountRow| row.enabled || named.is_some();
        let (rows, off): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_on);
        let is_usable = |row: &AccountRow| catalog.has_credentials(source, &row.name);
        let (usable, unusable): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_usable);
        let name = &source.row.name;
        let remedy = format!("add them under [sources.{name}.accounts] or [sources.{name}.api]");
        if usable.is_empty() {
            let whom = named.unwrap_or("any active account");
            let detail = if !unusable.is_empty() {
                format!("{name} has no credentials for {whom}; {remedy}")
            } else if off.is_empty() {
                format!(
                    "{name} has no active account; add one, with its credentials, under [sources.{name}.accounts]"
                )
            } else {
                format!("every account of {name} is switched off; name one, or switch it on")
            };
            return Err(Problem::refused("no_credentials", detail).into());
        }
        let seen = accounts::types(tx, id)?;
        let types = types(tx, catalog, source, order, &seen)?;
        let config = source.config.reconcile.as_ref();
        let named_in_every = config.is_some_and(|it| !it.every.is_empty());
        let is_default = order.request.types.is_empty() && !named_in_every;
        let seen = seen.into_iter();
        let delivered = seen.filter(|row| is_default && row.delivered && row.event_type != "*");
        let marks = accounts::watermarks(tx, id, named)?;
        let marks = marks.iter();
        let marks = marks.filter_map(|it| Some(((&it.account, &it.event_type), it.through?)));
        let marks: HashMap<_, _> = marks.collect();
        let mut planner = Planner {
            order,
            settled: now - schedule::settle(source),
            now,
            delivered: delivered.map(|row| row.event_type).collect(),
            omissions: Vec::new(),
        };
        let mut accounts = Vec::new();
        for row in &usable {
            let access = apis.access(catalog, source, &row.name);
            let records = records_of(source)?;
            let reach = records.reach(&access);
            let watermark = |name| marks.get(&(&row.name, name)).copied();
            let plan = |it: (_, _)| planner.planned(row, it, watermark(it.0), reach);
            let mut scans: Vec<_> = types.iter().filter_map(plan).collect();
            // A hook should hear of a resource before it hears of a change to it.
            scans.sort_by_key(|planned| !records.is_creation(&planned.window.event_type));
            accounts.push((row.name.clone(), scans));
        }
        for row in unusable.iter().filter(|_| !order.scheduled) {
            let why = format!("there are no credentials for {}; {remedy}", row.name);
            planner.omit(&row.name, "no_credentials", why);
        }
        for row in off.iter().filter(|_| !order.scheduled) {
            let why = format!("{} is switched off; name it, or switch it on", row.name);
            planner.omit(&row.name, Refusal::AccountDisabled.as_str(), why);
        }
        Ok(Self {
            accounts,
            omissions: planner.omissions,
        })
    }

    /// Refuses a window that was asked to begin where everything would look missing.
    pub fn refuse_if_early(&self) -> Result<()> {
        let is_early =
            |it: &&AccountError| [BEFORE_FIRST_SEEN, BEFORE_KEYS_KEPT].contains(&&*it.code);
        let Some(it) = self.omissions.iter().find(is_early) else {
            return Ok(());
        };
        let remedy = "begin later, or set backfill, with the knownIds that the app already has";
        Err(Problem::refused(&it.code, format!("{}; {remedy}", it.message)).into())
    }
}
