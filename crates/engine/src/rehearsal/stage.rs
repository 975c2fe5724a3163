//! One rehearsal of one event: the real runner, with placeholders for what the journal cannot answer.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rehook_egress::public_form;
use rehook_model::api::{
    ActionKind, ActionRequest, ActionStatus, Change, Draft, RehearsalOutcome, RehearsedAction,
    RehearsedRun,
};
use rehook_model::event::{Delivery, Facts};
use rehook_model::journal::{
    Ask, Begin, Class, Consent, Description, Execution, Forwarded, History, Journal, OnChange,
    Outcome, Permit, action_view, to_json,
};
use rehook_model::script::{Answer, Op, OpId, Reply, Scope, ScriptEvent, ScriptRun};
use rehook_model::{EventId, Origin, RunId, SourceId, Time};
use rehook_sandbox::Script;
use rehook_store::journal;
use rehook_store::runs::{self, Latest};
use tokio::time::Instant;

use super::diff;
use crate::attempt::script::{
    Effects, Job, Performed, Runner, Stop, World, key_seed, policy, start_of,
};
use crate::catalog::{Catalog, Hook};
use crate::{Caller, Engine, Result, log};

/// What all the rehearsals of one request share.
pub(super) struct Stage {
    engine: Engine,
    pub catalog: Arc<Catalog>,
    pub hook: Arc<Hook>,
    /// `None` for a forward.
    script: Option<Script>,
    version: i64,
    live_reads: bool,
    origin: Origin,
}

/// An event, and what the hook's chain on it has done.
pub(super) struct Scene {
    pub event: Option<EventId>,
    pub source: Option<SourceId>,
    pub facts: Facts,
    pub delivery: Delivery,
    pub chain: Option<(Latest, Journal)>,
}

impl Stage {
    pub async fn set(
        engine: &Engine,
        caller: &Caller,
        hook: &str,
        draft: Option<Draft>,
        live_reads: bool,
        origin: Origin,
    ) -> Result<Self> {
        let catalog = engine.fresh_catalog().await?;
        let hook = catalog.hook_named(caller.workspace, hook)?.clone();
        let (script, version) = match draft {
            Some(draft) => (
                Some(Script::new(engine.compile_draft(&hook, draft).await?)),
                0,
            ),
            None => (
                engine.script(hook.id(), hook.row.version).await?,
                hook.row.version,
            ),
        };
        Ok(Self {
            engine: engine.clone(),
            catalog,
            hook,
            script,
            version,
            live_reads,
            origin,
        })
    }

    /// Without `run`, the hook's chain on the event is looked up.
    pub async fn play_stored(&self, event: String, run: Option<RunId>) -> Result<RehearsedRun> {
        let (workspace, hook) = (self.hook.row.workspace, self.hook.id());
        let scene = self.engine.read(move |_, tx| {
            let (stored, delivery) = log::delivery(tx, workspace, &event)?;
            let event = stored.event;
            let run = if run.is_some() {
                run
            } else {
                runs::first_run_of(tx, hook, event.id)?
            };
            let mut chain = None;
            if let Some(latest) = runs::latest(tx, run)?.into_values().next() {
                let records = journal::load(tx, [(latest.standing.id, true)])?
                    .into_values()
                    .next()
                    .unwrap_or_default();
                chain = Some((latest, Journal::fold(records.unpack()?)));
            }
            let facts = Facts {
                event_type: event.event_type,
                account: event.account,
                resource_id: event.resource_id,
                occurred_at: event.occurred_at,
                ..Facts::default()
            };
            Ok(Scene {
                event: Some(event.id),
                source: stored.source,
                facts,
                delivery,
                chain,
            })
        });
        Ok(self.play(scene.await?).await)
    }

    pub async fn play(&self, scene: Scene) -> RehearsedRun {
        let Scene {
            event,
            source,
            facts,
            delivery,
            chain,
        } = scene;
        let (core, now) = (&self.engine.core, self.engine.core.clock.now());
        let (latest, journal) = chain.unzip();
        let report = RehearsedRun {
            run_id: latest.as_ref().map(|latest| latest.standing.id),
            event_id: event,
            resource_id: facts.resource_id.clone(),
            outcome: RehearsalOutcome::Passes,
            error: None,
            output: None,
            steps: Vec::new(),
            actions: Vec::new(),
            logs: Vec::new(),
        };
        let Some(script) = &self.script else {
            return RehearsedRun {
                actions: self.forward(latest.as_ref(), now).into_iter().collect(),
                ..report
            };
        };
        let id: RunId = core.ids.next(now);
        let world = Arc::new(World::new(
            &self.engine,
            &self.catalog,
            &self.hook,
            source,
            facts.account.clone(),
        ));
        let event = ScriptEvent {
            id: event.unwrap_or_else(|| core.ids.next(now)).to_string(),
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
        let seed = key_seed(
            core,
            latest.as_ref().map_or(id, |it| it.chain),
            latest.as_ref().and_then(|it| it.subject.key_seed),
        );
        let resend_unknown = latest.is_some_and(|latest| latest.standing.outcome_unknown);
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
        let execution = Execution::begin(
            journal.unwrap_or_default(),
            begin,
            policy(core, &self.hook, OnChange::Report),
        );
        let mut pretence = Pretence {
            world: world.clone(),
            live_reads: self.live_reads,
            asked: Vec::new(),
            permitted: HashMap::new(),
        };
        let start = start_of(&self.hook, event, delivery, about, seed);
        let (stop, execution) = Runner::new(&world, &mut pretence)
            .run(script, start, execution)
            .await;
        pretence.report(report, id, stop, execution, now)
    }

    fn forward(&self, latest: Option<&Latest>, now: Time) -> Option<RehearsedAction> {
        let url = public_form(self.hook.forward.as_ref()?);
        let (kind, target) = (ActionKind::Forward, Forwarded::target(&url));
        let request = ActionRequest {
            method: "POST".to_owned(),
            url,
            ..ActionRequest::default()
        };
        let action = Some(Arc::new(Description {
            kind,
            target,
            aim: 0,
            request,
        }));
        let mut action = action_view(
            &Ask {
                scope: Scope::default(),
                class: Class::Write { repeatable: true },
                content: 0,
                action,
            },
            None,
            1,
            now,
        )?;
        action.reused = latest.is_some_and(|latest| runs::has_forwarded(latest.writes.as_deref()));
        action.status = if action.reused {
            ActionStatus::Completed
        } else {
            ActionStatus::NotSent
        };
        Some(RehearsedAction {
            change: if action.reused {
                Change::Same
            } else {
                Change::New
            },
            diff: None,
            action,
        })
    }
}

/// Effects that change nothing.
struct Pretence {
    world: Arc<World>,
    live_reads: bool,
    asked: Vec<OpId>,
    permitted: HashMap<OpId, Permit>,
}

impl Pretence {
    fn is_sent(&self, permit: &Permit) -> bool {
        self.live_reads && !permit.class.writes()
    }

    fn report(
        &self,
        report: RehearsedRun,
        id: RunId,
        stop: Stop,
        mut execution: Execution,
        now: Time,
    ) -> RehearsedRun {
        let history = History::of(id, execution.take_records());
        let mut actions: Vec<_> = self
            .asked
            .iter()
            .filter_map(|op| self.action(&execution, *op, now))
            .collect();
        let (output, error) = match stop {
            Stop::Returned(output) => (output.as_deref().map(to_json), None),
            Stop::Failed(error, _) | Stop::Closed(_, error) => (None, Some(error)),
            Stop::Suspended(_) | Stop::Abandoned => (
                None,
                Some(rehook_model::RunError::new(
                    "internal_error",
                    "the rehearsal was cut off",
                )),
            ),
        };
        let outcome = match &error {
            None => RehearsalOutcome::Passes,
            Some(_)
                if actions
                    .iter()
                    .any(|it| it.action.status == ActionStatus::NotSent) =>
            {
                RehearsalOutcome::Unknown
            }
            Some(_) => RehearsalOutcome::Fails,
        };
        // Code that stopped short may well have gone on to make them.
        let dropped = execution
            .dropped_writes()
            .into_iter()
            .filter(|_| error.is_none());
        let dropped = dropped.filter_map(|(ask, outcome)| action_view(ask, Some(outcome), 1, now));
        actions.extend(dropped.map(|action| RehearsedAction {
            change: Change::Dropped,
            diff: None,
            action,
        }));
        RehearsedRun {
            outcome,
            error,
            output,
            steps: history.steps,
            actions,
            logs: history.logs,
            ..report
        }
    }

    fn action(&self, execution: &Execution, op: OpId, now: Time) -> Option<RehearsedAction> {
        let (ask, outcome) = execution.answered_action(op)?;
        let Some(permit) = self.permitted.get(&op) else {
            let action = action_view(ask, Some(outcome), 1, now)?;
            return Some(RehearsedAction {
                change: Change::Same,
                diff: None,
                action: rehook_model::api::Action {
                    reused: true,
                    ..action
                },
            });
        };
        let mut action = action_view(ask, Some(outcome).filter(|_| self.is_sent(permit)), 1, now)?;
        if !self.is_sent(permit) {
            action.status = ActionStatus::NotSent;
        }
        let diff = permit
            .replaces
            .as_ref()
            .map(|sent| diff::between(&sent.request, &action.request));
        Some(RehearsedAction {
            change: if diff.is_some() {
                Change::Changed
            } else {
                Change::New
            },
            diff,
            action,
        })
    }
}

fn placeholder(op: &Op) -> Outcome {
    match op {
        Op::Email(_) => Outcome::value(None),
        Op::ShopifyGraphql { .. } | Op::Call { .. } => Outcome::value(Some("{}".to_owned())),
        _ => {
            let headers = vec![("content-type".to_owned(), "application/json".to_owned())];
            Outcome {
                answer: Answer::Reply(Reply {
                    status: 200,
                    headers,
                    body: Bytes::from_static(b"{}"),
                }),
                failure: None,
            }
        }
    }
}

impl Effects for Pretence {
    async fn clear(&mut self, _: &mut Execution, _: &mut [Job]) -> Option<Stop> {
        None
    }

    async fn save(&mut self, _: &mut Execution) -> Option<Stop> {
        None
    }

    fn perform(&mut self, job: Job, deadline: Instant) -> BoxFuture<'static, Performed> {
        let (world, is_sent) = (self.world.clone(), self.is_sent(&job.permit));
        self.permitted.insert(job.permit.id, job.permit.clone());
        let performing = async move {
            Performed::Done(if is_sent {
                world.perform(job.op, &job.permit, deadline).await
            } else {
                placeholder(&job.op)
            })
        };
        performing.boxed()
    }

    fn is_real(&self) -> bool {
        false
    }

    fn asked(&mut self, op: OpId) {
        // A pass that starts again after its worker died asks under the same numbers.
        if !self.asked.contains(&op) {
            self.asked.push(op);
        }
    }
}
