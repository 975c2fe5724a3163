//! Whether settings can be used, be they from a project folder or from the API.

use lettre::message::Mailboxes;
use rehook_model::config::{ConfigError, HookConfig, Project, SourceConfig, check_name, http_url};
use rehook_providers::provider;

use crate::base::Result;
use crate::base::mail::Mailer;
use crate::features::reconcile::schedule;

/// Checks all of a project but its scripts.
pub fn check(project: &Project) -> Result<(), ConfigError> {
    for (name, source) in &project.sources {
        check_name(name).map_err(|error| error.within(&["sources"]))?;
        check_source(source).map_err(|error| error.within(&["sources", name]))?;
    }
    for (name, hook) in &project.hooks {
        check_name(name).map_err(|error| error.within(&["hooks"]))?;
        check_project_hook(project, hook).map_err(|error| error.within(&["hooks", name]))?;
    }
    if let Some(plan) = &project.plan {
        plan.check().map_err(|error| error.within(&["plan"]))?;
    }
    check_alerts(project).map_err(|error| error.within(&["alerts"]))?;
    if let Some(email) = &project.email {
        Mailer::new(email).map_err(|error| error.within(&["email"]))?;
    }
    Ok(())
}

fn check_project_hook(project: &Project, hook: &HookConfig) -> Result<(), ConfigError> {
    let source = hook.source.as_ref().and_then(|it| project.sources.get(it));
    if let (Some(name), None) = (&hook.source, source) {
        let remedy = format!("add [sources.{name}]");
        return Err(no_such_source(name, &remedy, project.sources.keys()));
    }
    check_hook(hook, source)
}

pub(super) fn no_such_source<'a>(
    name: &str,
    remedy: &str,
    known: impl Iterator<Item = &'a String>,
) -> ConfigError {
    let others = match known.map(String::as_str).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => none,
        known => format!(", or use one of: {known}"),
    };
    let message = format!("there is no source named {name:?}; {remedy}{others}");
    ConfigError::at("source", message)
}

pub(super) fn check_source(source: &SourceConfig) -> Result<(), ConfigError> {
    source.check()?;
    provider(source.provider).check(source)?;
    schedule::check_settings(source)
}

pub(super) fn check_hook(
    hook: &HookConfig,
    source: Option<&SourceConfig>,
) -> Result<(), ConfigError> {
    hook.check()?;
    if let Some(source) = source {
        for topic in &hook.topics {
            let checked = provider(source.provider).check_type(topic);
            checked.map_err(|remedy| ConfigError::at("topics", remedy))?;
        }
    }
    let Some(secret) = &hook.signing_secret else {
        return Ok(());
    };
    let usable = match source {
        Some(source) => provider(source.provider).check_secret(source, secret.expose()),
        None => Err("a forward is signed in its source's scheme; give the hook a source"),
    };
    usable.map_err(|remedy| ConfigError::at("signing_secret", remedy))
}

fn check_alerts(project: &Project) -> Result<(), ConfigError> {
    if let Some(url) = &project.alerts.url {
        http_url("url", url.expose())?;
    }
    let Some(email) = &project.alerts.email else {
        return Ok(());
    };
    let mailboxes = email.parse::<Mailboxes>().unwrap_or_default();
    if mailboxes.iter().next().is_none() || email.contains(char::is_control) {
        let remedy = "write it as ops@example.com, with commas between several addresses";
        return Err(ConfigError::at("email", remedy));
    }
    if project.email.is_none() {
        let remedy =
            "there is no mail server to send it through; add [email] with smtp_url and from";
        return Err(ConfigError::at("email", remedy));
    }
    Ok(())
}
