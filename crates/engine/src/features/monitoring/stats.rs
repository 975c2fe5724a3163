//! Events, failures and latency over time.

use std::collections::BTreeMap;
use std::time::Duration;

use rehook_model::api::{Range, Stats};
use rehook_model::traffic::Traffic;
use rehook_model::{Time, WorkspaceId};

use crate::base::metrics::traffic::stretch_of;
use crate::base::{Db, Result};

const SAVE_EVERY: Duration = Duration::from_secs(5);

pub(crate) async fn keep_saving_traffic(db: Db) {
    loop {
        tokio::time::sleep(SAVE_EVERY).await;
        db.node.traffic.save(&db.store, db.now()).await;
    }
}

pub(crate) async fn stats(db: &Db, workspace: WorkspaceId, range: Range) -> Result<Stats> {
    let (count, length) = range.intervals();
    let from = stretch_of(db.now(), length) - length * (count - 1);
    let counted = db.node.traffic.since(&db.store, workspace, length, from);
    let starts = (0..count).map(|index| from + length * index);
    let mut sums: BTreeMap<Time, Traffic> = starts.map(|at| (at, Traffic::default())).collect();
    for (at, counts) in counted.await? {
        if let Some(sum) = sums.get_mut(&stretch_of(at, length)) {
            sum.add(&counts);
        }
    }
    let mut total = Traffic::default();
    sums.values().for_each(|sum| total.add(sum));
    let intervals = sums.iter().map(|(at, sum)| sum.interval(*at, length));
    Ok(Stats {
        range,
        total: total.interval(from, length * count),
        intervals: intervals.collect(),
    })
}
