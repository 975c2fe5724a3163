//! The audit log, in words.

use askama::Template;
use rehook_model::api::{AuditEntry, Page};
use rehook_model::{BatchId, EventId, Filter, ReconciliationId, RecoveryId, RunId, Time};
use rehook_wording::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::dashboard::{Screen, View, render, words};

#[derive(Template)]
#[template(path = "workspace/audit.html")]
struct Audit {
    view: View,
    entries: Page<AuditEntry>,
}

/// One detail of an entry. A flag that is set has only its label.
struct Detail {
    label: String,
    value: String,
    href: Option<String>,
}

fn action_label(entry: &AuditEntry) -> String {
    let label = match entry.action.as_str() {
        "replay" => "Replayed a run",
        "retry" => "Retried a run",
        "cancel" => "Cancelled a run",
        "deploy" => "Deployed",
        "reconcile" => "Reconciled a source",
        "erase" => "Erased data",
        "erase.skip" => "Skipped an erasure",
        "test.live" => "Ran a live test",
        "plan.set" => "Changed the plan",
        "account.put" => "Saved an account",
        "account.enable" => "Enabled an account",
        "account.disable" => "Disabled an account",
        "account.delete" => "Deleted an account",
        "quarantine.release" => "Released the quarantine",
        "batch.cancel" => "Cancelled a batch",
        "batch.dismiss" => "Dismissed a batch",
        "recovery.cancel" => "Cancelled a recovery",
        other => match other.split_once('.') {
            Some((noun, verb)) => &format!("{}ed a {noun}", verb.trim_end_matches('e')),
            None => other,
        },
    };
    words::label(label)
}

/// Names an entry's target, in such a way that a single team never sees its workspace's name.
fn target_name(entry: &AuditEntry) -> &str {
    match entry.action.as_str() {
        "deploy" => "project",
        "plan.set" => "plan",
        _ => &entry.target,
    }
}

/// Returns the address of the page for whatever has this id.
fn page_of(id: &str) -> Option<String> {
    let lists = [
        (id.parse::<RunId>().is_ok(), "runs"),
        (id.parse::<EventId>().is_ok(), "events"),
        (id.parse::<BatchId>().is_ok(), "batches"),
        (id.parse::<RecoveryId>().is_ok(), "recover"),
        (id.parse::<ReconciliationId>().is_ok(), "reconciliations"),
    ];
    let (_, list) = lists.into_iter().find(|(is_its, _)| *is_its)?;
    Some(format!("/{list}/{id}"))
}

impl Audit {
    fn target_page(&self, entry: &AuditEntry) -> Option<String> {
        let target = &entry.target;
        match entry.action.split('.').next().unwrap_or_default() {
            _ if entry.action == "source.delete" => None,
            "hook" => Some(format!("/hooks/{target}/versions")),
            "source" | "account" | "quarantine" | "reconcile" => Some(format!("/sources/{target}")),
            "token" => self.view.is_admin().then(|| format!("/tokens#{target}")),
            "plan" | "workspace" => Some("/usage#plan".to_owned()),
            "deploy" => Some("/hooks".to_owned()),
            _ => page_of(target),
        }
    }

    fn details(&self, entry: &AuditEntry) -> Vec<Detail> {
        let mut details = Vec::new();
        self.gather("", &entry.details, &mut details);
        details
    }

    /// Flattens `value` into `details`, leaving out what is empty, zero or off.
    fn gather(&self, name: &str, value: &Value, details: &mut Vec<Detail>) {
        let text = match value {
            Value::Object(fields) => match Filter::deserialize(value) {
                Ok(filter) if name == "filter" => filter.in_words(&self.view.zone),
                _ => {
                    let is_told = |key: &str| key != "unchanged" && key != "asOf";
                    for (key, value) in fields.iter().filter(|(key, _)| is_told(key)) {
                        match name {
                            "" | "request" | "tally" => self.gather(key, value, details),
                            outer => self.gather(&format!("{outer} {key}"), value, details),
                        }
                    }
                    return;
                }
            },
            Value::Bool(true) => String::new(),
            Value::Bool(false) if name == "replay" => "no".to_owned(),
            Value::Number(number) if number.as_u64() != Some(0) || name == "actionLimit" => {
                (number.as_u64()).map_or_else(|| number.to_string(), words::number)
            }
            Value::String(text) => match text.parse::<Time>() {
                Ok(at) if ["from", "to"].contains(&name) => {
                    self.view.local(at).strftime("%b %-d, %H:%M").to_string()
                }
                _ => text.clone(),
            },
            Value::Array(items) if !items.is_empty() => listed(items),
            _ => return,
        };
        details.push(Detail {
            label: spaced(name),
            href: page_of(&text),
            value: text,
        });
    }
}

fn listed(items: &[Value]) -> String {
    const MOST_NAMED: usize = 5;
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), Into::into);
    let named: Vec<_> = items.iter().take(MOST_NAMED).map(text).collect();
    match items.len() - named.len() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// `skipCompleted` reads `skip completed`.
fn spaced(name: &str) -> String {
    let letters = name.trim_end_matches("Id").chars().flat_map(|letter| {
        let space = letter.is_ascii_uppercase().then_some(' ');
        space.into_iter().chain([letter.to_ascii_lowercase()])
    });
    letters.collect()
}

pub(super) async fn list(view: View) -> Screen {
    let page = view.only_paging()?;
    let entries = view.engine.workspaces(&view.caller).audit(page).await?;
    render(Audit { view, entries })
}
