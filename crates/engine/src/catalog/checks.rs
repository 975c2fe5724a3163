//! Whether settings can be used, be they from a project folder or from the API.

use rehook_model::config::{ConfigError, HookConfig, Project, SourceConfig, check_name};
use rehook_providers::provider;

use crate::attempt::Mailer;
use crate::reconcile;

/// Checks all of a project but its scripts.
pub fn check(project: &Project) -> Result<(), ConfigError> {
    for (name, source) in &project.sources {
        check_name(name).map_err(|error| error.within(&["sources"]))?;
        check_source(source).map_err(|error| error.within(&["sources", name]))?;
    }
    for (name, hook) in &project.hooks {
        check_name(name).map_err(|error| error.within(&["hooks"]))?;
        source_in(project, hook)
            .and_then(|source| check_hook(hook, source))
            .map_err(|error| error.within(&["hooks", name]))?;
    }
    if let Some(plan) = &project.plan {
        plan.check().map_err(|error| error.within(&["plan"]))?;
    }
    crate::alerts::check(project).map_err(|error| error.within(&["alerts"]))?;
    project.email.iter().try_for_each(|email| {
        Mailer::new(email)
            .map(drop)
            .map_err(|error| error.within(&["email"]))
    })
}

fn source_in<'a>(
    project: &'a Project,
    hook: &HookConfig,
) -> Result<Option<&'a SourceConfig>, ConfigError> {
    let find = |name: &String| {
        let missing = || {
            no_such_source(
                name,
                &format!("add [sources.{name}]"),
                project.sources.keys(),
            )
        };
        project.sources.get(name).ok_or_else(missing)
    };
    hook.source.as_ref().map(find).transpose()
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
    reconcile::check_settings(source)
}

pub(super) fn check_hook(
    hook: &HookConfig,
    source: Option<&SourceConfig>,
) -> Result<(), ConfigError> {
    hook.check()?;
    if let Some(source) = source {
        let mut topics = hook.topics.iter();
        topics
            .try_for_each(|topic| provider(source.provider).check_type(topic))
            .map_err(|remedy| ConfigError::at("topics", remedy))?;
    }
    let usable = match (&hook.signing_secret, source) {
        (None, _) => return Ok(()),
        (Some(secret), Some(source)) => {
            provider(source.provider).check_secret(source, secret.expose())
        }
        (Some(_), None) => {
            Err("a forward is signed in its source's scheme; give the hook a source")
        }
    };
    usable.map_err(|remedy| ConfigError::at("signing_secret", remedy))
}
