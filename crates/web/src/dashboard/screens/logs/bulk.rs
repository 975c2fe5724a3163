//! The dialog of "Replay matching runs". It opens before anything is counted, and its script then asks for the preview.

use askama::Template;
use rehook_model::api::{
    Batch, BatchRequest, Change, Hook, Preview, Rehearsal, RehearsalOutcome, RehearsalRequest,
};
use rehook_model::eligibility::Refusal;
use rehook_model::{Filter, Mode, RunStatus};
use rehook_wording::prelude::*;

use super::filters;
use crate::dashboard::{Screen, View, first_page, render, words};
use crate::extract::{Input, Path};

const PREVIEW: &str = "/api/hooks/{hook}/batches/preview";

enum DialogState {
    Counting,
    Refused(Refusal),
    Taken(Box<Batch>),
    Counted(Preview),
}

#[derive(Template)]
#[template(path = "logs/bulk.html")]
struct Bulk {
    view: View,
    hook: String,
    request: BatchRequest,
    dialog_state: DialogState,
}

impl Bulk {
    /// Returns the request that the script sends back, with its options, for another preview, a rehearsal or the start.
    fn request_json(&self) -> String {
        serde_json::to_string(&self.request).unwrap_or_default()
    }

    fn is_replay(&self) -> bool {
        self.request.mode == Mode::Replay
    }

    fn verb(&self) -> String {
        words::label(self.request.mode.as_str())
    }

    fn done(&self) -> &'static str {
        match self.request.mode {
            Mode::Replay => "replayed",
            Mode::Retry => "retried",
        }
    }

    /// Runs that await a retry are asked for by name, or may be among those skipped as unfinished.
    fn meets_retries(&self, preview: &Preview) -> bool {
        let status = &self.request.filter.status;
        let has_unfinished = preview.skipped.contains_key(&Refusal::NotFinished);
        self.is_replay()
            && (status.contains(&RunStatus::ScheduledRetry)
                || (status.is_empty() && has_unfinished))
    }

    fn failed_runs(&self) -> String {
        let logs = format!("/hooks/{}/logs", self.hook);
        filters::link(&logs, &self.request.filter, "status", "failed")
    }

    /// Lists each reason that skips some runs or has been overridden, with how many it skips.
    fn reasons(&self, preview: &Preview) -> Vec<(Refusal, u64)> {
        let mut reasons = preview.skipped.clone();
        for reason in &self.request.include {
            reasons.entry(*reason).or_default();
        }
        reasons.into_iter().collect()
    }

    fn can_start(&self, preview: &Preview) -> bool {
        (1..=preview.max_batch).contains(&preview.count)
    }
}

async fn dialog(view: View, hook: String, mut request: BatchRequest, counts: bool) -> Screen {
    view.require("POST", PREVIEW)?;
    let batches = view.engine.batches(&view.caller);
    let refusal = batches.refusal(&hook, request.mode).await?;
    let newest = batches.list(Some(hook.clone()), first_page(1)).await?;
    let active = newest.items.into_iter().find(|it| it.state.is_active());
    let dialog_state = match (active, refusal) {
        (Some(batch), _) => DialogState::Taken(Box::new(batch)),
        (None, Some(refusal)) => DialogState::Refused(refusal),
        (None, None) if !counts => DialogState::Counting,
        (None, None) => {
            let preview = batches.preview(&hook, request.clone()).await?;
            request.as_of = Some(preview.as_of);
            request.count = Some(preview.count);
            DialogState::Counted(preview)
        }
    };
    render(Bulk {
        view,
        hook,
        request,
        dialog_state,
    })
}

pub(super) async fn open(view: View, Path(hook): Path<String>) -> Screen {
    let request = BatchRequest {
        filter: view.params()?.into_filter()?,
        ..BatchRequest::default()
    };
    dialog(view, hook, request, false).await
}

pub(super) async fn preview(
    view: View,
    Path(hook): Path<String>,
    Input(request): Input<BatchRequest>,
) -> Screen {
    dialog(view, hook, request, true).await
}

#[derive(Template)]
#[template(path = "logs/rehearsal.html")]
struct Report {
    rehearsal: Rehearsal,
}

impl Report {
    const MOST_GROUPS: usize = 8;
    const TROUBLES: [RehearsalOutcome; 2] = [RehearsalOutcome::Fails, RehearsalOutcome::Unknown];
    const DIFFERENCES: [Change; 3] = [Change::Changed, Change::New, Change::Dropped];
}

pub(super) async fn rehearse(
    view: View,
    Path(hook): Path<String>,
    Input(request): Input<RehearsalRequest>,
) -> Screen {
    view.require("POST", "/api/hooks/{hook}/rehearsals")?;
    let dry_runs = view.engine.dry_runs(&view.caller);
    let rehearsal = dry_runs.rehearse(&hook, request).await?;
    render(Report { rehearsal })
}

#[derive(Template)]
#[template(path = "logs/choose_hook.html")]
struct ChooseHook {
    filter: Filter,
    hooks: Vec<Hook>,
}

pub(super) async fn choose_hook(view: View) -> Screen {
    view.require("POST", PREVIEW)?;
    render(ChooseHook {
        filter: view.params()?.into_filter()?,
        hooks: view.engine.hooks(&view.caller).list().await?.items,
    })
}
