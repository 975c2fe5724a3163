//! Three nodes with live deliveries, a batch and a reconciliation, through one fault after another. The benchmark
//! runs this too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use rehook_simshop::{Shop, Shops};
use rustix::process::Signal;
use serde_json::json;

use super::ledger::{Ledger, Report};
use super::members::Members;
use super::own_postgres::OwnPostgres;
use crate::harness::{Api, App, Delivery, Reply, Scratch, eventually, follow, id, sorted, until};

const BATCH: u64 = 60;
const LOST_ORDERS: usize = 300;
const PAST_THE_LEASE: Duration = Duration::from_secs(7);
const TICK: Duration = Duration::from_millis(100);
const PROBING: &str =
    "SELECT q.node_id FROM queue q, hooks h WHERE h.id = q.hook_id AND h.name = 'probe'";

#[allow(dead_code, reason = "the benchmark uses them all")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Kill,
    Stop,
    Cut,
    BlackHole,
    Restart,
}

/// From the fault, or from when PostgreSQL was told to start again.
#[allow(dead_code, reason = "the benchmark reads them")]
pub struct Resumed {
    pub runs: Duration,
    pub batch: Duration,
    pub reconciliation: Duration,
}

pub struct Cluster {
    members: Members,
    ledger: Ledger,
    app: App,
    server: OwnPostgres,
    shop: Shop,
    _shops: Shops,
    /// The orders that only a reconciliation can bring.
    lost: Vec<u64>,
    /// While it is set, the batch is answered slowly.
    is_slow: Arc<AtomicBool>,
    live_per_tick: u64,
    ticked_at: Instant,
}

impl Cluster {
    pub fn start(seed: u64, live_per_second: u64) -> Self {
        let (server, ledger, shops) = (
            OwnPostgres::start(),
            Ledger::new(seed),
            Shops::start().unwrap(),
        );
        let shop = shops.add("acme.myshopify.com");
        let (name, url, token) = (shop.domain(), shop.base_url(), shop.token());
        let config = [
            format!(
                "[sources.shop.accounts.'{name}']\nbase_url = '{url}'\naccess_token = '{token}'\n"
            ),
            ledger.config(),
            App::forward("found", "topics = ['orders/create']"),
            App::forward("bulk", "topics = ['carts/create']\nconcurrency = 4"),
            App::forward(
                "probe",
                "topics = ['themes/create']\nretry = []\ntimeout = '60s'",
            ),
        ];
        let mut app = App::serve_on(
            Scratch::create_on(server.url()),
            &config.concat(),
            Ledger::FILES,
        );
        app.stop();
        let is_slow = Arc::<AtomicBool>::default();
        let pace = is_slow.clone();
        app.receiver
            .answer_with("/bulk", move |_| match pace.load(Ordering::Relaxed) {
                true => Reply::ok().after(Duration::from_millis(500)),
                false => Reply::ok(),
            });
        Self {
            members: Members::start(&app, 3),
            ledger,
            app,
            server,
            shop,
            _shops: shops,
            lost: Vec::new(),
            is_slow,
            live_per_tick: live_per_second.div_ceil(10),
            ticked_at: Instant::now(),
        }
    }

    /// Waits for something, and keeps the live deliveries coming.
    fn until(&mut self, what: &str, mut is_so: impl FnMut(&mut Self) -> bool) {
        until(what, || {
            while self.ticked_at.elapsed() > TICK {
                self.ticked_at += TICK;
                self.ledger.send(self.live_per_tick);
            }
            is_so(self)
        });
    }

    fn number(&mut self, sql: &str) -> Option<i64> {
        self.members.number(&self.app, sql)
    }

    /// Starts a batch and a reconciliation that are too slow to end by themselves, and gives their ids.
    fn begin_long_work(&mut self, api: &Api) -> (String, String) {
        for cart in 0..BATCH {
            let body = json!({ "id": cart }).to_string();
            // A node that was just cut off may refuse one more, which its sender sends again.
            let delivery = Delivery::new("carts/create", body);
            until("a delivery's 200", || api.offer(&delivery).status == 200);
        }
        until("the runs to replay", || {
            api.count("hook=bulk&status=pending,running") == 0
        });
        let from = Timestamp::now() - SignedDuration::from_hours(48);
        let at = |n| from + SignedDuration::from_millis(n as i64 + 1_000);
        self.lost
            .extend((0..LOST_ORDERS).map(|n| self.shop.create_order(at(n)).id));
        self.shop.set_budget(2_000.0, 1_000.0);
        self.is_slow.store(true, Ordering::Relaxed);
        let window = json!({ "from": from, "types": ["orders/create"], "backfill": true });
        let begun = api.post("/api/sources/shop/reconciliations", window).ok();
        let batch = api.start_batch("bulk", json!({}));
        (batch, id(&begun).to_owned())
    }

    /// Leaves an attempt executing on `node`, and gives its run. The receiver holds back `reply`.
    fn plant_probe(&mut self, node: i64, api: &Api, reply: Reply) -> String {
        eventually("an attempt on the node", || {
            self.app.receiver.answer("/probe", reply.clone().held());
            let sent = self.app.receiver.requests("/probe").len();
            let run = api.start(&Delivery::new("themes/create", "{}"));
            self.app.receiver.wait_for("/probe", sent + 1);
            if self.number(PROBING) == Some(node) {
                return Some(run);
            }
            self.app.receiver.release();
            api.wait_for_attempt(&run, 1);
            None
        })
    }

    /// The fault strikes the node that is reconciling, which also has an attempt executing.
    pub fn go_through(&mut self, fault: Fault) -> Resumed {
        self.ledger.aim(self.members.urls(None));
        let (batch, reconciliation) = self.begin_long_work(&self.members.api_beside(0));
        self.ticked_at = Instant::now();
        let reconciler =
            "SELECT j.node_id FROM jobs j, nodes n WHERE j.kind = 1 AND n.id = j.node_id";
        let (sent, acknowledged) = (
            self.app.receiver.requests("/bulk").len(),
            self.ledger.acknowledged(),
        );
        self.until("the reconciliation", |it| it.number(reconciler).is_some());
        self.until("the batch", |it| {
            it.app.receiver.requests("/bulk").len() > sent
        });
        self.until("live deliveries", |it| {
            it.ledger.acknowledged() > acknowledged + 10
        });
        let victim = self
            .number(reconciler)
            .expect("the reconciliation has ended too soon");
        let (on_victim, api) = (
            self.members.get(victim).node.clone(),
            self.members.api_beside(victim),
        );
        let stale = Reply::status(if fault == Fault::Restart { 200 } else { 422 });
        let probe = self.plant_probe(victim, &on_victim, stale);
        self.app.receiver.answer("/probe", Reply::ok().held());
        let probes = self.app.receiver.requests("/probe").len();
        assert_eq!(api.batch(&batch)["state"], "running");

        let began = self.strike(fault, victim);
        // The struck node's answer is a failure, and the last word if it is accepted.
        self.app.receiver.release();
        let (mut runs, mut batch_resumed, mut reconciled) = (None, None, None);
        let (acknowledged, mut sent) = (self.ledger.acknowledged(), 0);
        let claims = format!("SELECT node_id FROM queue WHERE node_id = {victim} LIMIT 1");
        let ended = "SELECT 1::bigint FROM reconciliations WHERE running = 1";
        let asked = self.shop.counters().requests;
        self.until("the work to resume", |it| {
            let is_taken_up = match fault {
                Fault::Restart => it.number(PROBING).is_none(),
                _ => {
                    it.app.receiver.requests("/probe").len() > probes
                        && it.number(&claims).is_none()
                }
            };
            let bulk = it.app.receiver.requests("/bulk").len();
            if runs.is_none() && is_taken_up && it.ledger.acknowledged() > acknowledged {
                (runs, sent) = (Some(began.elapsed()), bulk);
            }
            if runs.is_some() && (bulk > sent || api.batch(&batch)["state"] == "completed") {
                batch_resumed.get_or_insert(began.elapsed());
            }
            let has_owner = it
                .number(reconciler)
                .is_some_and(|it| it != victim || fault == Fault::Restart);
            if (has_owner && it.shop.counters().requests > asked) || it.number(ended).is_none() {
                reconciled.get_or_insert(began.elapsed());
            }
            batch_resumed.is_some() && reconciled.is_some()
        });

        self.heal(fault, victim);
        self.app.receiver.release();
        let run = api.wait_for(&probe, "succeeded");
        assert_eq!(run["attempts"].as_array().unwrap().len(), 1, "{run:#}");
        let repeats = usize::from(fault != Fault::Restart);
        assert_eq!(self.app.receiver.requests("/probe").len(), probes + repeats);
        self.end_long_work(&api, &batch, &reconciliation);
        Resumed {
            runs: runs.unwrap(),
            batch: batch_resumed.unwrap(),
            reconciliation: reconciled.unwrap(),
        }
    }

    fn strike(&mut self, fault: Fault, victim: i64) -> Instant {
        let (began, member) = (Instant::now(), self.members.get(victim));
        match fault {
            Fault::Kill => member.node.process().signal(Signal::KILL),
            Fault::Stop => member.node.process().signal(Signal::STOP),
            Fault::Cut => member.proxy.cut(),
            Fault::BlackHole => member.proxy.black_hole(),
            Fault::Restart => {
                self.server.crash();
                self.until("every lease to run out", |_| {
                    began.elapsed() > PAST_THE_LEASE
                });
                let began = Instant::now();
                self.server.resume("");
                return began;
            }
        }
        // As a load balancer would.
        self.ledger.aim(self.members.urls(Some(victim)));
        began
    }

    fn heal(&mut self, fault: Fault, victim: i64) {
        let member = self.members.get(victim);
        match fault {
            Fault::Kill => self.members.replace(&self.app, victim),
            Fault::Stop => member.node.process().signal(Signal::CONT),
            Fault::Cut | Fault::BlackHole => member.proxy.mend(),
            Fault::Restart => {}
        }
        let living =
            "SELECT count(*) FROM nodes WHERE expires_at > extract(epoch FROM now()) * 1000";
        self.until("three leases", |it| it.number(living) == Some(3));
        self.until("every node to be ready", |it| it.members.are_ready());
    }

    fn end_long_work(&mut self, api: &Api, batch: &str, reconciliation: &str) {
        self.shop.set_budget(2_000.0, 100_000.0);
        self.is_slow.store(false, Ordering::Relaxed);
        let tally = &api.wait_for_batch(batch, "completed")["tally"];
        assert_eq!(tally["succeeded"], BATCH, "{tally}");
        let look = || {
            (
                api.get(&format!("/api/reconciliations/{reconciliation}"))
                    .ok(),
                self.shop.counters(),
            )
        };
        let (report, _) = follow("the reconciliation", look, |it| it.0["state"] != "running");
        assert_eq!(report["errors"], json!([]), "{report}");
        assert_eq!(report["recovered"], LOST_ORDERS, "{report}");
    }

    /// Checks that each lost order was recovered once, and gives the ledger's report on the live ones.
    pub fn audit(&self) -> Report {
        let api = self.members.api_beside(0);
        let report = self.ledger.audit(&api);
        api.settle();
        assert_eq!(api.count("hook=found"), self.lost.len() as u64);
        let mut found = sorted(self.app.receiver.orders("/found"));
        found.dedup();
        assert_eq!(found, sorted(self.lost.clone()));
        report
    }
}
