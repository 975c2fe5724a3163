//! Forward hooks: what they send, and when they send it again.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{
    App, DAY, Database, Delivery, HOUR, Reply, SECRET, id, on_both_databases, signature, text, time,
};

/// From the start of the run's last attempt to its next.
fn delay(run: &Value) -> Duration {
    let last = run["attempts"].as_array().unwrap().last().unwrap();
    let delay = time(&run["nextAttemptAt"]).duration_since(time(&last["startedAt"]));
    delay.unsigned_abs()
}

fn a_forward_keeps_the_providers_headers_and_adds_its_own(database: Database) {
    let app = App::serve(database, &App::forward("app", "retry = []"), &[]);
    app.receiver
        .answer_in_turn("/app", [Reply::status(500), Reply::status(500)]);
    let delivery = Delivery::order(1)
        .header("x-shopify-api-version", "2026-07")
        .header("x-forwarded-for", "203.0.113.9")
        .header("authorization", "Basic c2VuZGVy")
        .header("rehook-origin", "the sender's own");
    let first = app.start(&delivery);
    let event = app.wait_for(&first, "failed")["eventId"].clone();
    app.retry(&first, json!({})).ok();
    app.wait_for(&first, "failed");
    let replay = app.replay(&first, json!({})).ok();
    app.wait_for(id(&replay), "succeeded");

    let expected = [
        (&*first, "1", "webhook"),
        (&*first, "2", "webhook"),
        (id(&replay), "1", "replayed"),
    ];
    let requests = app.receiver.requests("/app");
    assert_eq!(requests.len(), 3);
    for (request, (run, attempt, origin)) in requests.iter().zip(expected) {
        assert_eq!(request.method, "POST");
        let is_shopifys =
            |(name, _): &&(String, String)| name.starts_with("x-shopify") || name == "content-type";
        for (name, value) in delivery.headers.iter().filter(is_shopifys) {
            assert_eq!(request.header(name), value);
        }
        let own = ["event-id", "run-id", "attempt", "origin"]
            .map(|it| request.header(&format!("rehook-{it}")));
        assert_eq!(own, [text(&event), run, attempt, origin]);
        assert!(!request.headers.contains_key("x-forwarded-for"));
        assert!(!request.headers.contains_key("authorization"));
    }
    assert_eq!(app.get("/api/usage").ok()["actions"], 3);
}

fn a_forward_is_signed_afresh_with_the_current_secret(database: Database) {
    let config = App::forward("app", "") + &App::forward("own", r#"signing_secret = "of the app""#);
    let app = App::serve(database, &config, &[]);
    app.deliver(&Delivery::order(1));
    app.settle();
    app.folder
        .edit("rehook.toml", "secrets = [", "secrets = [\"rotated\", ");
    app.deploy(&[]);
    app.replay(id(&app.runs("hook=app")[0]), json!({})).ok();
    app.settle();
    app.deliver(&Delivery::order(2).signed_with(SECRET));
    app.settle();

    for (path, secrets) in [
        ("/app", &[SECRET, "rotated", "rotated"][..]),
        ("/own", &["of the app"; 2]),
    ] {
        let requests = app.receiver.requests(path);
        assert_eq!(requests.len(), secrets.len());
        for (request, secret) in requests.iter().zip(secrets) {
            assert_eq!(
                request.header("x-shopify-hmac-sha256"),
                signature(secret, &request.body)
            );
        }
    }
}

fn only_2xx_succeeds_and_no_redirect_is_followed(database: Database) {
    let app = App::serve(database, &App::forward("app", r#"retry = ["1d"]"#), &[]);
    let elsewhere = format!("{}/elsewhere", app.receiver.url);
    for status in [
        200, 202, 204, 301, 302, 307, 308, 400, 401, 404, 410, 429, 500, 504,
    ] {
        app.receiver
            .answer("/app", Reply::status(status).header("location", &elsewhere));
        let run = app.wait_for_attempt(&app.start(&Delivery::order(1)), 1);
        let expected = if status < 300 {
            "succeeded"
        } else {
            "scheduled_retry"
        };
        assert_eq!(run["status"], expected, "{status}");
        assert_eq!(run["actions"][0]["reply"]["status"], status);
    }
    assert!(app.receiver.requests("/elsewhere").is_empty());
}

fn the_default_curve_begins_with_seconds_and_ends_after_seven_days(database: Database) {
    let app = App::with_clock(database, &App::forward("app", ""), &[]);
    app.receiver.answer("/app", Reply::status(422));
    let first = app.start(&Delivery::order(1));
    let mut run = app.wait_for_attempt(&first, 1);
    while run["status"] == "scheduled_retry" {
        app.advance_to(&run["nextAttemptAt"]);
        run = app.wait_for_attempt(&first, run["attempt"].as_u64().unwrap() + 1);
    }
    assert_eq!(run["status"], "failed");
    let attempts = run["attempts"].as_array().unwrap();
    let since_first = |it: &Value| {
        time(&it["startedAt"])
            .duration_since(time(&run["createdAt"]))
            .unsigned_abs()
    };
    assert_eq!(
        (attempts.len(), app.receiver.requests("/app").len()),
        (27, 27)
    );
    assert!(since_first(&attempts[3]) < HOUR / 10);
    assert!((DAY * 63 / 10..DAY * 77 / 10).contains(&since_first(&attempts[26])));
}

fn a_hooks_own_delays_are_spent_in_order(database: Database) {
    let app = App::with_clock(
        database,
        &App::forward("app", r#"retry = ["1h", "5h"]"#),
        &[],
    );
    app.receiver.answer("/app", Reply::status(500));
    let first = app.start(&Delivery::order(1));
    for (attempt, hours) in [(1, 1), (2, 5)] {
        let run = app.wait_for_attempt(&first, attempt);
        assert_eq!(delay(&run).as_secs() / 3_600, hours);
        app.advance_to(&run["nextAttemptAt"]);
    }
    let run = app.wait_for(&first, "failed");
    assert_eq!(
        (&run["attempt"], &run["error"]["code"]),
        (&json!(3), &json!("http_error"))
    );
}

fn retry_after_is_obeyed_even_when_the_destination_is_back(database: Database) {
    let app = App::with_clock(database, &App::forward("app", r#"retry = ["1s"]"#), &[]);
    let in_three_hours = (jiff::Timestamp::now() + HOUR * 7 / 2)
        .strftime("%a, %d %b %Y %H:%M:%S GMT")
        .to_string();
    let asked = [(429, "7200", 2), (503, &in_three_hours, 3)].map(|(status, header, hours)| {
        app.receiver.answer_in_turn(
            "/app",
            [Reply::status(status).header("retry-after", header)],
        );
        let run = app.wait_for(&app.start(&Delivery::order(1)), "scheduled_retry");
        assert_eq!(delay(&run).as_secs() / 3_600, hours);
        run
    });
    app.advance(HOUR);
    app.wait_for(&app.start(&Delivery::order(2)), "succeeded");
    for before in asked {
        app.advance_to(&before["nextAttemptAt"]);
        let run = app.wait_for(id(&before), "succeeded");
        assert!(time(&run["attempts"][1]["startedAt"]) >= time(&before["nextAttemptAt"]));
    }
}

fn a_timeout_a_hang_up_and_a_closed_port_are_retried(database: Database) {
    // A port that is bound and never listens refuses connections, and no other test can take it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nowhere = format!("http://{}", closed.local_addr().unwrap());
    let config = [
        App::forward("slow", "retry = [\"1d\"]\ntimeout = \"2s\""),
        App::forward("rude", r#"retry = ["1d"]"#),
        App::forward("gone", r#"retry = ["1d"]"#).replace("${RECEIVER}", &nowhere),
    ];
    let app = App::serve(database, &config.concat(), &[]);
    app.receiver.answer("/slow", Reply::ok().held());
    app.receiver.answer("/rude", Reply::hang_up());
    app.deliver(&Delivery::order(1));
    for (hook, code) in [
        ("slow", "timeout"),
        ("rude", "connection_lost"),
        ("gone", "connect_failed"),
    ] {
        let run = app.wait_for(id(&app.runs(&format!("hook={hook}"))[0]), "scheduled_retry");
        assert_eq!(run["error"]["code"], code);
    }
}

fn one_event_with_two_failing_hooks_gets_both_retried(database: Database) {
    let hooks = ["billing", "shipping"];
    let app = App::with_clock(
        database,
        &hooks
            .map(|it| App::forward(it, r#"retry = ["1h"]"#))
            .concat(),
        &[],
    );
    for hook in hooks {
        app.receiver
            .answer_in_turn(&format!("/{hook}"), [Reply::status(500)]);
    }
    app.deliver(&Delivery::order(1));
    app.settle();
    let runs = app.runs("status=scheduled_retry");
    assert_eq!(runs.len(), 2);
    app.advance(HOUR);
    for run in runs {
        assert_eq!(app.wait_for(id(&run), "succeeded")["attempt"], 2);
        assert_eq!(
            app.receiver.orders(&format!("/{}", text(&run["hook"]))),
            [1, 1]
        );
    }
}

on_both_databases!(
    a_forward_keeps_the_providers_headers_and_adds_its_own,
    a_forward_is_signed_afresh_with_the_current_secret,
    only_2xx_succeeds_and_no_redirect_is_followed,
    the_default_curve_begins_with_seconds_and_ends_after_seven_days,
    a_hooks_own_delays_are_spent_in_order,
    retry_after_is_obeyed_even_when_the_destination_is_back,
    a_timeout_a_hang_up_and_a_closed_port_are_retried,
    one_event_with_two_failing_hooks_gets_both_retried,
);
