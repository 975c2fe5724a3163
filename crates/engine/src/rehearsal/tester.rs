//! The Tester: one rehearsal, or one real run, on a typed or stored payload.

use std::time::Duration;

use rehook_model::api::{
    Change, RehearsalOutcome, RehearsedAction, RehearsedRun, Run, RunRequest, TestRequest,
};
use rehook_model::{Mode, Origin, RunStatus};
use rehook_store::catalog;
use rehook_store::packing::pack;
use tokio::time::Instant;

use super::scene::Scene;
use super::stage::Stage;
use crate::start::Input;
use crate::{Caller, Engine, Result};

const LOOK_EVERY: Duration = Duration::from_millis(20);

impl Engine {
    pub async fn test(
        &self,
        caller: &Caller,
        hook: &str,
        request: TestRequest,
    ) -> Result<RehearsedRun> {
        let TestRequest {
            event_type,
            data,
            account,
            event_id,
            code,
            live,
            live_reads,
        } = request;
        let input = RunRequest {
            event_type,
            data,
            account,
            event_id,
        };
        if live {
            return self.test_live(caller, hook, input, code).await;
        }
        let stage = Stage::set(self, caller, hook, code, live_reads, Origin::Test).await?;
        let input = Input::of(&stage.catalog, &stage.hook, input, self.core.clock.now())?;
        stage.check_reads(matches!(input, Input::Stored(_))).await?;
        match input {
            Input::Stored(event) => stage.play_stored(event, None).await,
            Input::Typed(typed) => Ok(stage
                .play(Scene {
                    event: None,
                    source: None,
                    facts: typed.0,
                    delivery: typed.1,
                    chain: None,
                })
                .await),
        }
    }

    /// Gives the run as it stands when it finishes, or when the hook's timeout has passed.
    async fn test_live(
        &self,
        caller: &Caller,
        hook: &str,
        input: RunRequest,
        code: Option<rehook_model::api::Draft>,
    ) -> Result<RehearsedRun> {
        let hook = self
            .fresh_catalog()
            .await?
            .hook_named(caller.workspace, hook)?
            .clone();
        let draft = match code {
            Some(draft) => Some(pack(&self.draft_of(caller, &hook, draft).await?)?),
            None => None,
        };
        let (who, patience) = (
            caller.clone(),
            Instant::now() + hook.config.timeout.0 + Duration::from_secs(2),
        );
        let started = self.write(move |core, tx, wake| {
            let (catalog, now) = (core.fresh_catalog(tx)?, core.clock.now());
            let input = Input::of(&catalog, &hook, input, now)?;
            if let Input::Stored(event) = &input {
                catalog.check_rerun(tx, &hook, event, now)?;
            }
            catalog
                .gate(tx, &hook, now)?
                .check(Mode::Retry)
                .map_err(|refusal| refusal.problem())?;
            let run = core.start_chain(tx, &catalog, &hook, input, Origin::Test, None)?;
            if let Some(program) = &draft {
                // A draft is a version that only its own run can name.
                catalog::add_version(tx, hook.id(), -run.0, Some(program), now)?;
            }
            core.audit(
                tx,
                &who,
                "test.live",
                run,
                serde_json::json!({ "hook": hook.row.name, "draft": draft.is_some() }),
            )?;
            wake.push(hook.id());
            Ok(run)
        });
        let id = started.await?.to_string();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let run = self.run(caller, &id).await?;
            if run.status.is_finished() || Instant::now() > patience {
                return Ok(report(run));
            }
        }
    }
}

pub(super) fn report(run: Run) -> RehearsedRun {
    let actions = run
        .actions
        .into_iter()
        .flatten()
        .map(|action| RehearsedAction {
            change: Change::New,
            diff: None,
            failed_before: None,
            action,
        });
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
