//! One scrape: the series that its caller may see, in Prometheus's text format.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use rehook_model::{Lane, WorkspaceId};
use rehook_store::Group;

use super::readiness::free_disk;
use super::sample::{Sample, Samples, Scope};
use crate::base::ingest::intake::Intake;
use crate::base::metrics::counters::{
    ATTEMPT_OUTCOMES, ConnectionCounts, Counters, DELIVERY_RESULTS,
};
use crate::base::{Caller, Db, Hook, Source};

type Labels = Vec<(&'static str, String)>;
type CounterFamily = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

struct Scrape<'a> {
    registry: Registry,
    scope: &'a Scope,
}

fn with(labels: &Labels, name: &'static str, value: &str) -> Labels {
    [&labels[..], &[(name, value.to_owned())]].concat()
}

impl Scrape<'_> {
    fn counters(&mut self, name: &str, help: &str) -> CounterFamily {
        let family = CounterFamily::default();
        self.registry.register(name, help, family.clone());
        family
    }

    fn gauges(&mut self, name: &str, help: &str) -> Gauges {
        let family = Gauges::default();
        self.registry.register(name, help, family.clone());
        family
    }

    /// Leaves out a figure that is not known.
    fn gauge(&mut self, name: &str, help: &str, value: Option<u64>) {
        if let Some(value) = value {
            self.registry.register(name, help, ConstGauge::new(value));
        }
    }

    fn in_workspace(&self, id: WorkspaceId) -> Labels {
        let workspace = self.scope.catalog.workspace(id);
        vec![("workspace", workspace.map_or("", |it| &it.name).to_owned())]
    }

    fn of_source(&self, Source { row, .. }: &Source) -> Labels {
        with(&self.in_workspace(row.workspace), "source", &row.name)
    }

    fn of_hook(&self, Hook { row, .. }: &Hook) -> Labels {
        with(&self.in_workspace(row.workspace), "hook", &row.name)
    }

    /// Zeros are given too, since `increase()` misses the first step of a series that was not there before.
    fn add_counts(&mut self, metrics: &Counters) {
        let deliveries = self.counters("deliveries", "Deliveries that this node answered");
        let counted = metrics.deliveries.lock().clone();
        for source in &self.scope.sources {
            let labels = self.of_source(source);
            for result in DELIVERY_RESULTS {
                let count = counted.get(&(source.row.id, result)).unwrap_or(&0);
                (deliveries.get_or_create(&with(&labels, "result", result))).inc_by(*count);
            }
        }
        let attempts = self.counters("attempts", "Attempts that ended on this node");
        let runs = self.counters("runs_finished", "Runs that an attempt on this node ended");
        let counted = metrics.attempts.lock().clone();
        for hook in &self.scope.hooks {
            let labels = self.of_hook(hook);
            for outcome in ATTEMPT_OUTCOMES {
                let count = *counted.get(&(hook.id(), outcome)).unwrap_or(&0);
                (attempts.get_or_create(&with(&labels, "outcome", outcome))).inc_by(count);
                if !matches!(outcome, "scheduled_retry" | "waiting" | "interrupted") {
                    (runs.get_or_create(&with(&labels, "status", outcome))).inc_by(count);
                }
            }
        }
    }

    fn add_queues(&mut self, sample: &Sample) {
        let depth = self.gauges("queue_depth", "Unfinished runs that are not executing");
        let age = self.gauges("queue_age_seconds", "How long the first run has been due");
        let executing = self.gauges("runs_executing", "Runs executing, on all nodes");
        let batches = self.gauges("batch_runs", "The runs of the hook's active batch");
        let paused = self.gauges("batch_paused", "1 if the hook's active batch is paused");
        for hook in &self.scope.hooks {
            let labels = self.of_hook(hook);
            let lanes = Lane::ALL.iter();
            for backlog in lanes.filter_map(|lane| sample.backlogs.get(&(hook.id(), *lane))) {
                let in_lane = with(&labels, "lane", backlog.lane.as_str());
                let due_at = backlog.first_due_at.filter(|at| *at < sample.taken_at);
                let waited = due_at.map_or(0.0, |at| sample.taken_at.since(at).as_secs_f64());
                depth.get_or_create(&in_lane).set(backlog.unclaimed as f64);
                age.get_or_create(&in_lane).set(waited);
                (executing.get_or_create(&labels)).inc_by(backlog.claimed as f64);
            }
            let Some(progress) = sample.batches.get(&hook.id()) else {
                continue;
            };
            let is_paused = progress.state.as_str() == "paused";
            paused.get_or_create(&labels).set(f64::from(is_paused));
            let tally = &progress.tally;
            for (state, count) in [
                ("succeeded", tally.succeeded),
                ("failed", tally.failed),
                ("retrying", tally.retrying),
                ("running", tally.running),
                ("queued", tally.queued),
                ("skipped", tally.skipped),
                ("dropped", tally.dropped),
            ] {
                (batches.get_or_create(&with(&labels, "state", state))).set(count as f64);
            }
        }
    }

    fn add_sources(&mut self, sample: &Sample) {
        let quarantined = self.gauges("quarantined_deliveries", "Deliveries in the quarantine");
        let help = "The age of the source's earliest watermark";
        let lag = self.gauges("reconciliation_lag_seconds", help);
        for source in &self.scope.sources {
            let id = source.row.id;
            let labels = self.of_source(source);
            let count = *sample.quarantined.get(&id).unwrap_or(&0);
            quarantined.get_or_create(&labels).set(count as f64);
            if let Some(through) = sample.complete_through.get(&id) {
                (lag.get_or_create(&labels)).set(sample.taken_at.since(*through).as_secs_f64());
            }
        }
    }

    fn add_node(&mut self, node: &Metrics) {
        let metrics = &node.counters;
        let registry = &mut self.registry;
        let help = "From a delivery's headers to its answer";
        registry.register("answer_seconds", help, metrics.answer_time.clone());
        let help = "Storing and committing one group of deliveries";
        registry.register("commit_seconds", help, metrics.commit_time.clone());
        let name = "misaddressed_deliveries";
        let help = "Deliveries to no known source";
        registry.register(name, help, metrics.misaddressed.clone());
        let connections = metrics.connections.clone();
        registry.register("connections", "Open connections", connections.open);
        let help = "Connections closed to stay within max_connections";
        registry.register("connections_shed", help, connections.shed);
        let waiting = Some(node.intake.waiting() as u64);
        self.gauge("intake_waiting", "Deliveries awaiting a commit", waiting);
        let stuck = Some(metrics.stuck_hooks(node.db.now()) as u64);
        self.gauge("stuck_hooks", "Hooks whose dispatch is stuck", stuck);
        let help = "The server's memory, without its script workers";
        self.gauge("resident_memory_bytes", help, resident_bytes());
        let version = with(&Vec::new(), "version", env!("CARGO_PKG_VERSION"));
        let build = self.gauges("build_info", "The version of Rehook");
        build.get_or_create(&version).set(1.0);
    }

    fn add_store(&mut self, node: &Metrics, sample: Option<&Sample>) {
        let file_size = |suffix| {
            let mut path = node.database_file.clone()?.into_os_string();
            path.push(suffix);
            Some(std::fs::metadata(path).map_or(0, |file| file.len()))
        };
        let size = file_size("").or_else(|| sample?.postgres_size);
        self.gauge("store_bytes", "The size of the database", size);
        let help = "The size of SQLite's write-ahead log";
        self.gauge("wal_bytes", help, file_size("-wal"));
        let help = "Room on the disk that holds the SQLite file";
        let free = free_disk(node.database_file.as_deref());
        self.gauge("disk_free_bytes", help, free);
        self.gauge("nodes", "Nodes with a lease", sample.map(|it| it.nodes));
    }
}

/// Only Linux reports this figure.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1_024)
}

pub struct Metrics {
    db: Db,
    counters: Arc<Counters>,
    intake: Group<Intake>,
    database_file: Option<PathBuf>,
    samples: Samples,
}

impl Metrics {
    pub(crate) fn new(
        db: Db,
        counters: Arc<Counters>,
        intake: Group<Intake>,
        database_file: Option<PathBuf>,
    ) -> Self {
        Self {
            db,
            counters,
            intake,
            database_file,
            samples: Samples::default(),
        }
    }

    pub fn connection_counts(&self) -> ConnectionCounts {
        self.counters.connections.clone()
    }

    /// A token sees its own workspace. The default workspace is the operator's, so it also sees the node, and
    /// there the instance's admin sees every workspace.
    pub async fn scrape(self: &Arc<Self>, caller: &Caller) -> String {
        let sees_node = caller.workspace == WorkspaceId::DEFAULT;
        let only = (!(sees_node && caller.is_instance_admin())).then_some(caller.workspace);
        let scope = Scope::of(self.db.catalog(), only);
        let db = self.db.on_behalf_of(caller.workspace);
        let sample = self.samples.of(&db, &scope).await;
        let metrics = self.clone();
        let render = move || metrics.render(&scope, sample.as_deref(), sees_node);
        (tokio::task::spawn_blocking(render).await).unwrap_or_default()
    }

    fn render(&self, scope: &Scope, sample: Option<&Sample>, sees_node: bool) -> String {
        let registry = Registry::with_prefix("rehook");
        let mut scrape = Scrape { registry, scope };
        scrape.add_counts(&self.counters);
        let help = "Sources and hooks left out, as there are too many";
        scrape.gauge("unlisted", help, Some(scope.unlisted as u64));
        let help = "1 if the database answered for this scrape";
        scrape.gauge("store_up", help, Some(sample.is_some().into()));
        if let Some(sample) = sample {
            scrape.add_queues(sample);
            scrape.add_sources(sample);
        }
        if sees_node {
            scrape.add_node(self);
            scrape.add_store(self, sample);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        prometheus_text::encode(&mut text, &scrape.registry).ok();
        text
    }
}
