//! The list of sources, and the status page of one.

use askama::Template;
use http::HeaderMap;
use http::header::HOST;
use rehook_model::Time;
use rehook_model::api::{Alert, AlertKind, AlertState, JobState, Reconciliation, Source};
use rehook_model::config::ProviderKind;

use crate::dashboard::{Frame, Screen, View, first_page, render, words};
use crate::extract::Path;

pub(super) fn provider_name(provider: &ProviderKind) -> String {
    match provider {
        ProviderKind::Github => "GitHub".to_owned(),
        ProviderKind::Standard => "Standard Webhooks".to_owned(),
        other => words::label(other.as_str()),
    }
}

pub(crate) fn keeps_records(source: &Source) -> bool {
    source.provider.has_api()
}

/// Returns the watermark of the type that is furthest behind.
pub(crate) fn complete_through(source: &Source) -> Option<Time> {
    source.complete_through.values().copied().min().flatten()
}

#[derive(Template)]
#[template(path = "sources/list.html")]
struct List {
    view: View,
    sources: Vec<Source>,
    base: String,
}

pub(super) async fn list(view: View, headers: HeaderMap) -> Screen {
    let sources = view.engine.sources(&view.caller).list().await?.items;
    let base = base_url(&view, &headers);
    render(List {
        view,
        sources,
        base,
    })
}

/// Without a `public_url`, the best guess is where the viewer has reached the server.
fn base_url(view: &View, headers: &HeaderMap) -> String {
    if let Some(url) = view.engine.public_url() {
        return url.as_str().trim_end_matches('/').to_owned();
    }
    let is_secure = (headers.get("x-forwarded-proto")).is_some_and(|it| it == "https");
    let scheme = if is_secure { "https" } else { "http" };
    let host = headers.get(HOST).and_then(|it| it.to_str().ok());
    host.map_or_else(String::new, |host| format!("{scheme}://{host}"))
}

#[derive(Template)]
#[template(path = "sources/status.html")]
struct Status {
    view: View,
    source: Source,
    base: String,
    hooks: Vec<String>,
    alerts: Vec<Alert>,
    /// The latest reconciliation that looked at the subscriptions.
    check: Option<Reconciliation>,
}

impl Status {
    fn declares_no_subscription(&self) -> bool {
        let first = (self.source.settings.get("subscriptions")).and_then(|list| list.get(0));
        self.source.provider == ProviderKind::Shopify && first.is_none()
    }

    fn lacks_subscription(&self) -> bool {
        (self.alerts.iter()).any(|it| it.kind == AlertKind::SubscriptionMissing)
    }
}

pub(super) async fn show(view: View, Path(name): Path<String>, headers: HeaderMap) -> Screen {
    let Frame { engine, caller, .. } = &*view;
    let reconciliations = engine.reconciliations(caller);
    let (source, hooks, alerts, reconciliations) = tokio::try_join!(
        async { engine.sources(caller).get(&name).await },
        async { engine.hooks(caller).list().await },
        engine.alerts(caller, Some(AlertState::Open), first_page(1_000)),
        reconciliations.list(&name, first_page(20)),
    )?;
    let hooks = (hooks.items.into_iter()).filter(|it| it.source.as_ref() == Some(&source.name));
    let of_sources = [
        AlertKind::SignatureFailures,
        AlertKind::SourceSilent,
        AlertKind::SubscriptionMissing,
        AlertKind::GapsFound,
        AlertKind::ReconcileFailed,
    ];
    let is_its = |it: &Alert| it.subject == source.name && of_sources.contains(&it.kind);
    let has_looked = |it: &Reconciliation| !it.dry_run && it.state != JobState::Running;
    render(Status {
        base: base_url(&view, &headers),
        hooks: hooks.map(|it| it.name).collect(),
        alerts: alerts.items.into_iter().filter(is_its).collect(),
        check: reconciliations.items.into_iter().find(has_looked),
        source,
        view,
    })
}
