//! The dialog that asks before one run is replayed or retried.

use askama::Template;
use rehook_model::api::{
    Action, ActionStatus, Change, RehearsalOutcome, RehearsedAction, RehearsedRun, Run,
};
use rehook_model::eligibility::Refusal;
use rehook_model::{Mode, Problem, RunError, RunStatus};
use rehook_wording::prelude::*;

use crate::dashboard::payload::Payload;
use crate::dashboard::{Frame, Screen, View, render, words};
use crate::extract::Path;

#[derive(Template)]
#[template(path = "logs/replay.html")]
struct Question {
    view: View,
    mode: Mode,
    run: Run,
    /// The latest run of its chain, which may be itself.
    latest: Run,
    payload: Payload,
    forecast: RehearsedRun,
    is_rehearsed: bool,
    is_safe_to_rerun: bool,
}

impl Question {
    fn completed(&self) -> Vec<&Action> {
        let is_completed = |it: &&RehearsedAction| {
            it.change == Change::Changed || it.action.status == ActionStatus::Completed
        };
        let actions = self.forecast.actions.iter().filter(is_completed);
        actions.map(|it| &it.action).filter(|it| it.write).collect()
    }

    fn unknown(&self) -> Vec<&Action> {
        let actions = self.latest.actions.iter().flatten();
        let is_unknown = |it: &&Action| it.write && it.status == ActionStatus::Unknown;
        actions.filter(is_unknown).collect()
    }

    fn failed_with(&self, code: &str) -> bool {
        (self.latest.error.as_ref()).is_some_and(|error| error.code == code)
    }

    fn has_unknown(&self) -> bool {
        self.failed_with(RunError::OUTCOME_UNKNOWN) || !self.unknown().is_empty()
    }

    fn has_changed(&self) -> bool {
        let mut actions = self.forecast.actions.iter();
        actions.any(|it| it.change == Change::Changed) || self.failed_with("action_changed")
    }
}

#[derive(Template)]
#[template(path = "logs/refused.html")]
struct Refused {
    view: View,
    mode: Mode,
    run: Run,
    problem: Problem,
}

impl Refused {
    fn needs_upgrade(&self) -> bool {
        let of_the_plan = [Refusal::PlanExcludesReplay, Refusal::ActionLimitReached];
        (of_the_plan.iter()).any(|it| it.as_str() == self.problem.code)
    }

    fn offers_retry(&self) -> bool {
        let is_in_the_way = [Refusal::PlanExcludesReplay, Refusal::NotFinished];
        let run = &self.run;
        matches!(run.status, RunStatus::Failed | RunStatus::ScheduledRetry)
            && run.latest_run_id == run.id
            && (is_in_the_way.iter()).any(|it| it.as_str() == self.problem.code)
    }
}

async fn ask(view: View, id: &str, mode: Mode) -> Screen {
    view.require("POST", &format!("/api/runs/{{id}}/{mode}"))?;
    let Frame { engine, caller, .. } = &*view;
    let run = engine.runs(caller).get(id).await?;
    let force = mode == Mode::Replay;
    if let Some(problem) = engine.chains(caller).refusal(run.id, mode, force).await? {
        return render(Refused {
            view,
            mode,
            run,
            problem,
        });
    }
    let latest = match run.latest_run_id {
        id if id == run.id => run.clone(),
        id => engine.runs(caller).get(&id.to_string()).await?,
    };
    let waits = !view.param("wait").is_empty();
    let (forecast, is_rehearsed) = engine.dry_runs(caller).forecast(&latest, waits).await?;
    render(Question {
        payload: Payload::load(&view, run.event_id).await?,
        is_safe_to_rerun: engine.hooks(caller).any(&run.hook).await?.safe_to_rerun,
        view,
        mode,
        run,
        latest,
        forecast,
        is_rehearsed,
    })
}

pub(super) async fn replay(view: View, Path(id): Path<String>) -> Screen {
    ask(view, &id, Mode::Replay).await
}

pub(super) async fn retry(view: View, Path(id): Path<String>) -> Screen {
    ask(view, &id, Mode::Retry).await
}
