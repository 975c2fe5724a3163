//! The flags that select runs.

use heck::ToKebabCase;
use jiff::Timestamp;
use rehook_model::eligibility::Refusal;
use rehook_model::{Edge, Filter, Time};

use crate::failure::{Failure, Result};
use crate::output::text::LOCAL_ZONE;

#[derive(clap::Args)]
#[group(id = "filters")]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Any of: pending, running, waiting, scheduled_retry, succeeded, failed, cancelled, unprocessed
    #[arg(long)]
    status: Vec<String>,
    /// Any of: webhook, api, poller, replayed, reconciled, called, test
    #[arg(long)]
    origin: Vec<String>,
    /// The id of an order, a product or the like
    #[arg(long, alias = "resource", value_name = "ID")]
    resource_id: Option<String>,
    /// The shop, or other account
    #[arg(long)]
    account: Option<String>,
    /// The event's type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Created since: 2026-10-18, "2026-10-18 09:00", RFC 3339, or an age such as 3h
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    from: Option<Time>,
    /// Created up to; a date includes that day
    #[arg(long, value_name = "TIME", value_parser = end_time)]
    to: Option<Time>,
    /// The chain's latest run is failed, unprocessed or awaiting a retry
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    unresolved: Option<String>,
    /// A replay would be accepted now
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    replayable: Option<String>,
    /// Unresolved, with this cause; `rehook errors` lists them
    #[arg(long, value_name = "ID")]
    error_group: Option<String>,
    /// An action failed, even if the run ended well
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    has_failed_actions: Option<String>,
    /// An event's id, or its provider's id for it
    #[arg(long, alias = "event", value_name = "ID")]
    event_id: Option<String>,
    /// Started by this batch
    #[arg(long, value_name = "ID")]
    batch: Option<String>,
    /// Of the events in this recovery's window
    #[arg(long, value_name = "ID")]
    recovery: Option<String>,
    /// This run and later ones
    #[arg(long, value_name = "ID")]
    first_run: Option<String>,
    /// This run and earlier ones
    #[arg(long, value_name = "ID")]
    last_run: Option<String>,
}

impl FilterArgs {
    /// Leaves all validation to the model, so that a flag means what the API's filter does.
    pub fn into_filter(self) -> Result<Filter> {
        let single = [
            ("resourceId", self.resource_id),
            ("account", self.account),
            ("type", self.event_type),
            ("from", self.from.map(|time| time.to_string())),
            ("to", self.to.map(|time| time.to_string())),
            ("unresolved", self.unresolved),
            ("replayable", self.replayable),
            ("errorGroup", self.error_group),
            ("hasFailedActions", self.has_failed_actions),
            ("eventId", self.event_id),
            ("batch", self.batch),
            ("recovery", self.recovery),
            ("firstRun", self.first_run),
            ("lastRun", self.last_run),
        ];
        let given = |(name, value): (_, Option<_>)| Some((name, value?));
        let single = single.into_iter().filter_map(given);
        let status = self.status.into_iter().map(|value| ("status", value));
        let origin = self.origin.into_iter().map(|value| ("origin", value));
        Filter::from_pairs(status.chain(origin).chain(single)).map_err(Failure::Usage)
    }
}

pub fn start_time(text: &str) -> std::result::Result<Time, String> {
    Time::parse_typed(text, Edge::From, &LOCAL_ZONE, Timestamp::now().into())
}

pub fn end_time(text: &str) -> std::result::Result<Time, String> {
    Time::parse_typed(text, Edge::To, &LOCAL_ZONE, Timestamp::now().into())
}

/// The flags that select the same runs again. An age has become its instant.
pub fn as_flags(hook: &str, filter: &Filter, include: &[Refusal]) -> Vec<String> {
    let mut flags = vec!["--hook".to_owned(), hook.to_owned()];
    for (name, value) in filter.to_pairs() {
        let is_switch = matches!(&*name, "unresolved" | "replayable" | "hasFailedActions");
        let is_on = is_switch && value == "true";
        flags.push(format!("--{}", name.to_kebab_case()));
        flags.extend((!is_on).then_some(value));
    }
    for reason in include {
        flags.extend(["--include".to_owned(), reason.to_string()]);
    }
    flags
}

/// Reads a skip reason for `--include`.
pub fn includable(text: &str) -> std::result::Result<Refusal, String> {
    if let Ok(reason) = text.parse::<Refusal>()
        && reason.can_be_included()
    {
        return Ok(reason);
    }
    let reasons = Refusal::ALL.iter().filter(|it| it.can_be_included());
    let names: Vec<&str> = reasons.map(|reason| reason.as_str()).collect();
    Err(format!("only these can be included: {}", names.join(", ")))
}
