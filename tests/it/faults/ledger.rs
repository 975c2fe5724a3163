//! What senders were told is stored, against what the hooks then sent.
//!
//! Orders are numbered from 0. The hook `app` forwards each, and the script `ship` makes three writes for one in four.

#[path = "ledger/books.rs"]
mod books;
#[path = "ledger/sender.rs"]
mod sender;
#[path = "ledger/sink.rs"]
mod sink;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::runtime::Runtime;

use self::books::Hook;
pub use self::books::{Books, Report};
use self::sink::Probe;
use crate::harness::{Api, eventually, follow, text, until};

const SENDERS: usize = 32;
const SCRIPT: &str = r#"export default async function (event, ctx) {
  for (const step of [0, 1, 2]) {
    const write = { order: event.data.id, step, run: ctx.run.id, origin: ctx.run.origin };
    await ctx.http.post(`${ctx.env.SINK}/write`, write);
  }
}"#;

#[derive(Default)]
struct State {
    seed: u64,
    books: Books,
    nodes: Vec<String>,
    /// Orders that a sender has taken, and those that it may take.
    issued: u64,
    limit: u64,
    acknowledged: u64,
    refused: u64,
    probe: Probe,
}

type Shared = Arc<Mutex<State>>;

pub struct Ledger {
    state: Shared,
    sink: String,
    _runtime: Runtime,
}

impl Ledger {
    /// For `App::serve`, with [`config`](Self::config).
    pub const FILES: &[(&str, &str)] = &[("hooks/ship.ts", SCRIPT)];

    pub fn new(seed: u64) -> Self {
        let runtime = Runtime::new().unwrap();
        let state = Arc::new(Mutex::new(State {
            seed,
            ..State::default()
        }));
        let sink = runtime.block_on(sink::start(state.clone()));
        let client = sender::client();
        for _ in 0..SENDERS {
            runtime.spawn(sender::run(state.clone(), client.clone()));
        }
        Self {
            state,
            sink,
            _runtime: runtime,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The tables of the two hooks.
    pub fn config(&self) -> String {
        let sink = &self.sink;
        format!(
            r#"[hooks.app]
source = "shop"
topics = ["orders/paid", "orders/fulfilled"]
forward = "{sink}/forward"

[hooks.ship]
source = "shop"
topics = ["orders/paid"]
script = "hooks/ship.ts"
env = {{ SINK = "{sink}" }}
"#
        )
    }

    /// The URLs of the nodes. Each try of a delivery goes to the next.
    pub fn aim<'a>(&self, nodes: impl IntoIterator<Item = &'a String>) {
        self.state().nodes = nodes.into_iter().cloned().collect();
    }

    /// Sends so many more orders in the background, each until it gets a 2xx and never after.
    pub fn send(&self, orders: u64) {
        let mut state = self.state();
        state.limit = state.limit.saturating_add(orders);
    }

    pub fn acknowledged(&self) -> u64 {
        self.state().acknowledged
    }

    /// How many tries were answered, and not with a 2xx.
    pub fn refused(&self) -> u64 {
        self.state().refused
    }

    /// Waits until all that [`send`](Self::send) asked for is acknowledged.
    pub fn wait_for_answers(&self) {
        let limit = self.state().limit;
        follow("2xx answers", || self.acknowledged(), |it| *it >= limit);
    }

    /// Waits for a forward to arrive, and never answers it: its attempt is sure to be executing.
    pub fn hold_a_forward(&self) {
        self.state().probe = Probe::Armed;
        self.send(1);
        until("a forward", || self.state().probe != Probe::Armed);
    }

    /// Waits for the held forward to be sent again, and gives when it was.
    pub fn resumed_at(&self) -> Instant {
        eventually("the cut-off attempt", || match self.state().probe {
            Probe::Resumed(at) => Some(at),
            _ => None,
        })
    }

    /// Begins no more orders, waits for the answers and the runs, and compares.
    pub fn audit(&self, api: &Api) -> Report {
        let mut state = self.state();
        state.limit = state.issued;
        drop(state);
        self.wait_for_answers();
        let count = |hook, filter| api.count(&format!("hook={hook}&{filter}"));
        for hook in ["app", "ship"] {
            let left = || count(hook, "status=pending,running,waiting,scheduled_retry");
            follow("the runs to finish", left, |left| *left == 0);
        }
        let failed = api.runs("hook=ship&status=failed&origin=webhook");
        let unknown = failed
            .iter()
            .filter(|run| run["error"]["code"] == "outcome_unknown")
            .map(|run| text(&run["resourceId"]).parse().unwrap());
        let first_runs = [(Hook::Forward, "app"), (Hook::Script, "ship")]
            .map(|(hook, name)| (hook, count(name, "origin=webhook")));
        self.state().books.report(&unknown.collect(), &first_runs)
    }
}
