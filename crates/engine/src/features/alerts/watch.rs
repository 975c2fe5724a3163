//! Looks for trouble every few seconds, and opens and clears alerts.
//!
//! Only the longest-running node does this, and sends the alerts. What it keeps in memory can only delay
//! an alert, so another node may take over at any time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rehook_egress::Client;
use rehook_model::api::{AlertKind, AlertState};
use rehook_model::{AlertId, Size, Time, WorkspaceId};
use rehook_store::alerts::{self, AlertRow};
use rehook_store::nodes;

use super::baseline::Baselines;
use super::hooks::Rounds;
use super::open::set_alert;
use super::outbox::Outbox;
use super::sign::{Level, Sign};
use super::{hooks, sources};
use crate::base::{Catalog, Db, FailureLog, Result, Tasks};

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Trouble that comes back within this time is the same alert.
const CALM: Duration = Duration::from_secs(300);
const AMPLE_MEGABYTES: u64 = 5_000;

/// The arguments of one call of [`set_alert`].
type Change = (WorkspaceId, AlertKind, String, Option<String>);

struct Watch {
    /// On SQLite, its disk is watched too.
    database_file: Option<PathBuf>,
    baselines: Option<Baselines>,
    rounds: Rounds,
    calm_since: HashMap<AlertId, Time>,
    outbox: Outbox,
}

pub(crate) async fn watch_for_trouble(db: Db, client: Client, tasks: Tasks, file: Option<PathBuf>) {
    let mut watch = Watch {
        database_file: file,
        baselines: None,
        rounds: Rounds::default(),
        calm_since: HashMap::new(),
        outbox: Outbox::new(client, tasks),
    };
    let mut failures = FailureLog::default();
    let mut now = db.now();
    loop {
        db.node.clock.sleep_until(now + LOOK_EVERY).await;
        now = db.now();
        failures.note(watch.once(&db, now).await, "keep alerts up to date");
    }
}

impl Watch {
    async fn once(&mut self, db: &Db, now: Time) -> Result<()> {
        if db.store.read(nodes::eldest).await? != Some(db.node.id) {
            self.baselines = None;
            self.rounds = Rounds::default();
            self.calm_since.clear();
            return Ok(());
        }
        // Open alerts are sent even if looking fails.
        let looked = self.look(db, now).await;
        self.outbox.round(db, now).await.and(looked)
    }

    async fn look(&mut self, db: &Db, now: Time) -> Result<()> {
        let baselines = match &mut self.baselines {
            Some(baselines) => baselines,
            unloaded => unloaded.insert(Baselines::load(db).await?),
        };
        baselines.follow(db, now).await?;
        let baselines = baselines.clone();
        let mut rounds = std::mem::take(&mut self.rounds);
        let file = self.database_file.clone();
        let seen = db.read(move |tx| {
            let catalog = tx.catalog()?;
            let mut signs = rounds.signs(tx, &catalog, now)?;
            signs.extend(hooks::paused_batches(tx, &catalog)?);
            signs.extend(sources::signs(tx, &catalog, &baselines, now)?);
            signs.extend(file.and_then(|file| low_disk(&file, &catalog)));
            Ok((catalog, signs, alerts::unsettled(tx)?, rounds))
        });
        let (catalog, signs, alerts, rounds) = seen.await?;
        self.rounds = rounds;
        let changes = self.changes(&catalog, signs, alerts, now);
        if changes.is_empty() {
            return Ok(());
        }
        let stored = db.write(|tx| {
            for (workspace, kind, subject, text) in changes {
                set_alert(tx, workspace, kind, &subject, text)?;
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
        let is_open = |row: &AlertRow| row.alert.state == AlertState::Open;
        let mut open = HashMap::new();
        for row in alerts.into_iter().filter(is_open) {
            let key = (row.workspace, row.alert.kind, row.alert.subject.clone());
            open.insert(key, row.alert);
        }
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

/// Looks at the room left on the disk that holds the SQLite file.
fn low_disk(file: &Path, catalog: &Catalog) -> Option<Sign> {
    let workspace = catalog.workspace(WorkspaceId::DEFAULT).ok()?;
    let disk = rustix::fs::statvfs(file).ok()?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let total = disk.f_blocks.saturating_mul(disk.f_frsize);
    let usual = Size::megabytes((total / 10 / 1_000_000).min(AMPLE_MEGABYTES));
    let least = workspace.settings.alerts.min_free_disk.unwrap_or(usual);
    let lingers = free < least.0.saturating_add(least.0 / 4);
    let level = Level::of(free < least.0, lingers, || {
        format!(
            "The disk that holds the database has less than {least} free. \
             Make room: once it is full, every delivery is answered with 503."
        )
    })?;
    Some(level.about(workspace.id, AlertKind::DiskLow, "database"))
}
