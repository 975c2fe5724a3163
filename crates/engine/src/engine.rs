//! The engine's parts, its start and its stop.

use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;
use rehook_egress::{Client, Guard};
use rehook_model::{HookId, IdSource, NodeId, RunId, Secret, Time, WorkspaceId};
use rehook_sandbox::Sandbox;
use rehook_store::retention::clock::last_reading;
use rehook_store::{Database, Group, Store, Tx, nodes};
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::TokenHash;
use crate::attempt::Recorder;
use crate::catalog::{Catalog, Catalogs, Scripts};
use crate::dispatch::{self, LEASE, Pumps};
use crate::fairness::{Places, Share, Shares, promptly};
use crate::ingest::{self, Intake, Quarantine};
use crate::metrics::{self, Metrics};
use crate::readiness::Readiness;
use crate::retention::ExpiryTime;
use crate::stats::{self, Tallies};
use crate::vault::Vault;
use crate::{Clock, Result, alerts, erasure, poller, recovery, retention};

pub struct Options {
    pub database: Database,
    /// Encrypts stored secrets. All nodes of one database share it.
    pub secret_key: [u8; 32],
    pub admin_token: Secret,
    /// The private ranges that scripts may call.
    pub egress_allow: Vec<IpNet>,
    /// Where providers reach this server. Subscriptions are checked against it.
    pub public_url: Option<url::Url>,
    pub sandbox: Sandbox,
    pub clock: Clock,
}

#[derive(Clone)]
pub struct Engine {
    pub(crate) core: Arc<Core>,
    pub(crate) intake: Group<Intake>,
    pub(crate) recorder: Group<Recorder>,
    /// The core's store, and this node's share, of the workspace on whose behalf this handle works.
    pub(crate) store: Store,
    pub(crate) share: Arc<Share>,
}

/// All that a transaction may need.
pub(crate) struct Core {
    pub store: Store,
    /// On SQLite.
    pub database_file: Option<PathBuf>,
    pub clock: Clock,
    pub expiry_time: ExpiryTime,
    pub ids: IdSource,
    pub node: NodeId,
    /// Random for each database.
    pub salt: i64,
    pub vault: Vault,
    pub admin_token: TokenHash,
    pub instance: String,
    pub catalogs: Catalogs,
    pub scripts: Scripts,
    pub sandbox: Sandbox,
    pub guarded: Client,
    pub pumps: Pumps,
    pub shares: Shares,
    pub quarantine: Quarantine,
    pub tallies: Tallies,
    pub metrics: Metrics,
    pub readiness: Readiness,
    /// For reads on behalf of callers who are not known yet.
    pub look_ups: Places,
    /// For verifying and compressing large deliveries, each of which takes a thread and may unpack to 25 MiB.
    pub judging: Places,
    pub public_url: Option<url::Url>,
    /// Has this node look for reconciliations to take up.
    pub reconciliation_asked: tokio::sync::Notify,
    /// The runs whose attempts end: on this node, and on the others while someone reads.
    pub ended: broadcast::Sender<(WorkspaceId, HookId, RunId)>,
    pub stopping: CancellationToken,
    /// Cancelled once no attempt is left, so that the lease outlasts them all.
    pub stopped: CancellationToken,
    pub tasks: TaskTracker,
}

impl Core {
    /// The catalog as last seen, which on a shared database may be a moment old.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalogs.last_seen()
    }

    pub fn fresh_catalog(&self, tx: &mut Tx<'_>) -> rehook_store::Result<Arc<Catalog>> {
        self.catalogs.fresh(tx, &self.vault)
    }

    /// The client for addresses that come from a workspace's settings.
    pub fn client_for_settings(&self, workspace: WorkspaceId) -> Client {
        let catalog = self.catalog();
        let workspace = catalog.workspace(workspace).ok();
        (self.guarded).trusting(workspace.map(|it| it.settings.trusted.clone()))
    }
}

impl Engine {
    /// Opens the database and joins it. Nothing runs until [`start`](Self::start).
    pub async fn open(options: Options) -> Result<Self> {
        let database_file = match &options.database {
            Database::Sqlite(file) => Some(file.clone()),
            Database::Postgres(_) => None,
        };
        let store = Store::open(options.database).await?;
        let vault = Vault::new(&options.secret_key);
        let fingerprint = vault.fingerprint;
        let joined = store.write(move |tx| {
            if nodes::agree_on(tx, "secret_key", fingerprint)? != fingerprint {
                let remedy = "the database's secrets were encrypted with another key; set REHOOK_SECRET_KEY to the key that \
                              its other nodes use, or restore .rehook/secret.key";
                return Err(rehook_store::Error::Open(remedy.into()));
            }
            Ok((nodes::agree_on(tx, "salt", rand::random())?, nodes::join(tx, LEASE)?))
        });
        let (salt, node) = joined.await?;
        let now = options.clock.system_time();
        let reading = store.write(move |tx| last_reading(tx, now)).await?;
        let core = Arc::new(Core {
            store: store.clone(),
            database_file,
            expiry_time: ExpiryTime::new(options.clock.clone(), reading),
            clock: options.clock,
            ids: IdSource::new(node.0),
            node,
            salt,
            vault,
            admin_token: TokenHash::of(options.admin_token.expose()),
            instance: format!("{:032x}", rand::random::<u128>()),
            catalogs: Catalogs::default(),
            scripts: Scripts::default(),
            sandbox: options.sandbox,
            guarded: Client::new(Guard::allowing(&options.egress_allow)),
            pumps: Pumps::default(),
            shares: Shares::default(),
            quarantine: Quarantine::default(),
            tallies: Tallies::default(),
            metrics: Metrics::default(),
            readiness: Readiness::default(),
            look_ups: Places::new(16),
            judging: Places::new(8),
            public_url: options.public_url,
            reconciliation_asked: Default::default(),
            ended: broadcast::Sender::new(1_024),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let intake = Group::new(store.clone(), Intake(core.clone()));
        let engine = Self {
            intake,
            recorder: Group::new(store.clone(), Recorder(core.clone())),
            store,
            share: Arc::default(),
            core,
        };
        engine.read(|core, tx| Ok(core.fresh_catalog(tx)?)).await?;
        Ok(engine)
    }

    /// Begins to run what is due, including what a crash left unfinished.
    pub fn start(&self) {
        dispatch::start(self);
        ingest::start(self);
        erasure::start(self);
        retention::start(self);
        self.in_background(crate::reconcile::supervise(self.clone()));
        self.in_background(alerts::watch(self.clone()));
        self.in_background(stats::keep_saving(self.clone()));
        self.in_background(metrics::report_refusals(self.clone()));
        self.in_background(poller::schedule(self.clone()));
        self.in_background(recovery::take_up_unattended(self.clone()));
    }

    /// Runs `task` until shutdown begins.
    pub(crate) fn in_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.core
            .tasks
            .spawn(self.core.stopping.clone().run_until_cancelled_owned(task));
    }

    /// Random for each start of the server.
    pub fn instance(&self) -> &str {
        &self.core.instance
    }

    pub fn now(&self) -> Time {
        self.core.clock.now()
    }

    /// Where providers reach this server, if it has been told.
    pub fn public_url(&self) -> Option<&url::Url> {
        self.core.public_url.as_ref()
    }

    /// Starts nothing more, lets attempts finish, and closes the database.
    pub async fn shutdown(&self) {
        let core = &self.core;
        core.stopping.cancel();
        core.tasks.close();
        core.tasks.wait().await;
        stats::save(core).await;
        core.stopped.cancel();
        let node = core.node;
        if let Err(error) = core
            .store
            .write_lease(move |tx| nodes::leave(tx, node))
            .await
        {
            tracing::warn!(%error, "cannot give up this node's lease; it will run out");
        }
        core.store.close().await;
    }

    /// Waits for one of `places`, which `work` then holds until it has run.
    async fn queued<T, F: FnOnce(&Core, &mut Tx<'_>) -> Result<T>>(
        &self,
        places: &Places,
        work: F,
    ) -> Result<impl FnOnce(&mut Tx<'_>) -> Result<T> + use<T, F>> {
        let (core, place) = (self.core.clone(), places.take().await?);
        Ok(move |tx: &mut Tx<'_>| {
            let _place = place;
            work(&core, tx)
        })
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Core, &mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = self.queued(&self.share.reading, work).await?;
        self.core.store.read(work).await
    }

    /// A read that anyone can cause, so it has few places in the queue, and little time.
    pub(crate) async fn look_up<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Core, &mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        promptly(async {
            let work = self.queued(&self.core.look_ups, work).await?;
            self.core.store.read(work).await
        })
        .await
    }

    pub(crate) async fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Core, &mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _share = self.share.scanning.acquire().await;
        let work = self.queued(&self.share.reading, work).await?;
        self.core.store.scan(work).await
    }

    /// Commits `work`, and then wakes the hooks that it lists, even if the caller has gone.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Core, &mut Tx<'_>, &mut Vec<HookId>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (core, store) = (self.core.clone(), self.store.clone());
        let place = self.share.writing.take().await?;
        let task = tokio::spawn(async move {
            let _place = place;
            let (inner, mut hooks) = (core.clone(), Vec::new());
            let (value, hooks) = store
                .write(move |tx| work(&inner, tx, &mut hooks).map(|value| (value, hooks)))
                .await?;
            core.pumps.wake(hooks);
            Ok(value)
        });
        task.await
            .unwrap_or(Err(rehook_store::Error::Closed.into()))
    }
}
