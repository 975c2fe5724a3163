//! Reading the log: pages, events, error groups and the audit log.

use rehook_model::EventId;
use serde_json::{Value, json};

use crate::harness::{
    App, Database, Delivery, HOUR, Reply, id, ids, on_both_databases, text, time,
};

/// Follows the cursor in pages of three, and does `between` after each.
fn page_through(app: &App, path: &str, between: impl Fn()) -> Vec<Value> {
    let (mut items, mut page) = (Vec::new(), app.get(&format!("{path}?limit=3")).ok());
    loop {
        let listed = page["items"].as_array().unwrap();
        items.extend_from_slice(listed);
        let Some(cursor) = page["nextCursor"].as_str() else {
            assert!((1..=3).contains(&listed.len()), "{path}");
            return items;
        };
        assert_eq!(listed.len(), 3, "{path}");
        between();
        page = app.get(&format!("{path}?limit=3&cursor={cursor}")).ok();
    }
}

fn pages_go_newest_first_and_are_not_shifted_by_new_events(database: Database) {
    let app = App::serve(
        database,
        &(App::forward("app", "") + &App::forward("other", "")),
        &[],
    );
    let delivered: Vec<_> = (1..=9)
        .map(|order| app.deliver(&Delivery::order(order)))
        .collect();
    assert_eq!(
        ids(&app.list("/api/events", "")),
        Vec::from_iter(delivered.iter().rev())
    );
    for path in ["/api/runs", "/api/events"] {
        let whole = app.list(path, "");
        let paged = page_through(&app, path, || drop(app.deliver(&Delivery::order(10))));
        assert_eq!(ids(&paged), ids(&whole));
    }
    let runs = app.runs("");
    assert!(runs.is_sorted_by_key(|run| std::cmp::Reverse(time(&run["createdAt"]))));
    for detail in ["output", "attempts", "steps", "actions", "logs"] {
        assert!(
            runs[0].get(detail).is_none() && app.run(id(&runs[0])).get(detail).is_some(),
            "{detail}"
        );
    }
}

fn every_list_is_paged_and_refuses_what_it_does_not_know(database: Database) {
    let source = |name| format!("[sources.{name}]\nprovider = \"shopify\"\nunsigned = true\n");
    let names = ["a", "b", "c", "d"];
    let config = names
        .map(|name| source(name) + &App::forward(name, "retry = []"))
        .concat();
    let app = App::serve(database, &config, &[]);
    app.receiver
        .answer_in_turn("/a", [400, 401, 402, 403].map(Reply::status));
    app.receiver.answer("/c", Reply::status(400));
    for name in names {
        app.deliver(
            &Delivery::order(1).header("x-shopify-shop-domain", &format!("{name}.myshopify.com")),
        );
        app.run_batch("b", json!({ "filter": { "type": "none" } }));
    }
    app.settle();
    for list in [
        "runs",
        "events",
        "batches",
        "audit",
        "hooks",
        "sources",
        "sources/shop/accounts",
        "error-groups",
        "hooks/a/error-groups",
    ] {
        let path = format!("/api/{list}");
        let whole = app.list(&path, "");
        assert!(whole.len() > 3, "{list}");
        assert_eq!(page_through(&app, &path, || ()), whole);
        for (query, cause) in [
            ("limit=0", "limit"),
            ("limit=1001", "limit"),
            ("limit=x", "limit"),
            ("page=2", "page"),
        ] {
            app.get(&format!("{path}?{query}")).invalid(cause);
        }
    }
    app.get("/api/runs?cursor=nonsense").invalid("cursor");
    let hooks = |query| {
        let groups = app.list("/api/error-groups", query);
        groups
            .iter()
            .map(|it| text(&it["hook"]))
            .collect::<String>()
    };
    assert_eq!([hooks(""), hooks("hook=a")], ["caaaa", "aaaa"]);
}

fn a_rare_event_is_found_past_short_pages_and_the_command_asks_for_them_all(database: Database) {
    let mut app = App::serve(database, "", &[]);
    let rare = [1, 2].map(|order| app.deliver(&Delivery::order(order)));
    app.stop();
    let newest = rare[1].parse::<EventId>().unwrap().0;
    let crowd = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 50001)
         INSERT INTO events (id, workspace_id, origin, type, carries, size)
         SELECT {newest} + n, 1, 0, 'common', 0, 0 FROM numbers"
    );
    app.run_sql(&crowd);
    app.restart();

    let first = app.get("/api/events?type=orders/create").ok();
    assert!(first["items"] == json!([]) && first["nextCursor"].is_string());
    let all = app.list("/api/events", "type=orders/create");
    assert_eq!(ids(&all), [&rare[1], &rare[0]]);
    let whole = json!({ "items": all, "nextCursor": null });
    assert_eq!(app.get("/api/events?source=shop").ok(), whole);
    let listed = |flags: &str| {
        let command = format!("events --type orders/create --json {flags}");
        app.rehook(&command).succeeds().json()
    };
    assert_eq!(listed(""), whole);
    let one = json!({ "items": [all[0]], "nextCursor": rare[1] });
    assert_eq!(listed("--limit 1"), one);
}

fn events_are_found_by_source_type_account_resource_and_time(database: Database) {
    let app = App::with_clock(
        database,
        "[sources.outlet]\nprovider = \"shopify\"\nunsigned = true",
        &[],
    );
    let deliveries = [
        Delivery::order(1),
        Delivery::update(1, 0),
        Delivery::order(2).header("x-shopify-shop-domain", "other.myshopify.com"),
        Delivery::order(3).to("outlet"),
    ];
    let events = deliveries.map(|delivery| {
        app.advance(HOUR);
        app.get(&format!("/api/events/{}", app.deliver(&delivery)))
            .ok()
    });
    let range = format!(
        "from={}&to={}",
        text(&events[1]["receivedAt"]),
        text(&events[2]["receivedAt"])
    );
    for (query, expected) in [
        ("source=outlet", &[3][..]),
        ("type=orders/updated", &[1]),
        ("account=other.myshopify.com", &[2]),
        ("resourceId=1", &[1, 0]),
        ("source=shop&type=orders/create&resourceId=1", &[0]),
        (&range, &[2, 1]),
    ] {
        let expected: Vec<_> = expected.iter().map(|it| id(&events[*it])).collect();
        assert_eq!(ids(&app.list("/api/events", query)), expected, "{query}");
    }
    app.get("/api/events?source=shoop")
        .problem(404, "not_found");
}

fn an_error_group_is_one_cause_and_one_filter(database: Database) {
    let ship = r#"export default function ({ data }) {
      throw new Error(data.id > 5 ? "no address" : `order ${data.id}: SKU-${data.id * 97} is unknown`);
    }"#;
    let app = App::serve(
        database,
        &App::script("ship", ""),
        &[("hooks/ship.ts", ship)],
    );
    let runs: Vec<_> = (1..=7)
        .map(|order| app.wait_for(&app.start(&Delivery::order(order)), "failed"))
        .collect();
    let groups = app.list("/api/hooks/ship/error-groups", "");
    let summary = |it: &Value| json!([it["count"], it["firstAt"], it["lastAt"]]);
    let expected = |count, first: usize, last: usize| {
        json!([count, runs[first]["createdAt"], runs[last]["createdAt"]])
    };
    assert_eq!(
        Vec::from_iter(groups.iter().map(summary)),
        [expected(5, 0, 4), expected(2, 5, 6)]
    );
    assert!(text(&groups[0]["message"]).contains("order 5: SKU-485 is unknown"));

    app.deploy(&[("hooks/ship.ts", "export default function () {}")]);
    let batch = app.run_batch(
        "ship",
        json!({ "filter": { "errorGroup": id(&groups[0]) } }),
    );
    assert_eq!(batch["tally"]["succeeded"], 5);
    assert_eq!(app.list("/api/hooks/ship/error-groups", ""), groups[1..]);
}

fn the_audit_log_has_who_did_what_and_no_refused_request(database: Database) {
    let app = App::serve(database, &App::forward("app", "retry = []"), &[]);
    app.receiver.answer("/app", Reply::status(500));
    app.deliver_orders(1..=3);
    app.settle();
    let run = id(&app.runs("")[0]).to_owned();
    app.retry(&run, json!({})).ok();
    app.settle();
    let replay = app.replay(&run, json!({})).ok();
    app.replay(&run, json!({})).refused("already_replayed");
    app.settle();
    let batch = app.start_batch("app", json!({ "rate": "1/h" }));
    for verb in ["pause", "resume", "cancel", "dismiss"] {
        app.tell_batch(&batch, verb).ok();
    }
    app.configure("");

    let mut entries = app.list("/api/audit", "");
    entries.reverse();
    let told = entries.iter().map(|it| {
        format!(
            "{} {} {}",
            text(&it["actor"]),
            text(&it["action"]),
            text(&it["target"])
        )
    });
    let mut expected = vec![
        "serve deploy default".to_owned(),
        format!("admin retry {run}"),
        format!("admin replay {run}"),
    ];
    expected.extend(
        ["start", "pause", "resume", "cancel", "dismiss"]
            .map(|it| format!("admin batch.{it} {batch}")),
    );
    expected.push("admin deploy default".to_owned());
    assert_eq!(told.collect::<Vec<_>>(), expected);
    assert_eq!(entries[2]["details"]["runId"], replay["id"]);
    assert!(entries.is_sorted_by_key(|it| time(&it["at"])));
}

on_both_databases!(
    pages_go_newest_first_and_are_not_shifted_by_new_events,
    every_list_is_paged_and_refuses_what_it_does_not_know,
    a_rare_event_is_found_past_short_pages_and_the_command_asks_for_them_all,
    events_are_found_by_source_type_account_resource_and_time,
    an_error_group_is_one_cause_and_one_filter,
    the_audit_log_has_who_did_what_and_no_refused_request,
);
