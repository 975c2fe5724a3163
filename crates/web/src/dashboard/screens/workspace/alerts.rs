//! What needs a person, and where to deal with it.

use askama::Template;
use rehook_model::api::{Alert, AlertKind, AlertState, Page};

use crate::dashboard::{Screen, View, render, words};

#[derive(Template)]
#[template(path = "workspace/alerts.html")]
struct Alerts {
    view: View,
    state: AlertState,
    alerts: Page<Alert>,
}

/// Returns a label, and the address where one acts on the alert.
pub(crate) fn remedy(alert: &Alert) -> (&'static str, String) {
    let logs = |query| format!("/hooks/{}/logs?{query}", alert.subject);
    let source = |tab| format!("/sources/{}{tab}", alert.subject);
    match alert.kind {
        AlertKind::RunsFailing | AlertKind::RetriesExhausted | AlertKind::UnresolvedExpiring => {
            ("See unresolved runs", logs("unresolved=true"))
        }
        AlertKind::AttemptSpike => ("See retries", logs("status=scheduled_retry")),
        AlertKind::BatchPaused => ("See the batch", format!("/hooks/{}/logs", alert.subject)),
        AlertKind::SignatureFailures => ("See the quarantine", source("/quarantine")),
        AlertKind::GapsFound | AlertKind::ReconcileFailed | AlertKind::SubscriptionMissing => {
            ("See reconciliations", source("/reconciliations"))
        }
        AlertKind::SourceSilent => ("See the source", source("")),
        AlertKind::DiskLow => ("See retention", "/usage#plan".to_owned()),
    }
}

pub(super) async fn list(view: View) -> Screen {
    let (page, mut rest) = view.paging()?;
    let state = rest.take("state")?.unwrap_or(AlertState::Open);
    rest.finish()?;
    let alerts = view.engine.alerts(&view.caller, Some(state), page).await?;
    render(Alerts {
        view,
        state,
        alerts,
    })
}
