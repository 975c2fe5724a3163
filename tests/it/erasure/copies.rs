//! The places to which pieces of a payload find their way.

use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{Erasing, SHOP, family, holds, marker, order};
use crate::harness::{App, Database, Delivery, id, on_both_databases, text, until};

on_both_databases!(
    journals_logs_outputs_errors_and_called_runs_go_with_their_event,
    a_paused_batch_and_a_recovery_stop_quoting_it_and_the_tally_adds_up,
    the_stored_bytes_of_compressed_payloads_go_from_among_others,
);

fn journals_logs_outputs_errors_and_called_runs_go_with_their_event(database: Database) {
    let main = r#"console.log(who);
        await ctx.step.run("step " + who, () => who);
        await post("/to/" + who, { who });
        throw new Error(await ctx.call("child", { who }));"#;
    let app = family(
        database,
        main,
        r#"await post("/child", { who }); return who;"#,
    );
    let (who, kept) = (marker(), marker());
    let run = app.wait_for(&app.start(&order(1, &who)), "failed");
    assert!(text(&run["error"]["message"]).contains(&who));
    let replay = app.replay(id(&run), json!({})).ok();
    app.wait_for(id(&replay), "failed");
    app.wait_for(&app.start(&order(2, &kept)), "failed");

    let plan = app.erase(json!({ "eventId": run["eventId"], "dryRun": true }));
    let done = app.erase_event(text(&run["eventId"])).ok();
    assert_eq!((&done["events"], &done["runs"]), (&json!(3), &json!(4)));
    assert_eq!((&plan["events"], &plan["runs"]), (&json!(3), &json!(4)));
    app.assert_gone(&who);
    assert!(holds(&app.files(), kept.as_bytes()) && holds(&app.answers(), kept.as_bytes()));
    let groups = app.get("/api/hooks/main/error-groups").ok();
    assert_eq!(groups["items"].as_array().unwrap().len(), 1);
    assert_eq!(groups["items"][0]["count"], 1);
}

fn a_paused_batch_and_a_recovery_stop_quoting_it_and_the_tally_adds_up(database: Database) {
    let (app, who) = (family(database, "throw new Error(who);", ""), marker());
    let from = jiff::Timestamp::now();
    (1..=40).for_each(|id| drop(app.deliver(&order(id, &who))));
    app.settle();
    let window = json!({ "from": from, "to": jiff::Timestamp::now() });
    let path = format!(
        "/api/recoveries/{}",
        id(&app.post("/api/recoveries", window).ok())
    );
    until("the recovery to end", || {
        app.get(&path).ok()["state"] != "running"
    });
    assert!(holds(&app.get(&path).body, who.as_bytes()));
    let batch = app.start_batch("main", json!({ "filter": { "status": ["failed"] } }));
    assert!(
        app.wait_for_batch(&batch, "paused")
            .to_string()
            .contains(&who)
    );

    app.erase(json!({ "source": "shop", "account": SHOP }));
    app.assert_gone(&who);
    app.tell_batch(&batch, "resume").ok();
    let batch = app.wait_for_batch(&batch, "completed");
    let tally = batch["tally"].as_object().unwrap().values();
    assert_eq!(tally.map(|it| it.as_u64().unwrap()).sum::<u64>(), 40);
    assert_eq!(
        batch["skipped"]["event_unavailable"],
        batch["tally"]["skipped"]
    );
}

/// Erasing in no order has SQLite move the rows that are left between pages, before their own turn comes.
fn the_stored_bytes_of_compressed_payloads_go_from_among_others(database: Database) {
    let app = App::serve(database, &App::forward("main", ""), &[]);
    let (mut random, filler) = (StdRng::seed_from_u64(7), [b'x'; 1_000]);
    let mut deliver = |_| {
        // Compression shortens the filler, and has to store the noise as it is.
        let size = [1_000, 2_500, 20_000][random.random_range(0..3)];
        let noise: Vec<u8> = (0..size).map(|_| random.random()).collect();
        let body = [&filler[..], &noise].concat();
        (app.deliver(&Delivery::new("orders/create", body)), noise)
    };
    let mut events: Vec<_> = (0..45).map(&mut deliver).collect();
    assert!(!holds(&app.files(), &filler));
    events.shuffle(&mut random);
    for some in events.chunks(15) {
        let pieces = some.iter().flat_map(|(_, noise)| noise.chunks_exact(16));
        let pieces: HashSet<&[u8]> = pieces.collect();
        let stored = || {
            let files = app.files();
            let found = files.windows(16).filter_map(|it| pieces.get(it));
            found.collect::<HashSet<_>>().len()
        };
        assert!(stored() > pieces.len() / 2);
        for (event, _) in some {
            app.erase_event(event).ok();
        }
        assert_eq!(stored(), 0);
    }
}
