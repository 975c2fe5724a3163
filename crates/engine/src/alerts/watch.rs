//! Looks for trouble every few seconds, and opens and clears alerts.
//!
//! Only the longest-running node does this, and the telling. What it keeps in memory can only delay
//! an alert, so another node may take over at any time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rehook_model::api::{AlertKind, AlertState};
use rehook_model::{AlertId, Time, WorkspaceId};
use rehook_store::alerts::{self, AlertRow};
use rehook_store::{Tx, nodes};

use super::post::Post;
use super::rhythm::Rhythms;
use super::rounds::Rounds;
use super::sign::{Level, Sign};
use super::{disk, hooks, sources};
use crate::catalog::Catalog;
use crate::engine::Core;
use crate::{Engine, Result};

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Trouble that comes back within this time is the same alert.
const CALM: Duration = Duration::from_secs(300);

/// As [`Core::set_alert`] takes it.
type Change = (WorkspaceId, AlertKind, String, Option<String>);

#[derive(Default)]
struct Watch {
    rhythms: Option<Rhythms>,
    rounds: Rounds,
    calm_since: HashMap<AlertId, Time>,
    post: Post,
}

pub(crate) async fn watch(engine: Engine) {
    let (mut watch, mut is_failing) = (Watch::default(), false);
    let (clock, mut now) = (&engine.core.clock, engine.core.clock.now());
    loop {
        clock.sleep_until(now + LOOK_EVERY).await;
        now = clock.now();
        let turn = watch.turn(&engine, now).await;
        if let Err(error) = &turn
            && !is_failing
        {
            tracing::warn!(%error, "cannot keep alerts up to date; trying again every few seconds");
        }
        is_failing = turn.is_err();
    }
}

impl Watch {
    async fn turn(&mut self, engine: &Engine, now: Time) -> Result<()> {
        if engine.core.store.read(nodes::eldest).await? != Some(engine.core.node) {
            (self.rhythms, self.rounds) = (None, Rounds::default());
            self.calm_since.clear();
            return Ok(());
        }
        // What is open is told even if looking fails.
        let looked = self.look(engine, now).await;
        self.post.round(engine, now).await.and(looked)
    }

    async fn look(&mut self, engine: &Engine, now: Time) -> Result<()> {
        let rhythms = match &mut self.rhythms {
            Some(rhythms) => rhythms,
            unloaded => unloaded.insert(Rhythms::load(engine).await?),
        };
        rhythms.follow(engine, now).await?;
        let (rhythms, mut rounds) = (rhythms.clone(), std::mem::take(&mut self.rounds));
        let seen = engine.read(move |core, tx| {
            let seen = survey(core, tx, &rhythms, &mut rounds, now)?;
            Ok((seen, rounds))
        });
        let ((catalog, signs, alerts), rounds) = seen.await?;
        self.rounds = rounds;
        let changes = self.changes(&catalog, signs, alerts, now);
        if changes.is_empty() {
            return Ok(());
        }
        let stored = engine.write(|core, tx, _| {
            for (workspace, kind, subject, text) in changes {
                core.set_alert(tx, workspace, kind, &subject, text)?;
            }
            Ok(())
        });
        stored.await
    }

    fn changes(
        &mut self,
        catalog: &Catalog,
        signs: Vec<Sign>,
        alerts: Vec<AlertRow>,
        now: Time,
    ) -> Vec<Change> {
        let open = alerts.into_iter();
        let mut open: HashMap<_, _> = open
            .filter(|row| row.alert.state == AlertState::Open)
            .map(|row| {
                let key = (row.workspace, row.alert.kind, row.alert.subject.clone());
                (key, row.alert)
            })
            .collect();
        let mut changes = Vec::new();
        for sign in signs {
            let alert = open.remove(&(sign.workspace, sign.kind, sign.subject.clone()));
            if let Level::Opens(text) = sign.level
                && alert.is_none_or(|alert| alert.text != text)
            {
                changes.push((sign.workspace, sign.kind, sign.subject, Some(text)));
            }
        }
        let calm_before = std::mem::take(&mut self.calm_since);
        for ((workspace, kind, subject), alert) in open {
            let is_over = match kind {
                // A reconciliation clears these, but a source that is gone will have no more of those.
                AlertKind::GapsFound
                | AlertKind::ReconcileFailed
                | AlertKind::SubscriptionMissing => {
                    catalog.source_named(workspace, &subject).is_err()
                }
                // Only a person resumes a batch, so it cannot flap.
                AlertKind::BatchPaused => true,
                _ => {
                    let since = calm_before.get(&alert.id).copied().unwrap_or(now);
                    self.calm_since.insert(alert.id, since);
                    now.since(since) >= CALM
                }
            };
            if is_over {
                changes.push((workspace, kind, subject, None));
            }
        }
        changes
    }
}

fn survey(
    core: &Core,
    tx: &mut Tx<'_>,
    rhythms: &Rhythms,
    rounds: &mut Rounds,
    now: Time,
) -> Result<(Arc<Catalog>, Vec<Sign>, Vec<AlertRow>)> {
    let catalog = core.fresh_catalog(tx)?;
    let mut signs = rounds.signs(tx, &catalog, now)?;
    signs.extend(hooks::paused_batches(tx, &catalog)?);
    signs.extend(sources::signs(tx, &catalog, rhythms, now)?);
    let file = core.database_file.as_deref();
    signs.extend(file.and_then(|file| disk::sign(file, &catalog)));
    Ok((catalog, signs, alerts::unsettled(tx)?))
}
