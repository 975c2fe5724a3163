//! Folds records into what people read about one run.

use std::collections::HashMap;

use serde_json::value::{RawValue, to_raw_value};

use super::{Ask, Begin, Class, FailureKind, Forwarded, Issued, Key, Outcome, Record};
use crate::api::{
    Action, ActionKind, ActionReply, ActionRequest, ActionStatus, Attempt, Json, Log, Progress,
    Step, header_map,
};
use crate::script::{Answer, Scope};
use crate::{RunId, Time};

const LONGEST_SHOWN: usize = 64 * 1024;

/// Returns the start of a body as text, with a note of how much was cut.
pub fn shown_text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_SHOWN)]);
    match bytes.len().checked_sub(LONGEST_SHOWN) {
        Some(rest @ 1..) => format!("{text}… ({rest} more bytes)"),
        _ => text.into_owned(),
    }
}

/// Returns `text` as JSON. If masking a secret has made it invalid JSON, it becomes a JSON string.
pub fn to_json(text: &str) -> Json {
    RawValue::from_string(text.to_owned())
        .or_else(|_| to_raw_value(text))
        .unwrap_or_default()
}

/// Describes a request, if it is an action.
pub fn action_view(ask: &Ask, outcome: Option<&Outcome>, attempt: u32, at: Time) -> Option<Action> {
    let description = ask.action.as_ref()?;
    let mut action = Action {
        kind: description.kind,
        target: description.target.clone(),
        write: ask.class.writes(),
        status: ActionStatus::Pending,
        reused: false,
        attempt,
        step: (!ask.scope.is_root()).then(|| ask.scope.label()),
        started_at: at,
        duration_ms: None,
        request: description.request.clone(),
        reply: None,
        error: None,
        child_run_id: None,
    };
    if let Some(outcome) = outcome {
        add_outcome(&mut action, outcome);
    }
    Some(action)
}

fn add_outcome(action: &mut Action, outcome: &Outcome) {
    action.status = match &outcome.failure {
        None => ActionStatus::Completed,
        Some(failure) if failure.kind == FailureKind::Unknown => ActionStatus::Unknown,
        Some(_) => ActionStatus::Failed,
    };
    action.error = outcome.failure.as_ref().map(|it| it.message.clone());
    let value = |json: &String| ActionReply {
        status: None,
        headers: Default::default(),
        body: shown_text(json.as_bytes()),
    };
    action.reply = match &outcome.answer {
        Answer::Value(json) | Answer::Error { details: json, .. } => json.as_ref().map(value),
        Answer::Reply(reply) => Some(ActionReply {
            status: Some(reply.status),
            headers: header_map(&reply.headers),
            body: shown_text(&reply.body),
        }),
    };
}

/// One run's attempts, steps, actions and logs.
#[derive(Debug, Default)]
pub struct History {
    pub attempts: Vec<Attempt>,
    pub steps: Vec<Step>,
    pub actions: Vec<Action>,
    pub logs: Vec<Log>,
    pub output: Option<Json>,
    begin: Begin,
    step_index: HashMap<Key, usize>,
    scopes: Vec<Scope>,
    action_index: HashMap<Key, usize>,
    /// The actions of the chain's earlier runs.
    inherited: HashMap<Key, Action>,
}

impl History {
    /// Folds a run's records. If the run skips completed writes, the records of the chain's earlier
    /// runs must come first.
    pub fn of(run: RunId, records: impl IntoIterator<Item = Record>) -> Self {
        let mut history = Self::default();
        records.into_iter().for_each(|record| history.apply(record));
        if history.begin.run != run.0 && history.begin.run != 0 {
            return Self::default();
        }
        history
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Begin(begin) => self.start(begin),
            Record::Issued(issued) => self.issue(&issued),
            Record::Child { key, run } => {
                if let Some(index) = self.action_index.get(&key) {
                    self.actions[*index].child_run_id = Some(RunId(run));
                }
            }
            Record::Settled { key, at, outcome } => self.settle(key, at, &outcome),
            Record::Adopted { from, to, .. } => {
                if let Some(action) = self.inherited.get(&from).cloned() {
                    self.inherited.insert(to, action);
                }
            }
            Record::Reused { key } => {
                if let Some(action) = self.inherited.get(&key)
                    && !self.action_index.contains_key(&key)
                {
                    self.action_index.insert(key, self.actions.len());
                    self.actions.push(Action {
                        reused: true,
                        attempt: self.begin.attempt,
                        ..action.clone()
                    });
                }
            }
            Record::StepFailed { scope, at, message } => {
                if let Some(index) = self.scopes.iter().rposition(|each| *each == scope) {
                    let step = &mut self.steps[index];
                    step.status = Progress::Failed;
                    step.ended_at = Some(at);
                    step.error = Some(message);
                }
            }
            Record::Log(line) => self.logs.push(Log {
                at: Time::from_ms(line.at_ms),
                attempt: self.begin.attempt,
                level: line.level,
                message: line.message,
            }),
            Record::Suspended => {
                if let Some(attempt) = self.attempts.last_mut() {
                    attempt.status = Progress::Waiting;
                }
            }
            Record::End { at, result } => {
                self.abandon_open_work();
                self.output = result.as_ref().ok().and_then(Option::as_deref).map(to_json);
                if let Some(attempt) = self.attempts.last_mut() {
                    attempt.status = match result {
                        Ok(_) => Progress::Succeeded,
                        Err(_) => Progress::Failed,
                    };
                    attempt.ended_at = Some(at);
                    attempt.error = result.err();
                }
            }
            Record::Forwarded(forwarded) => self.forward(forwarded),
            Record::Draws(_) | Record::Delivered { .. } | Record::Fatal { .. } => {}
        }
    }

    fn start(&mut self, begin: Begin) {
        if begin.run != self.begin.run {
            let mut inherited = std::mem::take(&mut self.inherited);
            let done = self
                .action_index
                .iter()
                .filter(|(_, index)| self.actions[**index].status == ActionStatus::Completed);
            inherited.extend(done.map(|(key, index)| (*key, self.actions[*index].clone())));
            *self = Self {
                inherited,
                ..Self::default()
            };
        }
        self.abandon_open_work();
        self.begin = begin;
        let last = self.attempts.last_mut();
        match last.filter(|attempt| attempt.number == begin.attempt) {
            Some(resumed) => resumed.status = Progress::Running,
            None => self.attempts.push(Attempt {
                number: begin.attempt,
                status: Progress::Running,
                version: begin.version,
                started_at: begin.at,
                ended_at: None,
                error: None,
            }),
        }
    }

    /// Marks what a pass left open when it ended, or was cut off. Sleeps and calls outlive a pass.
    fn abandon_open_work(&mut self) {
        let is_open =
            |it: &Action| it.status == ActionStatus::Pending && it.kind != ActionKind::Call;
        for action in self.actions.iter_mut().filter(|it| is_open(it)) {
            action.status = if action.write {
                ActionStatus::Unknown
            } else {
                ActionStatus::Failed
            };
            action.error = Some("it was cut off before its reply came".to_owned());
        }
        let steps = self.steps.iter_mut();
        for step in steps.filter(|step| step.status == Progress::Running) {
            step.status = Progress::Failed;
        }
    }

    fn issue(&mut self, issued: &Issued) {
        let attempt = self.begin.attempt;
        if let Some(mut action) = action_view(&issued.ask, None, attempt, issued.at) {
            if let Some(key) = issued.idempotency
                && action.kind == ActionKind::Http
            {
                let header = action.request.headers.entry("idempotency-key".to_owned());
                header.or_insert_with(|| format!("{key:032x}"));
            }
            self.action_index.insert(issued.key, self.actions.len());
            return self.actions.push(action);
        }
        let (status, until) = match issued.ask.class {
            Class::Step => (Progress::Running, None),
            Class::Sleep { until } => (Progress::Waiting, Some(until)),
            _ => return,
        };
        let name = issued.ask.scope.label();
        let step = Step {
            name,
            status,
            attempt,
            started_at: issued.at,
            ended_at: None,
            until,
            output: None,
            error: None,
        };
        match self.step_index.get(&issued.key) {
            Some(index) => self.steps[*index] = step,
            None => {
                self.step_index.insert(issued.key, self.steps.len());
                self.scopes.push(issued.ask.scope.clone());
                self.steps.push(step);
            }
        }
    }

    fn settle(&mut self, key: Key, at: Time, outcome: &Outcome) {
        if let Some(index) = self.action_index.get(&key) {
            let action = &mut self.actions[*index];
            action.duration_ms = Some(at.since(action.started_at).as_millis() as u64);
            add_outcome(action, outcome);
        } else if let (Some(index), Answer::Value(value)) =
            (self.step_index.get(&key), &outcome.answer)
        {
            let step = &mut self.steps[*index];
            step.status = Progress::Succeeded;
            step.ended_at = Some(at);
            step.output = value.as_deref().map(to_json);
        }
    }

    fn forward(&mut self, sent: Forwarded) {
        let (action_status, attempt_status) = match sent.error {
            Some(_) => (ActionStatus::Failed, Progress::Failed),
            None => (ActionStatus::Completed, Progress::Succeeded),
        };
        self.actions.push(Action {
            kind: ActionKind::Forward,
            target: Forwarded::target(&sent.url),
            write: true,
            status: action_status,
            reused: false,
            attempt: sent.attempt,
            step: None,
            started_at: sent.at,
            duration_ms: Some(sent.duration_ms),
            request: ActionRequest {
                method: "POST".to_owned(),
                url: sent.url,
                ..ActionRequest::default()
            },
            reply: sent.status.map(|status| ActionReply {
                status: Some(status),
                headers: Default::default(),
                body: sent.reply,
            }),
            error: sent.error.as_ref().map(|error| error.message.clone()),
            child_run_id: None,
        });
        self.attempts.push(Attempt {
            number: sent.attempt,
            status: attempt_status,
            version: sent.version,
            started_at: sent.at,
            ended_at: Some(sent.at + std::time::Duration::from_millis(sent.duration_ms)),
            error: sent.error,
        });
    }
}

impl Forwarded {
    /// Whether apps give this status to a signature that they cannot verify.
    pub fn may_be_a_bad_signature(status: u16) -> bool {
        matches!(status, 400 | 401 | 403)
    }

    /// Returns the target that a forward to `url` is counted under, such as `POST app.example.com`.
    pub fn target(url: &str) -> String {
        format!("POST {}", url.split('/').nth(2).unwrap_or_default())
    }
}
