//! Deliveries that were refused, and their release.

use serde_json::Value;

use crate::harness::{App, DAY, Database, Delivery, at_once, on_both_databases, sorted, until};

/// A source `store` that knows these secrets, and a forward of its events.
fn config(verification: &str) -> String {
    let hook = App::forward("app", "").replace("\"shop\"", "\"store\"");
    format!("[sources.store]\nprovider = \"shopify\"\n{verification}\n{hook}")
}

const OLD: &str = r#"secrets = ["old"]"#;
const ROTATED: &str = r#"secrets = ["new", "old"]"#;

fn order(id: u64, secret: &str) -> Delivery {
    Delivery::order(id).to("store").signed_with(secret)
}

fn refuse(app: &App, delivery: &Delivery) {
    app.offer(delivery).problem(401, "invalid_signature");
}

fn quarantine(app: &App) -> Value {
    app.get("/api/sources/store/quarantine?limit=1000").ok()
}

fn after_a_rotated_secret_is_fixed_each_genuine_delivery_runs_once(database: Database) {
    let app = App::serve(database, &config(OLD), &[]);
    let _other = app.second_node();
    let genuine: Vec<_> = (1..=100).map(|id| order(id, "new")).collect();
    // It copies a genuine delivery's id, and comes first.
    let forged = Delivery {
        body: r#"{"id":666}"#.into(),
        ..genuine[0].clone()
    }
    .signed_with("guess");
    refuse(&app, &forged);
    at_once(3, |sender| {
        let via = format!("proxy {}", sender % 2);
        genuine
            .iter()
            .for_each(|delivery| refuse(&app, &delivery.clone().header("x-attempt", &via)));
    });
    let kept = quarantine(&app);
    assert_eq!(
        (&kept["count"], &kept["items"][0]["code"]),
        (&201.into(), &"signature_mismatch".into())
    );
    assert_eq!((app.count(""), app.list("/api/events", "").len()), (0, 0));
    app.rehook("quarantine store")
        .succeeds()
        .says("signature_mismatch")
        .says("It holds 201");

    app.configure(&config(ROTATED));
    until("the release", || quarantine(&app)["count"] == 1);
    assert_eq!(app.offer(&genuine[7]).ok()["duplicate"], true);
    app.configure(&config(r#"secrets = ["new"]"#));
    app.settle();
    assert_eq!(sorted(app.receiver.orders("/app")), Vec::from_iter(1..=100));
    let left = quarantine(&app);
    assert_eq!(
        (&left["released"], &left["items"][0]["resourceId"]),
        (&100.into(), &"666".into())
    );
    assert_eq!(
        app.receiver.requests("/app")[0].header("rehook-origin"),
        "webhook"
    );
}

fn a_secret_fixed_while_the_server_was_down_releases_at_start(database: Database) {
    let mut app = App::serve(database, &config(OLD), &[]);
    refuse(&app, &order(1, "new"));
    app.kill();
    app.folder.edit("rehook.toml", OLD, ROTATED);
    app.restart();
    if database == Database::Postgres {
        app.deploy(&[]);
    }
    assert_eq!(app.receiver.wait_for("/app", 1)[0].order(), 1);
}

fn a_timestamp_is_judged_as_of_its_arrival(database: Database) {
    let stripe =
        |secret| config(&format!("secrets = [\"{secret}\"]")).replace("\"shopify\"", "\"stripe\"");
    let app = App::with_clock(database, &stripe("whsec_old"), &[]);
    let source =
        serde_json::from_str(r#"{"provider": "stripe", "secrets": ["whsec_new"]}"#).unwrap();
    let [fresh, stale] = [(); 2].map(|()| {
        let signed = rehook_providers::sample(&source, "invoice.paid", None).unwrap();
        Delivery {
            source: "store".into(),
            headers: signed.headers,
            body: signed.body,
        }
    });
    refuse(&app, &fresh);
    app.advance(DAY);
    refuse(&app, &stale);
    app.configure(&stripe("whsec_new"));
    until("both to be judged", || {
        let kept = quarantine(&app);
        kept["count"] == 1 && kept["items"][0]["code"] == "timestamp_out_of_range"
    });
    assert_eq!(app.receiver.wait_for("/app", 1)[0].body, fresh.body);
}

fn retries_with_no_delivery_id_are_released_as_one_event(database: Database) {
    let app = App::serve(database, &config(OLD), &[]);
    for (id, trace) in [(1, "a"), (1, "b"), (2, "c")] {
        refuse(
            &app,
            &order(id, "new")
                .without("x-shopify-webhook-id")
                .header("traceparent", trace),
        );
    }
    app.configure(&config(ROTATED));
    until("the release", || quarantine(&app)["count"] == 0);
    app.settle();
    assert_eq!(sorted(app.receiver.orders("/app")), [1, 2]);
}

fn dropping_the_check_releases_no_forgery(database: Database) {
    let app = App::with_clock(database, &config(OLD), &[]);
    refuse(&app, &order(1, "guess"));
    app.configure(&config("unsigned = true"));
    // Expiry comes after any release, so once it has happened there has been none.
    app.advance(DAY * 31);
    until("the expiry", || {
        app.advance(DAY);
        quarantine(&app)["expired"] == 1
    });
    assert_eq!((app.count(""), &quarantine(&app)["bytes"]), (0, &0.into()));
}

fn junk_is_bounded_and_counted_and_leaves_room_for_genuine_deliveries(database: Database) {
    let app = App::serve(database, &config(OLD), &[]);
    for _ in 0..24 {
        let noise: Vec<u8> = rand::random_iter().take(500_000).collect();
        refuse(
            &app,
            &Delivery::new("x", noise)
                .to("store")
                .without("x-shopify-hmac-sha256"),
        );
    }
    refuse(&app, &order(1, "new"));
    app.deliver(&order(2, "old"));
    let kept = quarantine(&app);
    assert_eq!((&kept["count"], &kept["dropped"]), (&17.into(), &8.into()));
    app.rehook("quarantine store")
        .succeeds()
        .says("8 could not be kept");
    app.configure(&config(ROTATED));
    app.receiver.wait_for("/app", 2);
    assert_eq!(sorted(app.receiver.orders("/app")), [1, 2]);
}

fn a_refused_senders_credentials_are_not_stored_in_the_clear(database: Database) {
    let generic = |secret| {
        config(&format!(
            "auth = {{ scheme = \"bearer\" }}\nsecrets = [\"{secret}\"]"
        ))
        .replace("\"shopify\"", "\"generic\"")
    };
    let app = App::serve(database, &generic("stale"), &[]);
    refuse(
        &app,
        &order(1, "unused").header("authorization", "Bearer Tk9vQ2xlYXI"),
    );
    app.configure(&generic("Tk9vQ2xlYXI"));
    app.receiver.wait_for("/app", 1);
    assert!(
        !app.stored_bytes()
            .windows(11)
            .any(|bytes| bytes == b"Tk9vQ2xlYXI")
    );
}

on_both_databases!(
    after_a_rotated_secret_is_fixed_each_genuine_delivery_runs_once,
    a_secret_fixed_while_the_server_was_down_releases_at_start,
    a_timestamp_is_judged_as_of_its_arrival,
    retries_with_no_delivery_id_are_released_as_one_event,
    dropping_the_check_releases_no_forgery,
    junk_is_bounded_and_counted_and_leaves_room_for_genuine_deliveries,
    a_refused_senders_credentials_are_not_stored_in_the_clear,
);
