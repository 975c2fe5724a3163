//! One workspace's backlog does not hold up another's work.

use serde_json::{Map, Value, json};

use crate::harness::{Api, App, Database, Delivery, Reply, SECRET, on_both_databases};

on_both_databases!(a_workspace_runs_and_replays_while_another_has_every_slot_full);

fn deploy_forwards(workspace: &Api, count: usize, url: String) {
    let hook = json!({ "source": "shop", "forward": url, "concurrency": 4, "timeout": "5m" });
    let hooks = (0..count).map(|number| (format!("hook-{number}"), hook.clone()));
    workspace.deploy_json(json!({
        "sources": { "shop": { "provider": "shopify", "secrets": [SECRET] } },
        "hooks": hooks.collect::<Map<String, Value>>(),
    }));
}

fn a_workspace_runs_and_replays_while_another_has_every_slot_full(database: Database) {
    let app = App::serve(database, "", &[]);
    let (busy, quiet) = (app.workspace("busy"), app.workspace("quiet"));
    deploy_forwards(&busy, 10, format!("{}/busy", app.receiver.url));
    deploy_forwards(&quiet, 1, format!("{}/quiet", app.receiver.url));
    app.receiver.answer("/busy", Reply::ok().held());
    for order in 1..=20 {
        app.deliver(&Delivery::order(order).to("busy/shop"));
    }
    app.receiver.wait_for("/busy", 40);

    app.deliver(&Delivery::order(1).to("quiet/shop"));
    quiet.settle();
    let batch = quiet.run_batch("hook-0", json!({}));
    assert_eq!(batch["tally"]["succeeded"], 1);
    assert_eq!(app.receiver.orders("/quiet"), [1, 1]);
    assert_eq!(busy.count("status=pending"), 160);

    app.receiver.answer("/busy", Reply::ok());
    app.receiver.release();
    busy.settle();
    assert_eq!(busy.count("status=succeeded"), 200);
}
