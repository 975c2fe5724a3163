//! Several nodes on one PostgreSQL.

mod cluster;
mod lost_claims;
mod members;
mod own_postgres;
mod sharing;
mod stalls;
mod tls;

use self::cluster::{Cluster, Fault};
use crate::faults::ledger;

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn three_nodes_keep_every_promise_through_a_stop_and_a_restart_of_postgresql() {
    let mut cluster = Cluster::start(1, 10);
    cluster.go_through(Fault::Stop);
    cluster.go_through(Fault::Restart);
    cluster.audit().assert_kept();
}
