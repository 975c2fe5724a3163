//! The deliveries that never became events: those in a quarantine, and those that never came.

use std::collections::BTreeSet;
use std::time::Duration;

use rehook_model::api::{
    AccountError, JobState, ReconcileRequest, Reconciliation, Unknown, UnknownCause,
};
use rehook_model::config::HookConfig;
use rehook_model::{Period, SourceId};
use rehook_providers::scan;
use rehook_store::{quarantine, recoveries};

use super::recovering::{Recovering, window};
use crate::base::{Error, Result, Source};
use crate::features::receive::release::release_quarantine;
use crate::features::reconcile::plan::Plan;
use crate::features::reconcile::schedule;

/// For each source and cause. The reconciliation's own record has them all.
const MOST_NOTES: usize = 100;

fn note(code: UnknownCause, source: &str, message: String) -> Unknown {
    Unknown {
        code,
        source: source.to_owned(),
        account: None,
        event_type: None,
        message,
    }
}

fn cause_of(error: &AccountError) -> UnknownCause {
    match error.code.as_str() {
        "before_first_seen" | "before_type_seen" => UnknownCause::BeforeFirstSeen,
        "before_receipts" | "beyond_records" | "gone" => UnknownCause::OutOfReach,
        "account_disabled" => UnknownCause::SourceNotReconciled,
        _ => UnknownCause::AccountError,
    }
}

/// Notes what a reconciliation that has ended did not read, or may have read too soon.
fn unread(ended: Reconciliation, settle: Period) -> Vec<Unknown> {
    let id = ended.id;
    let source = &ended.source;
    let mut notes = Vec::new();
    if ended.state == JobState::Failed && ended.errors.is_empty() {
        let message = format!("reconciliation {id} failed; recover again");
        notes.push(note(UnknownCause::AccountError, source, message));
    }
    if ended.to > ended.created_at - settle.0 + Duration::from_millis(1) {
        let message = format!(
            "the provider may not list the last {settle} yet; recover again after that time to be sure"
        );
        notes.push(note(UnknownCause::TooRecent, source, message));
    }
    for cause in UnknownCause::ALL.iter().copied() {
        let mut errors = ended.errors.iter().filter(|it| cause_of(it) == cause);
        notes.extend(errors.by_ref().take(MOST_NOTES).map(|error| Unknown {
            account: Some(error.account.clone()).filter(|name| !name.is_empty()),
            event_type: error.event_type.clone(),
            ..note(cause, source, error.message.clone())
        }));
        if errors.next().is_some() {
            let message = format!("reconciliation {id} lists more like these");
            notes.push(note(cause, source, message));
        }
    }
    notes
}

fn listening_for(topics: Vec<String>) -> HookConfig {
    HookConfig {
        topics,
        ..HookConfig::default()
    }
}

/// Gives the reason why a reconciliation of `source`, whose schedule has `types`, does not look for this one.
fn why_left_out(source: &Source, types: &HookConfig, event_type: &str) -> Option<String> {
    let records = scan::records(source.config.provider)?;
    let pattern = listening_for(vec![event_type.to_owned()]);
    let covers_some =
        event_type.contains('*') && types.topics.iter().any(|it| pattern.topic_matcher()(it));
    if let (false, Err(why)) = (event_type.contains('*'), records.check_type(event_type)) {
        return Some(why);
    }
    let is_covered = types.topics.is_empty() || covers_some || types.topic_matcher()(event_type);
    let name = &source.row.name;
    (!is_covered).then(|| {
        format!("it is not reconciled; name it in `every` under [sources.{name}.reconcile], and recover again")
    })
}

pub(super) async fn release(job: &mut Recovering) -> Result<()> {
    if job.state.recovery.dry_run {
        return Ok(());
    }
    let catalog = job.db.catalog().await?;
    for each in &job.state.recovery.sources {
        // One that has been removed since is noted when its reconciliation is refused.
        if let Ok(source) = catalog.source_named(job.db.workspace(), &each.source) {
            release_quarantine(&job.db.db, source).await?;
        }
    }
    Ok(())
}

/// Starts or looks at each source's reconciliation, and gives whether all have ended.
pub(super) async fn reconcile(job: &mut Recovering) -> Result<bool> {
    let db = &job.db;
    let reconciliations = &job.reconciliations;
    let state = &mut job.state;
    let recovery = &mut state.recovery;
    let request = ReconcileRequest {
        from: Some(recovery.from),
        // A recovery's window includes its end, and a reconciliation's does not.
        to: Some(recovery.to + Duration::from_millis(1)),
        account: recovery.account.clone(),
        dry_run: recovery.dry_run,
        ..ReconcileRequest::default()
    };
    // A window that begins too early is not refused, but the part left out is reported.
    let accept: fn(&Plan) -> Result<()> = |_| Ok(());
    for each in &mut recovery.sources {
        let name = each.source.clone();
        if state.reconciled.contains(&name) {
            continue;
        }
        let looked = match each.reconciliation_id {
            Some(id) => reconciliations.get(&id.to_string()).await,
            None => reconciliations.ask(&name, request.clone(), accept).await,
        };
        match looked {
            Ok(found) => {
                each.reconciliation_id = Some(found.id);
                each.checked = found.checked;
                each.gaps = found.gaps;
                each.recovered = found.recovered;
                if found.state == JobState::Running {
                    continue;
                }
                let findings = found.subscriptions.iter().take(MOST_NOTES);
                each.subscriptions = findings.cloned().collect();
                let catalog = db.db.catalog();
                let source = catalog.source_named(db.workspace(), &name).ok();
                let config = source.and_then(|it| it.config.reconcile.clone());
                let settle = config.unwrap_or_default().settle;
                state.unknown.extend(unread(found, settle));
            }
            Err(Error::Problem(problem)) => {
                let cause = UnknownCause::SourceNotReconciled;
                state.unknown.push(note(cause, &name, problem.detail));
            }
            Err(error) => return Err(error),
        }
        state.reconciled.push(name);
    }
    Ok(state.reconciled.len() == recovery.sources.len())
}

/// Lists all that cannot be known, given the types that hooks ran on in the window.
pub(super) async fn unknowns(
    job: &mut Recovering,
    types: BTreeSet<(SourceId, String)>,
) -> Result<Vec<Unknown>> {
    let catalog = job.db.catalog().await?;
    let workspace = job.db.workspace();
    let mut notes = job.state.unknown.clone();
    for index in 0..job.state.recovery.sources.len() {
        let name = job.state.recovery.sources[index].source.clone();
        let reconciliation_id = job.state.recovery.sources[index].reconciliation_id;
        let Ok(source) = catalog.source_named(workspace, &name) else {
            continue;
        };
        if !job.state.reconciled.contains(&name) {
            let message = "the recovery was cancelled before it had read the provider's records; recover again";
            let cause = UnknownCause::SourceNotReconciled;
            notes.push(note(cause, &name, message.to_owned()));
        }
        let id = source.row.id;
        let recovery = job.state.recovery.clone();
        let known = catalog.clone();
        let read = source.clone();
        let counted = job.db.db.scan(move |tx| {
            let held = recoveries::quarantined(tx, id, window(&recovery, workspace))?;
            let scheduled = schedule::complete_through(tx, &known, &read)?;
            Ok((held, quarantine::totals(tx, id)?, scheduled))
        });
        let (held, totals, scheduled) = counted.await?;
        job.state.recovery.sources[index].quarantined = held;
        if held > 0 {
            let message = format!(
                "the quarantine holds {held} of the window's deliveries, which none of the source's secrets \
                     verifies; if they are genuine, add their secret to `secrets` and deploy"
            );
            notes.push(note(UnknownCause::StillQuarantined, &name, message));
        }
        let from = job.state.recovery.from;
        if let Some(last) = totals.last_dropped_at.filter(|last| *last >= from) {
            let message = format!(
                "the quarantine had no room for some refused deliveries ({} in all, the last at {last}); \
                     only reconciliation can bring those back",
                totals.dropped
            );
            notes.push(note(UnknownCause::QuarantineDropped, &name, message));
        }

        let only = job.state.recovery.hook.as_ref();
        let listened_for = catalog
            .hooks_of(catalog.workspace(workspace)?)
            .filter(|hook| !hook.row.deleted && hook.config.source.as_ref() == Some(&name))
            .filter(|hook| only.is_none_or(|only| *only == hook.row.name))
            .flat_map(|hook| &hook.config.topics);
        let seen = types.iter().filter(|it| it.0 == id).map(|it| &it.1);
        let wanted: BTreeSet<&String> = seen.chain(listened_for).collect();
        let subscribed = source.config.subscriptions.iter();
        let subscribed = subscribed.filter(|_| !scheduled.is_empty());
        let scheduled = listening_for(scheduled.keys().chain(subscribed).cloned().collect());
        let left_out = wanted.into_iter().filter_map(|event_type| {
            let why =
                reconciliation_id.and_then(|_| why_left_out(source, &scheduled, event_type))?;
            Some(Unknown {
                event_type: Some(event_type.clone()),
                ..note(UnknownCause::TypeNotReconciled, &name, why)
            })
        });
        notes.extend(left_out.take(MOST_NOTES));
    }
    notes.sort_by(|a, b| (a.code, &a.source).cmp(&(b.code, &b.source)));
    Ok(notes)
}
