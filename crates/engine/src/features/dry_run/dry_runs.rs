//! What people ask for: a rehearsal of many runs, a forecast of one, and the Tester.

use std::sync::Arc;
use std::time::Duration;

use rehook_egress::Client;
use rehook_model::api::{
    ActionStatus, Change, Draft, Rehearsal, RehearsalOutcome, RehearsalRequest, RehearsedRun, Run,
    RunRequest, TestRequest,
};
use rehook_model::script::Program;
use rehook_model::{Mode, Origin, RunStatus};
use rehook_sandbox::Script;
use rehook_store::catalog;
use rehook_wording::prelude::*;
use serde_json::json;
use tokio::time::Instant;

use super::player::{DryRunInput, Player};
use super::rehearsal::{abridged, check_request, rehearse};
use super::stub_effects::with_change;
use crate::base::runs::view::run_view;
use crate::base::scripts::Scripts;
use crate::base::{Access, CallerDb, Hook, Result, audit};
use crate::features::trigger::{Input, checked_input, start_chain};

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// A person is waiting, and a script may take as long as its timeout.
const FORECAST_PATIENCE: Duration = Duration::from_secs(3);

pub struct DryRuns {
    pub(crate) db: CallerDb,
    pub(crate) guarded: Client,
    pub(crate) scripts: Arc<Scripts>,
}

impl DryRuns {
    async fn draft_of(&self, hook: &Hook, draft: Draft) -> Result<Program> {
        let what = "running code that is not deployed";
        self.db.caller.require(Access::DRAFTS, what)?;
        self.scripts.compile_draft(hook, draft).await
    }

    async fn player(&self, hook: &str, draft: Option<Draft>, live_reads: bool) -> Result<Player> {
        let catalog = self.db.catalog().await?;
        let hook = catalog.hook_named(self.db.workspace(), hook)?.clone();
        let version = if draft.is_some() { 0 } else { hook.row.version };
        let script = match draft {
            Some(draft) => Some(Script::new(self.draft_of(&hook, draft).await?)),
            None => self.scripts.script(hook.id(), version).await?,
        };
        Ok(Player {
            db: self.db.db.clone(),
            guarded: self.guarded.clone(),
            sandbox: self.scripts.sandbox.clone(),
            catalog,
            hook,
            script,
            version,
            live_reads,
            origin: Origin::Replayed,
            lists_unreached: false,
        })
    }

    pub async fn rehearse(&self, hook: &str, mut request: RehearsalRequest) -> Result<Rehearsal> {
        check_request(&request)?;
        let draft = request.code.take();
        let player = self.player(hook, draft, request.live_reads).await?;
        player.check_reads(true).await?;
        rehearse(&player, request).await
    }

    /// Rehearses the current code on the run's event. If that is slow, it gives what the run itself did, and `false`,
    /// unless the caller `waits`.
    pub async fn forecast(&self, run: &Run, waits: bool) -> Result<(RehearsedRun, bool)> {
        let mut player = self.player(&run.hook, None, false).await?;
        // With real replies the code may get further, so no completed write can go unmentioned.
        player.lists_unreached = true;
        let play = player.play_stored(run.event_id.to_string(), Some(run.id));
        let patience = match waits {
            true => Duration::MAX,
            false => FORECAST_PATIENCE,
        };
        if let Ok(rehearsed) = tokio::time::timeout(patience, play).await {
            return Ok((abridged(rehearsed?), true));
        }
        let mut recorded = report(run.clone());
        for each in &mut recorded.actions {
            if each.action.status == ActionStatus::Completed {
                each.change = Change::Same;
            }
        }
        Ok((abridged(recorded), false))
    }

    pub async fn test(&self, hook: &str, request: TestRequest) -> Result<RehearsedRun> {
        let input = RunRequest {
            event_type: request.event_type,
            data: request.data,
            account: request.account,
            event_id: request.event_id,
        };
        if request.live {
            return self.test_live(hook, input, request.code).await;
        }
        let mut player = self.player(hook, request.code, request.live_reads).await?;
        player.origin = Origin::Test;
        let input = Input::of(&player.catalog, &player.hook, input, player.db.now())?;
        let is_stored = matches!(input, Input::Stored(_));
        player.check_reads(is_stored).await?;
        match input {
            Input::Stored(event) => player.play_stored(event, None).await,
            Input::Typed(typed) => Ok(player.play(DryRunInput::typed(typed.0, typed.1)).await),
        }
    }

    /// Gives the run as it is when it finishes, or when the hook's timeout has passed.
    async fn test_live(
        &self,
        hook: &str,
        input: RunRequest,
        code: Option<Draft>,
    ) -> Result<RehearsedRun> {
        let catalog = self.db.catalog().await?;
        let hook = catalog.hook_named(self.db.workspace(), hook)?.clone();
        let draft = match code {
            Some(draft) => Some(self.draft_of(&hook, draft).await?),
            None => None,
        };
        let patience = Instant::now() + hook.config.timeout.0 + Duration::from_secs(2);
        let started = self.db.write(move |tx, caller| {
            let catalog = tx.catalog()?;
            let now = tx.now();
            let input = checked_input(tx, &catalog, &hook, input)?;
            let gate = catalog.gate(tx, &hook, now)?;
            gate.check(Mode::Retry).map_err(|it| it.problem())?;
            let run = start_chain(tx, &catalog, &hook, input, Origin::Test, None)?;
            if let Some(program) = &draft {
                // A draft is a version that only its own run can name.
                catalog::add_version(tx, hook.id(), -run.0, Some(program), now)?;
            }
            let details = json!({ "hook": hook.row.name, "draft": draft.is_some() });
            audit(tx, caller, "test.live", run, details)?;

            Ok(run)
        });
        let id = started.await?;
        let db = &self.db;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let run = db.read(move |tx, caller| run_view(tx, caller.workspace, id));
            let run = run.await?;
            if run.status.is_finished() || Instant::now() > patience {
                return Ok(report(run));
            }
        }
    }
}

fn report(run: Run) -> RehearsedRun {
    let actions = run.actions.into_iter().flatten();
    let actions = actions.map(|action| with_change(action, Change::New));
    RehearsedRun {
        run_id: Some(run.id),
        event_id: Some(run.event_id),
        resource_id: run.resource_id,
        outcome: match run.status {
            RunStatus::Succeeded => RehearsalOutcome::Passes,
            status if status.is_finished() => RehearsalOutcome::Fails,
            _ => RehearsalOutcome::Unknown,
        },
        error: run.error,
        output: run.output,
        steps: run.steps.unwrap_or_default(),
        actions: actions.collect(),
        logs: run.logs.unwrap_or_default(),
    }
}
