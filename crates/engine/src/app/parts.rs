//! A node's parts: how they are put together, started and stopped.

use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;
use rehook_egress::{Client, Guard};
use rehook_model::{IdSource, Secret};
use rehook_sandbox::Sandbox;
use rehook_store::retention::clock::last_reading;
use rehook_store::{Database, Group, Store, nodes};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use crate::base::catalog::Catalogs;
use crate::base::expiry_clock::ExpiryClock;
use crate::base::lease::{LEASE, keep_lease};
use crate::base::metrics::counters::{Counters, report_refusals};
use crate::base::metrics::traffic::TrafficCounter;
use crate::base::scripts::Scripts;
use crate::base::vault::Vault;
use crate::base::wakeups::Wakeups;
use crate::base::{Clock, Db, JobRunner, Node, Result, Tasks};
use crate::features::alerts::watch::watch_for_trouble;
use crate::features::auth::Auth;
use crate::features::batch::feed::feed_batch;
use crate::features::batch::listing::{ListBatch, keep_clearing_members};
use crate::features::erasure::job::EraseJob;
use crate::features::monitoring::exposition::Metrics;
use crate::features::monitoring::readiness::Readiness;
use crate::features::monitoring::stats::keep_saving_traffic;
use crate::features::poller::job::PollJob;
use crate::features::receive::quarantine::Quarantine;
use crate::features::receive::receiver::Receiver;
use crate::features::receive::release::watch_quarantines;
use crate::features::receive::stubs::FetchBody;
use crate::features::reconcile::job::ReconcileJob;
use crate::features::reconcile::order::ProviderApis;
use crate::features::reconcile::scheduler::keep_scheduling_reconciliations;
use crate::features::recovery::job::RecoverJob;
use crate::features::retention::upkeep::start_retention;
use crate::runtime::dispatch::dispatcher::Dispatch;
use crate::runtime::dispatch::run_stream::RunStream;
use crate::runtime::dispatch::supervisor::start_dispatch;
use crate::runtime::execute::attempt::Services;
use crate::runtime::execute::recorder::Recorder;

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

pub(super) struct Parts {
    pub db: Db,
    pub tasks: Tasks,
    /// This is random for each start of the server.
    pub instance: String,
    pub apis: ProviderApis,
    pub scripts: Arc<Scripts>,
    pub dispatch: Arc<Dispatch>,
    pub auth: Arc<Auth>,
    pub receiver: Receiver,
    pub quarantine: Arc<Quarantine>,
    pub metrics: Arc<Metrics>,
    pub readiness: Readiness,
    pub polls: Arc<JobRunner<PollJob>>,
    pub erasures: Arc<JobRunner<EraseJob>>,
    /// This is set if the node has had to give up its database.
    pub fatal: SetOnce<String>,
    fetches: Arc<JobRunner<FetchBody>>,
    expiry: Arc<ExpiryClock>,
    database_file: Option<PathBuf>,
    /// This is cancelled once no attempt is left, so that the lease outlasts them all.
    stopped: CancellationToken,
}

/// Enters this server in the database.
async fn join(store: &Store, vault: Vault, clock: &Clock) -> Result<Node> {
    let salt = store
        .write(|tx| nodes::agree_on(tx, "salt", rand::random()))
        .await?;
    let id = store.write(|tx| nodes::join(tx, LEASE)).await?;
    Ok(Node {
        id,
        clock: clock.clone(),
        ids: IdSource::new(id.0),
        salt,
        vault,
        catalogs: Catalogs::default(),
        wakeups: Wakeups::default(),
        traffic: TrafficCounter::default(),
    })
}

impl Parts {
    pub async fn open(options: Options) -> Result<Self> {
        let database_file = match &options.database {
            Database::Sqlite(file) => Some(file.clone()),
            Database::Postgres(_) => None,
        };
        let vault = Vault::new(&options.secret_key);
        let store = Store::open(options.database, vault.fingerprint).await?;
        let db = Db::new(join(&store, vault, &options.clock).await?, store.clone());
        db.fresh_catalog().await?;
        let now = options.clock.system_time();
        let reading = store.write(move |tx| last_reading(tx, now)).await?;

        let tasks = Tasks::default();
        let counters = Arc::<Counters>::default();
        let guarded = Client::new(Guard::allowing(&options.egress_allow));
        let scripts = Arc::new(Scripts::new(options.sandbox, store.clone()));
        let services = Services {
            db: db.clone(),
            guarded: guarded.clone(),
            scripts: scripts.clone(),
            recorder: Group::new(store, Recorder(options.clock.clone())),
            lease: Arc::default(),
        };
        let dispatch = Dispatch {
            services,
            feeder: feed_batch,
            stream: Arc::new(RunStream::new(db.clone())),
            counters: counters.clone(),
            tasks: tasks.clone(),
        };
        let quarantine = Arc::new(Quarantine::new(db.clone()));
        let fetches = JobRunner::new(FetchBody(guarded.clone()), &db, &tasks);
        let receiver = Receiver::new(
            db.clone(),
            counters.clone(),
            quarantine.clone(),
            fetches.clone(),
        );
        let intake = receiver.intake.clone();
        let metrics = Metrics::new(db.clone(), counters.clone(), intake, database_file.clone());
        Ok(Self {
            instance: format!("{:032x}", rand::random::<u128>()),
            dispatch: Arc::new(dispatch),
            auth: Arc::new(Auth::new(db.clone(), options.admin_token.expose())),
            metrics: Arc::new(metrics),
            readiness: Readiness::new(db.clone(), counters, database_file.clone()),
            polls: JobRunner::new(PollJob(guarded.clone()), &db, &tasks),
            erasures: JobRunner::new(EraseJob, &db, &tasks),
            expiry: Arc::new(ExpiryClock::new(options.clock, reading)),
            apis: ProviderApis {
                guarded,
                public_url: options.public_url,
            },
            fatal: SetOnce::new(),
            stopped: CancellationToken::new(),
            db,
            tasks,
            scripts,
            receiver,
            quarantine,
            fetches,
            database_file,
        })
    }

    pub fn start(self: &Arc<Self>) {
        let Self {
            db, tasks, apis, ..
        } = &**self;
        if db.store.is_shared() {
            self.keep_lease();
        }
        start_dispatch(self.dispatch.clone());
        start_retention(db, &self.expiry, tasks);

        tasks.spawn(self.polls.clone().keep_running());
        tasks.spawn(self.erasures.clone().keep_running());
        tasks.spawn(self.fetches.clone().keep_running());
        tasks.spawn(JobRunner::new(ListBatch, db, tasks).keep_running());
        tasks.spawn(JobRunner::new(ReconcileJob(apis.clone()), db, tasks).keep_running());
        tasks.spawn(JobRunner::new(RecoverJob(apis.clone()), db, tasks).keep_running());

        tasks.spawn(keep_scheduling_reconciliations(db.clone()));
        tasks.spawn(keep_clearing_members(db.store.clone()));
        tasks.spawn(watch_quarantines(db.clone(), self.expiry.clone()));
        tasks.spawn(self.quarantine.clone().keep_counting_drops());
        tasks.spawn(keep_saving_traffic(db.clone()));
        tasks.spawn(report_refusals(self.dispatch.counters.clone()));
        let guarded = apis.guarded.clone();
        let file = self.database_file.clone();
        tasks.spawn(watch_for_trouble(db.clone(), guarded, tasks.clone(), file));
    }

    /// If the database's format changes, the store is closed at once, so that this node writes nothing more.
    fn keep_lease(self: &Arc<Self>) {
        let renewing = keep_lease(self.db.clone(), self.dispatch.services.lease.clone());
        let parts = self.clone();
        tokio::spawn(async move {
            if let Some(error) = parts.stopped.run_until_cancelled(renewing).await {
                parts.db.store.close().await;
                parts.fatal.set(error.to_string()).ok();
            }
        });
    }

    pub async fn shutdown(&self) {
        let Db { node, store, .. } = &self.db;
        self.readiness.announce_shutdown();
        self.tasks.stop().await;
        node.traffic.save(store, self.db.now()).await;
        self.stopped.cancel();
        let id = node.id;
        if let Err(error) = store.write_lease(move |tx| nodes::leave(tx, id)).await {
            tracing::warn!(%error, "cannot give up this node's lease; it will run out");
        }
        store.close().await;
    }
}
