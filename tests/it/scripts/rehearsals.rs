//! Rehearsals, and the batches that they foretell.

use serde_json::{Value, json};

use super::{MAIN, Scripted, each, script, serve};
use crate::harness::{App, Database, Reply, on_both_databases, text};

on_both_databases!(
    a_rehearsal_tells_each_change_and_sends_and_bills_nothing,
    a_throw_after_a_placeholder_is_unknown_until_reads_are_let_through,
    a_write_that_is_just_as_it_was_refused_passes_and_says_so,
    a_caught_failure_is_given_again_and_is_not_same,
    a_retry_batch_resumes_each_run_at_its_own_step,
    a_rehearsal_foretells_exactly_what_a_skip_completed_batch_sends,
);

fn rehearse(app: &App, request: Value) -> Value {
    app.post("/api/hooks/main/rehearsals", request).ok()
}

fn a_rehearsal_tells_each_change_and_sends_and_bills_nothing(database: Database) {
    let old = r#"await post("/same", { at: Date.now() }); await post("/changed", { tag: "old" }); await post("/dropped");
        throw new Error("bug");"#;
    let app = serve(database, "", old);
    let runs = [1, 2, 3].map(|order| app.play(json!({ "id": order }), "failed"));
    assert_eq!(
        rehearse(&app, json!({}))["outcomes"],
        json!({ "passes": 0, "fails": 3, "unknown": 0 })
    );

    let new = r#"await post("/same", { at: Date.now() }); await post("/changed", { tag: "new" });
        await ctx.email.send({ to: "ann@a.test", subject: "Hi", text: "Hi" });"#;
    let code = script(new).replace("${RECEIVER}", &app.receiver.url);
    let report = rehearse(&app, json!({ "code": code, "limit": 2 }));
    assert_eq!(
        json!([report["matched"], report["outcomes"]["passes"]]),
        json!([3, 2])
    );
    assert_eq!(
        report["actions"],
        json!({ "same": 2, "changed": 2, "new": 2, "dropped": 2 })
    );
    assert_eq!(
        each(&report["runs"], "runId"),
        json!([runs[0]["id"], runs[1]["id"]])
    );
    let actions = &report["runs"][0]["actions"];
    assert_eq!(
        each(actions, "change"),
        json!(["same", "changed", "new", "dropped"])
    );
    let has_line = |sign, word| {
        text(&actions[1]["diff"])
            .lines()
            .any(|it| it.starts_with(sign) && it.contains(word))
    };
    assert!(has_line('-', "old") && has_line('+', "new"), "{actions:#}");

    assert_eq!((app.paths().len(), app.count("")), (9, 3));
    assert_eq!(app.get("/api/usage").ok()["actions"], 9);
    assert_eq!(app.run(text(&runs[0]["id"])), runs[0]);
}

fn a_throw_after_a_placeholder_is_unknown_until_reads_are_let_through(database: Database) {
    let app = serve(
        database,
        "retry = []",
        r#"await post("/ship", { left: (await get("/stock")).data.item.left });"#,
    );
    app.receiver.answer_in_turn(
        "/stock",
        [
            Reply::status(503),
            Reply::json(json!({ "item": { "left": 4 } })),
        ],
    );
    app.play(json!({}), "failed");
    assert_eq!(rehearse(&app, json!({}))["runs"][0]["outcome"], "unknown");
    let run = &rehearse(&app, json!({ "liveReads": true }))["runs"][0];
    assert_eq!(
        json!([run["outcome"], run["actions"][1]["request"]["body"]]),
        json!(["passes", r#"{"left":4}"#])
    );
    assert_eq!(app.paths(), ["/stock", "/stock"]);
    assert_eq!(app.get("/api/usage").ok()["actions"], 1);
}

fn a_write_that_is_just_as_it_was_refused_passes_and_says_so(database: Database) {
    let old = r#"await post("/tag"); await post("/ship", { zip: 1 });"#;
    let app = serve(database, "", old);
    app.receiver.answer_in_turn("/ship", [Reply::status(422)]);
    let failed = app.play(json!({}), "failed");
    let run = &rehearse(&app, json!({}))["runs"][0];
    assert_eq!(run["outcome"], "passes");
    assert_eq!(
        each(&run["actions"], "failedBefore"),
        json!([null, failed["error"]["message"]])
    );

    let code = script(&old.replace("zip", "postal_code")).replace("${RECEIVER}", &app.receiver.url);
    let run = &rehearse(&app, json!({ "code": code }))["runs"][0];
    assert_eq!(each(&run["actions"], "failedBefore"), json!([null, null]));
}

fn a_caught_failure_is_given_again_and_is_not_same(database: Database) {
    let body = r#"const status = await post("/early").catch((error) => error.status);
        await post("/report", { status });"#;
    let app = serve(database, "", body);
    app.receiver.answer("/early", Reply::status(422));
    app.play(json!({}), "succeeded");
    let report = rehearse(&app, json!({}));
    assert_eq!(
        report["actions"],
        json!({ "same": 1, "changed": 0, "new": 1, "dropped": 0 })
    );
    let early = &report["runs"][0]["actions"][0];
    assert_eq!(
        json!([early["change"], early["status"], early["reused"]]),
        json!(["new", "failed", true])
    );
}

const STEPS: [&str; 3] = ["/reserve", "/charge", "/ship"];
const ORDERS: u64 = 12;
const FULFILS: &str = r#"const { id } = event.data;
    const reference = await ctx.step.run("start", () => crypto.randomUUID());
    for (const name of ["reserve", "charge", "ship"]) {
      await ctx.step.run(name, () => post(`/${name}`, { id, key: ctx.idempotencyKey(name), reference }));
    }"#;

/// Order `n` has failed at step `n % 3`, and the receiver is well again.
fn failed_at_different_steps(database: Database) -> App {
    let app = serve(database, "retry = []", FULFILS);
    for (step, path) in (0..).zip(STEPS) {
        app.receiver.answer_with(path, move |it| {
            Reply::status(if it.order() % 3 == step { 503 } else { 200 })
        });
    }
    app.deliver_orders(1..=ORDERS);
    app.settle();
    for path in STEPS {
        app.receiver.answer(path, Reply::ok());
    }
    app.receiver.forget();
    app
}

#[track_caller]
fn assert_each_resumed_at_its_own_step(app: &App) {
    for (step, path) in (0..).zip(STEPS) {
        let mut orders = app.receiver.orders(path);
        orders.sort();
        assert_eq!(
            orders,
            Vec::from_iter((1..=ORDERS).filter(|order| order % 3 <= step))
        );
    }
}

fn a_retry_batch_resumes_each_run_at_its_own_step(database: Database) {
    let app = failed_at_different_steps(database);
    assert_eq!(
        app.run_batch("main", json!({ "mode": "retry" }))["tally"]["succeeded"],
        ORDERS
    );
    assert_each_resumed_at_its_own_step(&app);
}

fn a_rehearsal_foretells_exactly_what_a_skip_completed_batch_sends(database: Database) {
    let app = failed_at_different_steps(database);
    app.deploy(&[(
        MAIN,
        &script(&format!(
            r#"{FULFILS} await post("/notify", {{ id, reference }});"#
        )),
    )]);
    let report = rehearse(&app, json!({ "filter": { "status": ["failed"] } }));
    assert_eq!(
        report["actions"],
        json!({ "same": 12, "changed": 0, "new": 36, "dropped": 0 })
    );
    let actions = report["runs"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|run| run["actions"].as_array().unwrap());
    let requests = actions
        .filter(|it| it["change"] == "new")
        .map(|it| &it["request"]);
    let mut foretold: Vec<_> = requests
        .map(|it| ["method", "url", "body"].map(|part| text(&it[part]).to_owned()))
        .collect();

    let batch = app.run_batch(
        "main",
        json!({ "filter": { "status": ["failed"] }, "skipCompleted": true }),
    );
    assert_eq!(batch["tally"]["succeeded"], ORDERS);
    assert_each_resumed_at_its_own_step(&app);
    let requests = app.receiver.requests("/").into_iter();
    let mut sent: Vec<_> = requests
        .map(|it| {
            [
                it.method,
                app.receiver.url.clone() + &it.path,
                String::from_utf8(it.body.into()).unwrap(),
            ]
        })
        .collect();
    foretold.sort();
    sent.sort();
    assert_eq!(foretold, sent);
}
