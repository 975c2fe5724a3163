//! One dry run of one event: the real runner, with placeholders for what the journal cannot answer.

use std::sync::Arc;

use parking_lot::Mutex;
use rehook_egress::{Client, public_form};
use rehook_model::api::{
    ActionKind, ActionRequest, ActionStatus, Change, RehearsalOutcome, RehearsedAction,
    RehearsedRun,
};
use rehook_model::eligibility::Refusal;
use rehook_model::event::{Delivery, Facts};
use rehook_model::journal::{
    Ask, Begin, Class, Consent, Description, Execution, Forwarded, Journal, OnChange, Record,
    action_view,
};
use rehook_model::script::{Scope, ScriptEvent, ScriptRun};
use rehook_model::{EventId, Origin, RunId, SourceId};
use rehook_sandbox::{Sandbox, Script};
use rehook_store::events::{self, Stored};
use rehook_store::packing::unpack_delivery;
use rehook_store::runs::{self, Latest};
use rehook_store::{Tx, journal};
use rehook_wording::prelude::*;

use super::stub_effects::{StubEffects, with_change};
use crate::base::runs::lookup::{no_payload, one_event};
use crate::base::{Catalog, Db, Hook, Result};
use crate::runtime::actions::context::ActionContext;
use crate::runtime::execute::executor::Sandboxed;
use crate::runtime::execute::runner::Runner;
use crate::runtime::execute::script::{key_seed, policy, start_of};

/// The input of a dry run: an event, and what the hook's chain on it has done.
pub(super) struct DryRunInput {
    pub event: Option<EventId>,
    pub source: Option<SourceId>,
    pub facts: Facts,
    pub delivery: Delivery,
    pub chain: Option<(Latest, Vec<Record>)>,
}

impl DryRunInput {
    /// An event that a person typed, which is not stored and has no chain.
    pub fn typed(facts: Facts, delivery: Delivery) -> Self {
        Self {
            event: None,
            source: None,
            facts,
            delivery,
            chain: None,
        }
    }

    /// Loads the input of each event, in order. Each event comes with a run of its chain, if it has one.
    pub fn load(tx: &mut Tx<'_>, wanted: Vec<(Stored, Option<RunId>)>) -> Result<Vec<Self>> {
        let mut payloads = events::payloads(tx, wanted.iter().map(|(it, _)| it.event.id))?;
        let mut chains = runs::latest(tx, wanted.iter().filter_map(|(_, run)| *run))?;
        let mut journals = journal::load(tx, chains.values().map(|it| (it.state.id, true)))?;
        let input = |(stored, run): (Stored, Option<RunId>)| {
            let event = stored.event;
            let packed = payloads.remove(&event.id);
            let delivery = unpack_delivery(packed.ok_or_else(|| no_payload(&event))?)?;
            let mut chain = None;
            if let Some(latest) = run.and_then(|run| chains.remove(&run)) {
                let records = journals.remove(&latest.state.id).unwrap_or_default();
                chain = Some((latest, records.unpack()?));
            }
            let facts = Facts {
                event_type: event.event_type,
                account: event.account,
                resource_id: event.resource_id,
                occurred_at: event.occurred_at,
                ..Facts::default()
            };
            Ok(Self {
                event: Some(event.id),
                source: stored.source,
                facts,
                delivery,
                chain,
            })
        };
        wanted.into_iter().map(input).collect()
    }
}

/// What all the dry runs of one request share.
pub(super) struct Player {
    pub db: Db,
    pub guarded: Client,
    pub sandbox: Sandbox,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    /// A forward has no script.
    pub script: Option<Script>,
    pub version: i64,
    pub live_reads: bool,
    pub origin: Origin,
    /// Completed writes that failing code did not reach are reported too, as dropped.
    pub lists_unreached: bool,
}

impl Player {
    /// Live reads are real requests, so the plan has its say on them.
    pub async fn check_reads(&self, of_stored_events: bool) -> Result<()> {
        if !self.live_reads {
            return Ok(());
        }
        if of_stored_events {
            self.catalog.require_replay(self.hook.row.workspace)?;
        }
        let catalog = self.catalog.clone();
        let hook = self.hook.clone();
        let now = self.db.now();
        let gate = self.db.read(move |tx| catalog.gate(tx, &hook, now));
        match gate.await?.limit_reached {
            true => Err(Refusal::ActionLimitReached.problem().into()),
            false => Ok(()),
        }
    }

    /// Without `run`, the hook's chain on the event is looked up.
    pub async fn play_stored(&self, event: String, run: Option<RunId>) -> Result<RehearsedRun> {
        let workspace = self.hook.row.workspace;
        let hook = self.hook.id();
        let input = self.db.read(move |tx| {
            let stored = one_event(tx, workspace, &event)?;
            let run = match run {
                Some(run) => Some(run),
                None => runs::first_run_of(tx, hook, stored.event.id)?,
            };
            Ok(DryRunInput::load(tx, vec![(stored, run)])?.remove(0))
        });
        Ok(self.play(input.await?).await)
    }

    /// Loads the inputs in one read, as on PostgreSQL a read for each costs far more than playing it.
    pub async fn inputs(&self, runs: Vec<(EventId, RunId)>) -> Result<Vec<DryRunInput>> {
        let workspace = self.hook.row.workspace;
        let inputs = self.db.read(move |tx| {
            let find = |(event, run): (EventId, RunId)| {
                Ok((one_event(tx, workspace, &event.to_string())?, Some(run)))
            };
            let wanted = runs.into_iter().map(find).collect::<Result<_>>()?;
            DryRunInput::load(tx, wanted)
        });
        inputs.await
    }

    pub async fn play(&self, input: DryRunInput) -> RehearsedRun {
        let facts = input.facts;
        let node = &self.db.node;
        let now = self.db.now();
        let (latest, records) = input.chain.unzip();
        let records = records.unwrap_or_default();
        let mut report = RehearsedRun {
            run_id: latest.as_ref().map(|latest| latest.state.id),
            event_id: input.event,
            resource_id: facts.resource_id.clone(),
            outcome: RehearsalOutcome::Passes,
            error: None,
            output: None,
            steps: Vec::new(),
            actions: Vec::new(),
            logs: Vec::new(),
        };
        let Some(script) = &self.script else {
            let forward = self.forward(latest.as_ref(), &records);
            report.actions.extend(forward);
            return report;
        };
        let id: RunId = node.ids.next(now);
        let context = Arc::new(ActionContext {
            db: self.db.clone(),
            guarded: self.guarded.clone(),
            catalog: self.catalog.clone(),
            hook: self.hook.clone(),
            source: input.source,
            account: facts.account.clone(),
            run: None,
            reached: Mutex::default(),
        });
        let event_id = input.event.unwrap_or_else(|| node.ids.next(now));
        let event = ScriptEvent {
            id: event_id.to_string(),
            event_type: facts.event_type,
            account: facts.account,
            resource_id: facts.resource_id,
            occurred_at: facts.occurred_at.map(|at| at.to_string()),
            ..ScriptEvent::default()
        };
        let about = ScriptRun {
            id: id.to_string(),
            attempt: 1,
            origin: self.origin.to_string(),
            is_test: true,
        };
        let chain = latest.as_ref().map_or(id, |it| it.chain);
        let stored_seed = latest.as_ref().and_then(|it| it.subject.key_seed);
        let seed = key_seed(node.salt, chain, stored_seed);
        let resend_unknown = latest.is_some_and(|latest| latest.state.outcome_unknown);
        let consent = Consent {
            skip_completed: true,
            manual: true,
            allow_changed: false,
            resend_unknown,
        };
        let begin = Begin {
            run: id.0,
            attempt: 1,
            version: self.version,
            at: now,
            consent,
        };
        let journal = Journal::fold(records);
        let mut effects = StubEffects::new(self.live_reads, journal.failed_writes());
        let policy = policy(node.salt, &self.hook, OnChange::Report);
        let execution = Execution::begin(journal, begin, policy);
        let start = start_of(&self.hook, event, input.delivery, about, seed);
        let (stop, execution) = Runner::new(&context, &mut effects)
            .run(&Sandboxed(&self.sandbox, script), start, execution)
            .await;
        effects.report(report, id, stop, execution, self.lists_unreached, now)
    }

    fn forward(&self, latest: Option<&Latest>, records: &[Record]) -> Option<RehearsedAction> {
        let url = public_form(self.hook.forward.as_ref()?);
        let last = records.iter().rev().find_map(|record| match record {
            Record::Forwarded(sent) => Some(sent),
            _ => None,
        });
        let error = (last.filter(|sent| sent.url == url)).and_then(|sent| sent.error.as_ref());
        let description = Description {
            kind: ActionKind::Forward,
            target: Forwarded::target(&url),
            aim: 0,
            request: ActionRequest {
                method: "POST".to_owned(),
                url,
                ..ActionRequest::default()
            },
        };
        let ask = Ask {
            scope: Scope::default(),
            class: Class::Write { repeatable: true },
            content: 0,
            action: Some(Arc::new(description)),
        };
        let mut action = action_view(&ask, None, 1, self.db.now())?;
        action.reused = latest.is_some_and(|latest| runs::has_forwarded(latest.writes.as_deref()));
        if action.reused {
            action.status = ActionStatus::Completed;
            return Some(with_change(action, Change::Same));
        }
        action.status = ActionStatus::NotSent;
        Some(RehearsedAction {
            failed_before: error.map(|it| it.message.clone()),
            ..with_change(action, Change::New)
        })
    }
}
