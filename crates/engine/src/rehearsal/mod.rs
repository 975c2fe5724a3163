//! Running code on stored events with nothing sent, to see what a replay that skips completed writes would do.

mod diff;
mod forecast;
mod pretence;
mod scene;
mod stage;
mod tester;

use std::collections::BTreeMap;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use rehook_model::api::{Change, Rehearsal, RehearsalOutcome, RehearsalRequest, RehearsedRun};
use rehook_model::{EventId, Mode, Origin, Problem, RunId};

use self::scene::Scene;
use self::stage::Stage;
use crate::batch::{check_include, survey};
use crate::{Caller, Engine, Result};

const DEFAULT_LIMIT: usize = 1_000;
const LARGEST_LIMIT: usize = 10_000;
/// Few enough to leave the workers to live events.
const AT_ONCE: usize = 16;
const READ_TOGETHER: usize = 12;
/// Of a body in the report of many runs. The Tester shows more.
const LONGEST_BODY: usize = 4 << 10;

impl Engine {
    pub async fn rehearse(
        &self,
        caller: &Caller,
        hook: &str,
        request: RehearsalRequest,
    ) -> Result<Rehearsal> {
        check_include(&request.include)?;
        let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=LARGEST_LIMIT).contains(&limit) {
            return Err(Problem::invalid(format!("limit is from 1 to {LARGEST_LIMIT}")).into());
        }
        let stage = Stage::set(
            self,
            caller,
            hook,
            request.code,
            request.live_reads,
            Origin::Replayed,
        )
        .await?;
        stage.check_reads(true).await?;
        let (catalog, hook) = (stage.catalog.clone(), stage.hook.clone());
        let surveyed = self.scan(move |core, tx| {
            let now = core.clock.now();
            let (gate, selection) = (
                catalog.gate(tx, &hook, now)?,
                catalog.selection(
                    tx,
                    hook.row.workspace,
                    Some(&hook.row.name),
                    request.filter,
                    now,
                )?,
            );
            let mut oldest = BTreeMap::new();
            let found = survey(
                tx,
                &selection,
                Mode::Replay,
                &request.include,
                &gate,
                |run| {
                    oldest.insert(run.event, run.latest.id);
                    if oldest.len() > limit {
                        oldest.pop_last();
                    }
                },
            )?;
            Ok((found, oldest))
        });
        let (found, oldest) = surveyed.await?;
        let runs = play_all(&stage, oldest).await?;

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
}

async fn play_all(stage: &Stage, runs: BTreeMap<EventId, RunId>) -> Result<Vec<RehearsedRun>> {
    let groups = stream::iter(runs).chunks(READ_TOGETHER);
    let groups = groups.then(|runs| stage.scenes(runs)).boxed();
    let scenes = groups.map_ok(|scenes| stream::iter(scenes).map(Ok));
    let scenes: BoxStream<'_, Result<Scene>> = scenes.try_flatten().boxed();
    let plays = scenes.map_ok(|scene| stage.play(scene).map(abridged).map(Ok));
    let plays: BoxStream<'_, Result<RehearsedRun>> = plays.try_buffered(AT_ONCE).boxed();
    plays.try_collect().await
}

fn abridged(mut run: RehearsedRun) -> RehearsedRun {
    for action in run.actions.iter_mut() {
        let is_news = matches!(action.change, Change::New | Change::Changed);
        let request = (!is_news).then_some(&mut action.action.request.body);
        for body in request
            .into_iter()
            .chain(action.action.reply.as_mut().map(|reply| &mut reply.body))
        {
            if body.len() > LONGEST_BODY {
                *body = format!("{}…", &body[..body.floor_char_boundary(LONGEST_BODY)]);
            }
        }
    }
    run
}
