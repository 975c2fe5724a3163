//! The one filter: it means the same in the list, the count and the preview, and is never read loosely.

use serde_json::{Value, json};

use crate::harness::{
    App, DAY, Database, Delivery, Reply, id, ids, on_both_databases, text, until,
};

const SHIP: &str = r#"export default async function (event, ctx) {
  const { does } = event.data;
  if (does === "throw") throw new Error("no stock");
  if (does === "sleep") await ctx.step.sleep("wait", "20d");
  if (does === "call") await ctx.call("child", {});
  if (does === "shrug") await ctx.http.post("${RECEIVER}/down", {}).catch(() => {});
  if (does === "down" || does === "held") await ctx.http.post("${RECEIVER}/" + does, {});
}"#;

/// A log with runs of every kind, made over three days, of which the first is past the replay window.
fn varied_log(database: Database) -> App {
    let config = App::script("ship", "retry = [\"20d\"]\ntimeout = \"1h\"")
        + &App::forward("app", r#"topics = ["orders/paid"]"#)
        + "[hooks.child]\nscript = \"hooks/ship.ts\"\n[plan]\nreplay_window = \"36h\"";
    let app = App::with_clock(database, &config, &[("hooks/ship.ts", SHIP)]);
    app.receiver.answer("/down", Reply::status(503));
    app.receiver.answer("/held", Reply::ok().held());
    let delivery = |order: u64, does: &str| {
        let topic = ["orders/create", "orders/paid"][order as usize % 2];
        let shop = ["acme.myshopify.com", "other.myshopify.com"][usize::from(order > 4)];
        Delivery::new(topic, json!({ "id": order, "does": does }).to_string())
            .header("x-shopify-shop-domain", shop)
    };
    for day in 1..=2 {
        for (order, does) in (1..).zip([
            "well", "throw", "throw", "down", "shrug", "sleep", "call", "down",
        ]) {
            app.deliver(
                &delivery(order, does).header("x-shopify-webhook-id", &format!("day{day}-{order}")),
            );
        }
        app.settle();
        until("the calls", || {
            app.count("status=waiting,pending,running") == day
        });
        app.advance(DAY);
    }
    let ship_run = |event| app.runs(&format!("hook=ship&eventId={event}")).remove(0);
    app.cancel(id(&ship_run("day2-8"))).ok();
    app.replay(id(&ship_run("day2-1")), json!({})).ok();
    app.run_batch("ship", json!({ "filter": { "eventId": "day2-2" } }));
    app.post("/api/hooks/ship/runs", json!({ "type": "orders/create" }))
        .ok();
    app.settle();
    app.switch("ship", false);
    app.deliver(&delivery(10, "well"));
    app.switch("ship", true);
    app.deliver(&delivery(12, "held"));
    app.receiver.wait_for("/held", 1);
    app
}

fn is_unresolved(run: &Value) -> bool {
    run["latestRunId"] == run["id"]
        && ["failed", "unprocessed", "scheduled_retry"].contains(&text(&run["status"]))
}

/// What a filter means, said with only the fields of a listed run.
fn passes(run: &Value, name: &str, value: &str) -> bool {
    let flag = value == "true";
    match name {
        "status" | "origin" => value.split(',').any(|it| run[name] == it),
        "type" => run["eventType"] == value,
        "batch" => run["batchId"] == value,
        "from" => text(&run["createdAt"]) >= value,
        "to" => text(&run["createdAt"]) <= value,
        "unresolved" => is_unresolved(run) == flag,
        "errorGroup" => is_unresolved(run) && run[name] == value,
        "replayable" | "hasFailedActions" => run[name] == flag,
        _ => run[name] == value,
    }
}

fn filters_select_the_same_runs_in_the_list_the_count_and_the_preview(database: Database) {
    let app = varied_log(database);
    let all = app.runs("");
    let batched = all.iter().find(|run| !run["batchId"].is_null()).unwrap();
    let filters = [
        ("status", "failed"),
        ("status", "running"),
        ("status", "waiting,cancelled"),
        ("status", "scheduled_retry,unprocessed,succeeded"),
        ("origin", "webhook"),
        ("origin", "replayed,api,called"),
        ("resourceId", "2"),
        ("account", "other.myshopify.com"),
        ("type", "orders/paid"),
        ("from", text(&all[all.len() / 2]["createdAt"])),
        ("to", text(&batched["createdAt"])),
        ("unresolved", "true"),
        ("unresolved", "false"),
        ("replayable", "true"),
        ("replayable", "false"),
        ("errorGroup", text(&batched["errorGroup"])),
        ("hasFailedActions", "true"),
        ("hasFailedActions", "false"),
        ("eventId", text(&batched["eventId"])),
        ("batch", text(&batched["batchId"])),
    ];
    let check = |filter: &[(&str, &str)]| {
        let query = filter
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join("&");
        let is_meant = |run: &&Value| filter.iter().all(|(name, value)| passes(run, name, value));
        let meant: Vec<Value> = all.iter().filter(is_meant).cloned().collect();
        assert_eq!(ids(&app.runs(&query)), ids(&meant), "{query}");
        let of_ship = meant.iter().filter(|run| run["hook"] == "ship").count();
        assert_eq!(
            app.count(&format!("hook=ship&{query}")),
            of_ship as u64,
            "{query}"
        );
        let filter = Value::from_iter(filter.iter().copied());
        assert_eq!(
            app.preview("ship", json!({ "filter": filter }))["matched"],
            of_ship,
            "{query}"
        );
        meant.len()
    };
    for (index, first) in filters.iter().enumerate() {
        assert!(
            (1..all.len()).contains(&check(&[*first])),
            "{first:?} tells no runs apart"
        );
        for second in filters[..index].iter().filter(|it| it.0 != first.0) {
            check(&[*first, *second]);
        }
    }
    assert_eq!(
        app.runs("status=Failed&account=ACME.myshopify.com"),
        app.runs("status=failed")
    );
    assert_eq!(app.count("hook=ship&eventId=day2-2"), 2);
}

fn replayable_foretells_the_answer_to_a_replay(database: Database) {
    let app = varied_log(database);
    let mut refusals = std::collections::BTreeSet::new();
    for run in app.runs("").iter().rev() {
        let answer = app.replay(id(run), json!({}));
        assert_eq!(run["replayable"], answer.status == 200, "{run} {answer:?}");
        refusals.extend(answer.json()["code"].as_str().map(str::to_owned));
    }
    assert_eq!(
        Vec::from_iter(refusals),
        [
            "already_replayed",
            "called_run",
            "event_expired",
            "not_finished"
        ]
    );
}

fn a_date_in_to_includes_that_day(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let run = app.run(&app.start(&Delivery::order(1)));
    let day: jiff::civil::Date = text(&run["createdAt"])[..10].parse().unwrap();
    assert_eq!(app.count(&format!("from={day}&to={day}")), 1);
    assert_eq!(app.count(&format!("to={}", day.yesterday().unwrap())), 0);
    assert_eq!(app.count(&format!("from={}", day.tomorrow().unwrap())), 0);
    assert_eq!(app.count("from=0001-01-01T00:00:00Z&to=9999-01-01"), 1);
    assert_eq!(app.count("to=1960-01-01") + app.count("from=9999-01-01"), 0);
}

fn a_filter_that_is_not_understood_is_refused_with_its_cause(database: Database) {
    let app = App::serve(database, &App::forward("app", ""), &[]);
    let as_of = app.preview("app", json!({}))["asOf"].clone();
    let refused_everywhere = |request: Value, cause: &str| {
        app.post("/api/hooks/app/batches/preview", request.clone())
            .invalid(cause);
        app.post("/api/hooks/app/rehearsals", request.clone())
            .invalid(cause);
        app.confirm("app", request, &json!({ "asOf": as_of, "count": 1 }))
            .invalid(cause);
    };
    for (query, cause) in [
        ("status=faild", "faild"),
        ("status=", "status"),
        ("status=failed,", "status"),
        ("stauts=failed", "stauts"),
        ("resource_id=1", "resourceId"),
        ("resourceId=", "empty"),
        ("origin=web", "web"),
        ("unresolved=yes", "yes"),
        ("batch=7", "batch"),
        ("from=03/04/2026", "ambiguous"),
        ("to=2026-02-30", "2026-02-30"),
        ("from=2026-10-19&to=2026-10-18", "reversed"),
    ] {
        app.get(&format!("/api/runs?{query}")).invalid(cause);
        app.get(&format!("/api/runs/count?{query}")).invalid(cause);
        let filter = Value::from_iter(query.split('&').map(|pair| pair.split_once('=').unwrap()));
        refused_everywhere(json!({ "filter": filter }), cause);
    }
    refused_everywhere(json!({ "filter": { "status": [] } }), "status");
    refused_everywhere(json!({ "filter": { "type": null } }), "type");
    refused_everywhere(json!({ "filter": { "resourceId": 8.2e17 } }), "resourceId");
    refused_everywhere(json!({ "filter": "failed" }), "filter");
    refused_everywhere(json!({ "status": "failed" }), "status");
    app.get("/api/runs?type=a&type=b").invalid("twice");
    app.get("/api/events?status=failed").invalid("status");
    app.get("/api/runs?hook=ap").problem(404, "not_found");
    app.get("/api/runs?hook=").problem(404, "not_found");
    assert!(app.list("/api/batches", "").is_empty());
}

on_both_databases!(
    filters_select_the_same_runs_in_the_list_the_count_and_the_preview,
    replayable_foretells_the_answer_to_a_replay,
    a_date_in_to_includes_that_day,
    a_filter_that_is_not_understood_is_refused_with_its_cause,
);
