//! How a reconciliation ends: its record, and the alerts that it opens and clears.

use std::collections::HashSet;

use rehook_model::ReconciliationId;
use rehook_model::api::{AccountError, AlertKind, JobState, Reconciliation, SubscriptionFinding};
use rehook_store::jobs::Lease;
use rehook_store::{accounts, reconciliations};

use super::order::Order;
use super::schedule;
use crate::base::{Result, Source, Transaction};
use crate::features::alerts::open::set_alert;

/// How many errors, and how many findings, a record keeps. Each account also shows its own errors.
const MOST_KEPT: usize = 1_000;

#[derive(Default)]
pub(super) struct Outcome {
    /// Scans that were not read whole.
    pub failures: Vec<AccountError>,
    /// What was left out or cannot be had, though no scan failed.
    pub omissions: Vec<AccountError>,
    pub findings: Vec<SubscriptionFinding>,
    /// Some account was reconciled whole.
    pub has_success: bool,
    /// Some account's subscriptions could not be checked.
    pub has_unchecked: bool,
}

/// The first of `troubles`, which are accounts and their messages, and how many other accounts have one.
fn summary<'a>(mut troubles: impl Iterator<Item = (&'a String, &'a String)>) -> Option<String> {
    let (account, message) = troubles.next()?;
    let others = troubles.map(|it| it.0).filter(|other| *other != account);
    Some(match others.collect::<HashSet<_>>().len() {
        0 => format!("{account}: {message}"),
        others => format!("{account}: {message} (other accounts affected: {others})"),
    })
}

impl Outcome {
    pub fn absorb(&mut self, other: Self) {
        self.failures.extend(other.failures);
        self.omissions.extend(other.omissions);
        self.findings.extend(other.findings);
        self.has_success |= other.has_success;
        self.has_unchecked |= other.has_unchecked;
    }

    pub fn finish(
        self,
        tx: &mut Transaction<'_>,
        source: &Source,
        lease: Lease,
        order: &Order,
    ) -> Result<()> {
        let now = tx.now();
        let id = ReconciliationId(lease.job.key);
        let Some(running) = reconciliations::get(tx, source.row.workspace, id, now)? else {
            return Ok(lease.finish(tx)?);
        };
        let errors = self.failures.iter().chain(&self.omissions);
        let report = Reconciliation {
            state: match self.has_success {
                true => JobState::Completed,
                false => JobState::Failed,
            },
            errors: errors.take(MOST_KEPT).cloned().collect(),
            subscriptions: self.findings.iter().take(MOST_KEPT).cloned().collect(),
            ..running
        };
        reconciliations::finish(tx, lease, &report)?;
        if !report.dry_run {
            self.raise_alerts(tx, source, order, &report)?;
        }
        Ok(())
    }

    /// An alert is cleared only by a reconciliation that would have seen its cause.
    fn raise_alerts(
        &self,
        tx: &mut Transaction<'_>,
        source: &Source,
        order: &Order,
        report: &Reconciliation,
    ) -> Result<()> {
        let name = &source.row.name;
        let request = &order.request;
        let is_of_all = request.account.is_none() && self.has_success;
        let failures = self.failures.iter().map(|it| (&it.account, &it.message));
        let failure = match summary(failures) {
            None => earlier_failure(tx, source)?,
            failure => failure,
        };
        let findings = self.findings.iter().map(|it| (&it.account, &it.message));
        let id = report.id;
        let gaps = report.gaps;
        let recovered = report.recovered;
        let missed = (gaps > 0 && !request.backfill).then(|| {
            format!(
                "{name} missed deliveries: {id} found {gaps} and recovered {recovered}. \
                 Check that the provider can reach this server."
            )
        });
        let failure = failure.map(|cause| format!("{name} cannot be reconciled whole. {cause}"));
        let missing = summary(findings)
            .map(|cause| format!("A subscription of {name} was not in order. {cause}"));
        let checked_all = is_of_all && !self.has_unchecked;
        let alerts = [
            (AlertKind::GapsFound, missed, is_of_all && !request.backfill),
            (AlertKind::ReconcileFailed, failure, true),
            (AlertKind::SubscriptionMissing, missing, checked_all),
        ];
        for (kind, text, may_clear) in alerts {
            if text.is_some() || may_clear {
                set_alert(tx, source.row.workspace, kind, name, text)?;
            }
        }
        Ok(())
    }
}

/// Why an earlier reconciliation left a watermark of the schedule where it still is.
fn earlier_failure(tx: &mut Transaction<'_>, source: &Source) -> Result<Option<String>> {
    let id = source.row.id;
    let catalog = tx.catalog()?;
    let types = schedule::types(tx, source)?;
    let all = accounts::list(tx, id, None)?;
    let watched = all.iter().filter(|it| it.is_watched());
    let active: HashSet<_> = watched.map(|it| &it.name).collect();
    let mut marks = accounts::watermarks(tx, id, None)?;
    marks.retain(|it| types.contains_key(&it.event_type) && active.contains(&it.account));
    marks.retain(|it| it.error.is_some() && catalog.has_credentials(source, &it.account));
    let marks = marks.iter();
    let failed = marks.filter_map(|it| Some((&it.account, it.error.as_ref()?)));
    Ok(summary(failed))
}
