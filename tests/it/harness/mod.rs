//! Gives each scenario a whole app: a project folder, its server, and a receiver for what it sends.
//!
//! A scenario is a function of a [`Database`], and [`on_both_databases!`] makes its two tests.

mod api;
mod app;
mod batch;
mod database;
mod delivery;
#[expect(unused, reason = "the command line's tests use the rest of it")]
#[path = "../../cli/harness/mod.rs"]
mod folder;
mod node;
#[allow(dead_code, reason = "each user of the harness needs some of it")]
mod proxy;
mod receiver;
mod tenant;

use std::sync::{Barrier, LazyLock};
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::Runtime;

pub use self::api::{Answer, Api};
pub use self::app::App;
pub use self::database::{Database, Scratch};
pub use self::delivery::{Delivery, SECRET, signature};
pub use self::folder::{Outcome, Project, Running, eventually};
pub use self::node::{Node, SECRET_KEY};
pub use self::proxy::Proxy;
pub use self::receiver::{Receiver, Reply, Request};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);

/// Makes `sqlite::name` and `postgres::name` of each scenario. Use it once in a file.
macro_rules! on_both_databases {
    ($($scenario:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $scenario() {
                super::$scenario($crate::harness::Database::Sqlite);
            })+
        }
        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL: run scripts/test"]
            fn $scenario() {
                super::$scenario($crate::harness::Database::Postgres);
            })+
        }
    };
}
pub(crate) use on_both_databases;

/// Carries the clients and receivers, so that scenarios are plain blocking code.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Waits until `is_so`, and fails the test if it never is.
pub fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    eventually(what, || is_so().then_some(()));
}

/// Watches a value until `is_done`. Long work on a busy machine fails only if the value stops changing.
pub fn follow<T: PartialEq>(what: &str, look: impl Fn() -> T, is_done: impl Fn(&T) -> bool) -> T {
    let mut seen = look();
    while !is_done(&seen) {
        std::thread::sleep(Duration::from_millis(20));
        seen = eventually(what, || Some(look()).filter(|now| *now != seen));
    }
    seen
}

/// Does `work(0)` to `work(count - 1)` on threads that are released together.
pub fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, work) = (&Barrier::new(count), &work);
    std::thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                start.wait();
                work(index)
            })
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    let found = value.as_str();
    found.unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The `id` of a run, an event or a batch.
#[track_caller]
pub fn id(record: &Value) -> &str {
    text(&record["id"])
}

pub fn ids(records: &[Value]) -> Vec<&str> {
    records.iter().map(id).collect()
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[track_caller]
pub fn time(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}
