//! A batch against crashes, other batches, and people who replay or retry its runs at the same moment.

use std::collections::BTreeSet;

use serde_json::json;

use super::{all_failed, assert_each_sent_once, failed_orders, tally};
use crate::harness::{Database, Reply, at_once, id, ids, on_both_databases, sorted, text};

fn each_member_has_one_replay_however_often_the_server_is_killed(database: Database) {
    // More than one chunk of the listing, which the first kill cuts short.
    const MEMBERS: usize = 1_200;
    let mut app = failed_orders(database, MEMBERS as u64, "");
    let originals = app.runs("");
    let mut batch = None;
    for more in [0, 1, 150, 300] {
        // The server is killed at full speed, and cannot get to the end first.
        let (kill_at, mut room) = (app.receiver.requests("/app").len() + more, more + 100);
        app.receiver.answer_with("/app", move |_| {
            room = room.saturating_sub(1);
            if room == 0 {
                Reply::ok().held()
            } else {
                Reply::ok()
            }
        });
        if batch.is_none() {
            batch = Some(app.start_batch("app", all_failed()));
        } else {
            app.restart();
        }
        app.receiver.wait_for("/app", kill_at);
        app.kill();
    }
    app.receiver.answer("/app", Reply::ok());
    app.restart();
    let batch = app.wait_for_batch(&batch.unwrap(), "completed");
    assert_eq!(tally(&batch), json!({ "succeeded": MEMBERS }));

    let replays = app.runs("origin=replayed");
    assert_eq!(
        sorted(
            replays
                .iter()
                .map(|run| text(&run["replayedFrom"]))
                .collect()
        ),
        sorted(ids(&originals))
    );
    let requests = app.receiver.requests("/app");
    let senders: BTreeSet<_> = requests
        .iter()
        .map(|it| it.header("rehook-run-id"))
        .collect();
    assert_eq!(Vec::from_iter(senders), sorted(ids(&replays)));
}

/// While a batch in `mode` goes through 200 failed runs, four people do `verb` to each, two from either end.
fn race(database: Database, mode: &str, verb: &str) {
    let app = failed_orders(database, 200, "");
    let other = app.second_node();
    let nodes = [&*app, other.as_deref().unwrap_or(&app)];
    let (runs, request) = (
        app.runs(""),
        json!({ "mode": mode, "filter": { "status": "failed" } }),
    );
    let batch = app.start_batch("app", request);
    let wins = at_once(4, |person| {
        let mut order = ids(&runs);
        if person < 2 {
            order.reverse();
        }
        let ask = |run| {
            nodes[person % 2]
                .post(&format!("/api/runs/{run}/{verb}"), json!({}))
                .status
        };
        let statuses: Vec<_> = order.into_iter().map(ask).collect();
        assert!(
            statuses.iter().all(|it| [200, 409].contains(it)),
            "{statuses:?}"
        );
        statuses.into_iter().filter(|it| *it == 200).count()
    });
    let (batch, wins) = (
        app.wait_for_batch(&batch, "completed"),
        wins.iter().sum::<usize>(),
    );
    app.settle();
    assert_each_sent_once(&app, 200);
    assert_eq!(
        (&batch["tally"]["skipped"], &batch["tally"]["succeeded"]),
        (&json!(wins), &json!(200 - wins))
    );
}

fn a_bulk_replay_racing_single_replays_runs_no_chain_twice(database: Database) {
    race(database, "replay", "replay");
}

fn a_bulk_replay_racing_single_retries_runs_no_chain_twice(database: Database) {
    race(database, "replay", "retry");
}

fn a_bulk_retry_racing_single_retries_runs_no_chain_twice(database: Database) {
    race(database, "retry", "retry");
}

fn one_preview_confirmed_many_times_runs_each_chain_once(database: Database) {
    let app = failed_orders(database, 40, "");
    let other = app.second_node();
    let nodes = [&*app, other.as_deref().unwrap_or(&app)];
    app.receiver.answer("/app", Reply::ok().held());
    let preview = app.preview("app", all_failed());
    let answers = at_once(12, |person| {
        nodes[person % 2].confirm("app", all_failed(), &preview)
    });
    let (started, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|it| it.status == 200);
    assert_eq!(started.len(), 1);
    for answer in refused {
        answer.refused("batch_active");
    }
    app.receiver.answer("/app", Reply::ok());
    app.receiver.release();
    app.wait_for_batch(id(&started[0].ok()), "completed");

    let late = app.confirm("app", all_failed(), &preview).ok();
    assert_eq!(
        tally(&app.wait_for_batch(id(&late), "completed")),
        json!({ "skipped": 40 })
    );
    assert_each_sent_once(&app, 40);
}

on_both_databases!(
    each_member_has_one_replay_however_often_the_server_is_killed,
    a_bulk_replay_racing_single_replays_runs_no_chain_twice,
    a_bulk_replay_racing_single_retries_runs_no_chain_twice,
    a_bulk_retry_racing_single_retries_runs_no_chain_twice,
    one_preview_confirmed_many_times_runs_each_chain_once,
);
