//! A dry run of many stored events, to see what a replay that skips completed writes would do.

use std::collections::BTreeMap;

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use rehook_model::api::{Change, Rehearsal, RehearsalOutcome, RehearsalRequest, RehearsedRun};
use rehook_model::{EventId, Mode, Problem, RunId};
use rehook_store::runs::Matched;

use super::player::{DryRunInput, Player};
use crate::base::Result;
use crate::base::runs::lookup::selection;
use crate::features::batch::survey::{check_include, survey};

const DEFAULT_LIMIT: usize = 1_000;
const LARGEST_LIMIT: usize = 10_000;
/// Few enough to leave the workers to live events.
const AT_ONCE: usize = 16;
const READ_TOGETHER: usize = 12;
/// How much is shown of a body in the report of many runs. The Tester shows more.
const LONGEST_BODY: usize = 4 << 10;

pub(super) fn check_request(request: &RehearsalRequest) -> Result<()> {
    check_include(&request.include)?;
    let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=LARGEST_LIMIT).contains(&limit) {
        return Err(Problem::invalid(format!("limit is from 1 to {LARGEST_LIMIT}")).into());
    }
    Ok(())
}

pub(super) async fn rehearse(player: &Player, request: RehearsalRequest) -> Result<Rehearsal> {
    let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
    let catalog = player.catalog.clone();
    let hook = player.hook.clone();
    let surveyed = player.db.scan(move |tx| {
        let now = tx.now();
        let gate = catalog.gate(tx, &hook, now)?;
        let name = Some(hook.row.name.as_str());
        let selection = selection(tx, &catalog, hook.row.workspace, name, request.filter, now)?;
        let mut oldest = BTreeMap::new();
        let keep_oldest = |run: Matched<'_>| {
            oldest.insert(run.event, run.latest.id);
            if oldest.len() > limit {
                oldest.pop_last();
            }
        };
        let include = &request.include;
        let found = survey(tx, &selection, Mode::Replay, include, &gate, keep_oldest)?;
        Ok((found, oldest))
    });
    let (found, oldest) = surveyed.await?;
    let runs = play_all(player, oldest).await?;

    let mut report = Rehearsal {
        matched: found.matched,
        rehearsed: runs.len() as u64,
        skipped: found.skipped,
        outcomes: Default::default(),
        actions: Default::default(),
        runs,
    };
    for run in &report.runs {
        *match run.outcome {
            RehearsalOutcome::Passes => &mut report.outcomes.passes,
            RehearsalOutcome::Fails => &mut report.outcomes.fails,
            RehearsalOutcome::Unknown => &mut report.outcomes.unknown,
        } += 1;
        for action in &run.actions {
            *match action.change {
                Change::Same => &mut report.actions.same,
                Change::Changed => &mut report.actions.changed,
                Change::New => &mut report.actions.new,
                Change::Dropped => &mut report.actions.dropped,
            } += 1;
        }
    }
    Ok(report)
}

async fn play_all(player: &Player, runs: BTreeMap<EventId, RunId>) -> Result<Vec<RehearsedRun>> {
    let groups = stream::iter(runs).chunks(READ_TOGETHER);
    let groups = groups.then(|runs| player.inputs(runs)).boxed();
    let inputs = groups.map_ok(|inputs| stream::iter(inputs).map(Ok));
    let inputs: BoxStream<'_, Result<DryRunInput>> = inputs.try_flatten().boxed();
    let plays = inputs.map_ok(|input| player.play(input).map(abridged).map(Ok));
    let plays: BoxStream<'_, Result<RehearsedRun>> = plays.try_buffered(AT_ONCE).boxed();
    plays.try_collect().await
}

pub(super) fn abridged(mut run: RehearsedRun) -> RehearsedRun {
    for action in run.actions.iter_mut() {
        let is_news = matches!(action.change, Change::New | Change::Changed);
        let request = (!is_news).then_some(&mut action.action.request.body);
        let reply = action.action.reply.as_mut().map(|reply| &mut reply.body);
        for body in request.into_iter().chain(reply) {
            if body.len() > LONGEST_BODY {
                *body = format!("{}…", &body[..body.floor_char_boundary(LONGEST_BODY)]);
            }
        }
    }
    run
}
