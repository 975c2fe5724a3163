//! The run or event that a command is about, and the request that acts on that run.

use std::collections::BTreeMap;
use std::str::FromStr;

use console::style;
use rehook_model::api::Run;
use rehook_model::{BatchId, EventId, Origin, RunId, RunStatus};
use reqwest::Method;
use serde::Serialize;

use crate::client::pauses::Pauses;
use crate::client::records::Records;
use crate::client::{Answer, Client, http};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::say;
use crate::views;

#[derive(Clone)]
pub enum Subject {
    Run(RunId),
    /// By Rehook's id, or by its provider's, which may look like anything.
    Event(String),
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let text = text.trim();
        if text.to_ascii_lowercase().starts_with("run_") {
            text.parse().map(Self::Run)
        } else if text.parse::<BatchId>().is_ok() {
            Err(format!("that is a batch; use `rehook batch show {text}`"))
        } else if text.trim_matches('.').is_empty() {
            Err("give the id of a run or of an event".to_owned())
        } else {
            Ok(Self::Event(text.to_owned()))
        }
    }
}

impl Subject {
    /// The event that was named, or the run's.
    pub async fn event_id(&self, records: &Records) -> Result<EventId> {
        Ok(match self {
            Self::Run(id) => records.run(*id).await?.value.event_id,
            Self::Event(id) => records.event(id).await?.value.id,
        })
    }

    /// The run that was named, or the event's latest; `None` if no hook has run on the event.
    pub async fn run(&self, records: &Records, hook: Option<&str>) -> Result<Option<Run>> {
        if let Self::Run(id) = self {
            let run = records.run(*id).await?.value;
            if let Some(hook) = hook.filter(|hook| *hook != run.hook) {
                let owner = &run.hook;
                let message = format!("{id} is a run of {owner}, not of {hook}; leave out --hook");
                return Err(Failure::usage(message));
            }
            return Ok(Some(run));
        }
        let event = self.event_id(records).await?;
        let runs = records.runs_of(event, hook).await?.into_iter();
        let real = runs.filter(|run| run.origin != Origin::Test);
        let mut latest: BTreeMap<String, Run> = real.map(|run| (run.hook.clone(), run)).collect();
        if latest.len() > 1 {
            let hooks = latest.into_keys().collect::<Vec<_>>().join(", ");
            let message = format!("several hooks ran on {event}; choose with --hook: {hooks}");
            return Err(Failure::usage(message));
        }
        Ok(latest.pop_first().map(|(_, run)| run))
    }

    /// Finds the run that `verb` is to act on.
    pub async fn choose(
        &self,
        context: &Context,
        hook: Option<&str>,
        verb: &'static str,
    ) -> Result<Chosen> {
        let client = Client::connect(context).await?;
        let records = Records::Served(client.clone());
        let Some(run) = self.run(&records, hook).await? else {
            let who = hook.map_or("no hook has".to_owned(), |hook| format!("{hook} has not"));
            let remedy = "`rehook test <hook> --event <id> --live` runs a hook on it";
            let message = format!("{who} run on this event, so there is nothing to {verb}");
            return Err(format!("{message}; {remedy}").into());
        };
        Ok(Chosen { client, run, verb })
    }
}

pub struct Chosen {
    pub client: Client,
    pub run: Run,
    verb: &'static str,
}

impl Chosen {
    /// Posts `body` to the run's route, and prints the exchange and the run it answers with.
    pub async fn act(self, context: &Context, body: &impl Serialize, wait: bool) -> Result {
        let Self { client, run, verb } = self;
        let path = ["runs", &run.id.to_string(), verb];
        say!("POST {}", http::shown(&client.url(&path)));
        let response = http::send(client.request(Method::POST, &path, &[]).json(body)).await?;
        views::http_status(response.status());
        let mut answer = Answer::<Run>::read(response).await?;
        if wait {
            answer = settled(&Records::Served(client), answer.value.id).await?;
        }
        answer.show(|run| {
            say!();
            views::run::summary(run);
            let inspect = context.command(["inspect", &run.id.to_string()]);
            say!("\n{} {inspect}", style("Details:").dim());
        });
        Failure::unless(!wait || answer.value.status == RunStatus::Succeeded)
    }
}

/// Waits for the run to finish, or for an attempt to fail: its next may be days away.
async fn settled(records: &Records, id: RunId) -> Result<Answer<Run>> {
    let mut pauses = Pauses::default();
    loop {
        pauses.wait().await;
        let answer = records.run(id).await?;
        let status = answer.value.status;
        if status.is_finished() || status == RunStatus::ScheduledRetry {
            return Ok(answer);
        }
    }
}
