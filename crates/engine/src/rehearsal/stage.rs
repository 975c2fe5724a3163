//! One rehearsal of one event: the real runner, with placeholders for what the journal cannot answer.

use std::sync::Arc;

use rehook_egress::public_form;
use rehook_model::api::{
    ActionKind, ActionRequest, ActionStatus, Change, Draft, RehearsalOutcome, RehearsedAction,
    RehearsedRun,
};
use rehook_model::eligibility::Refusal;
use rehook_model::journal::{
    Ask, Begin, Class, Consent, Description, Execution, Forwarded, Journal, OnChange, Record,
    action_view,
};
use rehook_model::script::{Program, Scope, ScriptEvent, ScriptRun};
use rehook_model::{EventId, Origin, RunId, Time};
use rehook_sandbox::Script;
use rehook_store::runs::{self, Latest};

use super::pretence::Pretence;
use super::scene::{self, Scene};
use crate::attempt::script::{Runner, World, key_seed, policy, start_of};
use crate::catalog::{Catalog, Hook};
use crate::{Access, Caller, Engine, Result, log};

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
    /// Completed writes that failing code did not reach are reported too, as dropped.
    pub lists_unreached: bool,
}

impl Engine {
    pub(super) async fn draft_of(
        &self,
        caller: &Caller,
        hook: &Hook,
        draft: Draft,
    ) -> Result<Program> {
        caller.require(Access::DRAFTS, "running code that is not deployed")?;
        self.compile_draft(hook, draft).await
    }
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
                Some(Script::new(engine.draft_of(caller, &hook, draft).await?)),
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
            lists_unreached: false,
        })
    }

    /// Live reads are real requests, so the plan has its say on them.
    pub async fn check_reads(&self, of_stored_events: bool) -> Result<()> {
        if !self.live_reads {
            return Ok(());
        }
        if of_stored_events {
            self.catalog.require_replay(self.hook.row.workspace)?;
        }
        let (catalog, hook) = (self.catalog.clone(), self.hook.clone());
        let gate = self
            .engine
            .read(move |core, tx| catalog.gate(tx, &hook, core.clock.now()));
        match gate.await?.limit_reached {
            true => Err(Refusal::ActionLimitReached.problem().into()),
            false => Ok(()),
        }
    }

    /// Without `run`, the hook's chain on the event is looked up.
    pub async fn play_stored(&self, event: String, run: Option<RunId>) -> Result<RehearsedRun> {
        let (workspace, hook) = (self.hook.row.workspace, self.hook.id());
        let scene = self.engine.read(move |_, tx| {
            let stored = log::one_event(tx, workspace, &event)?;
            let run = match run {
                Some(run) => Some(run),
                None => runs::first_run_of(tx, hook, stored.event.id)?,
            };
            Ok(scene::load(tx, vec![(stored, run)])?.remove(0))
        });
        Ok(self.play(scene.await?).await)
    }

    /// In one read, as on PostgreSQL a read for each costs far more than playing it.
    pub async fn scenes(&self, runs: Vec<(EventId, RunId)>) -> Result<Vec<Scene>> {
        let workspace = self.hook.row.workspace;
        let scenes = self.engine.read(move |_, tx| {
            let find = |(event, run): (EventId, RunId)| {
                Ok((
                    log::one_event(tx, workspace, &event.to_string())?,
                    Some(run),
                ))
            };
            let wanted = runs.into_iter().map(find).collect::<Result<_>>()?;
            scene::load(tx, wanted)
        });
        scenes.await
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
        let (latest, records) = chain.unzip();
        let records = records.unwrap_or_default();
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
                actions: self
                    .forward(latest.as_ref(), &records, now)
                    .into_iter()
                    .collect(),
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
        let journal = Journal::fold(records);
        let mut pretence = Pretence::new(world.clone(), self.live_reads, journal.failed_writes());
        let execution =
            Execution::begin(journal, begin, policy(core, &self.hook, OnChange::Report));
        let start = start_of(&self.hook, event, delivery, about, seed);
        let (stop, execution) = Runner::new(&world, &mut pretence)
            .run(script, start, execution)
            .await;
        pretence.report(report, id, stop, execution, self.lists_unreached, now)
    }

    fn forward(
        &self,
        latest: Option<&Latest>,
        records: &[Record],
        now: Time,
    ) -> Option<RehearsedAction> {
        let url = public_form(self.hook.forward.as_ref()?);
        let last = records.iter().rev().find_map(|record| match record {
            Record::Forwarded(sent) => Some(sent),
            _ => None,
        });
        let error = (last.filter(|sent| sent.url == url)).and_then(|sent| sent.error.as_ref());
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
            failed_before: (error.filter(|_| !action.reused)).map(|it| it.message.clone()),
            action,
        })
    }
}
