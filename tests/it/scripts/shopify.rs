//! `ctx.shopify`, with the receiver as the shop's Admin API.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{GRAPHQL, SOON, STATIC_TOKEN, Scripted, assert_error, each, serve, shop};
use crate::harness::{App, Database, Delivery, Reply, on_both_databases};

on_both_databases!(
    graphql_and_rest_carry_a_static_token_that_is_never_shown,
    throttled_on_200_is_a_rate_limit,
    requests_wait_for_the_shops_budget,
    errors_on_200_fail_the_run_and_a_partial_mutation_is_unknown,
    client_credentials_get_one_token_and_another_when_it_is_refused,
    a_private_key_signs_an_assertion,
    a_shop_without_credentials_gets_none_of_anothers,
);

const TAGS: &str =
    r#"return ctx.shopify.graphql("mutation { tagsAdd(id: 1) { userErrors { message } } }");"#;
const TOKEN: &str = "/admin/oauth/access_token";

fn open(database: Database, settings: &str, credentials: &str, body: &str) -> App {
    let app = serve(
        database,
        &format!("{settings}\n{}", shop(credentials)),
        body,
    );
    app.receiver.answer(GRAPHQL, Reply::json(tagged()));
    app
}

fn tagged() -> Value {
    json!({ "data": { "tagsAdd": { "userErrors": [] } } })
}

/// The bucket has nothing left, and takes 300 ms to afford the same request again.
fn spent(mut response: Value) -> Reply {
    let status =
        json!({ "maximumAvailable": 2000.0, "currentlyAvailable": 0, "restoreRate": 100.0 });
    response["extensions"] = json!({ "cost": { "requestedQueryCost": 30, "actualQueryCost": null, "throttleStatus": status } });
    Reply::json(response)
}

fn tokens_sent(app: &App) -> Vec<String> {
    let requests = app.receiver.requests("/admin/api");
    requests
        .iter()
        .map(|it| it.header("x-shopify-access-token").to_owned())
        .collect()
}

fn grants(app: &App) -> Vec<HashMap<String, String>> {
    let requests = app.receiver.requests(TOKEN);
    requests
        .iter()
        .map(|it| url::form_urlencoded::parse(&it.body).into_owned().collect())
        .collect()
}

fn granted(token: &str) -> Reply {
    Reply::json(json!({ "access_token": token, "scope": "write_orders", "expires_in": 86399 }))
}

fn graphql_and_rest_carry_a_static_token_that_is_never_shown(database: Database) {
    let body = r#"const data = await ctx.shopify.graphql("query ($id: ID) { shop { id } }", { id: event.data.id });
        await ctx.shopify.rest("PUT", "orders/1.json", data);"#;
    let app = open(database, "", STATIC_TOKEN, body);
    let data = json!({ "shop": { "id": 820982911946154508u64 } });
    app.receiver
        .answer(GRAPHQL, Reply::json(json!({ "data": data })));
    let run = app.play(data["shop"].clone(), "succeeded");
    assert_eq!(app.bodies(GRAPHQL)[0]["variables"], data["shop"]);
    assert_eq!(app.bodies("/admin/api/2026-10/orders/1.json"), [data]);
    assert_eq!(tokens_sent(&app), ["shpat_static"; 2]);
    assert_eq!(each(&run["actions"], "write"), json!([false, true]));
    assert!(!run.to_string().contains("shpat"));
}

fn throttled_on_200_is_a_rate_limit(database: Database) {
    let app = open(database, "retry = []", STATIC_TOKEN, TAGS);
    let throttled =
        json!({ "errors": [{ "message": "Throttled", "extensions": { "code": "THROTTLED" } }] });
    app.receiver
        .answer_in_turn(GRAPHQL, [spent(throttled), Reply::json(tagged())]);
    let run = app.play(json!({}), "succeeded");
    assert_error(&run["attempts"][0], "rate_limited", "Throttled");
    assert_eq!(run["output"], tagged()["data"]);
}

fn requests_wait_for_the_shops_budget(database: Database) {
    let app = open(database, "", STATIC_TOKEN, TAGS);
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let noted = arrivals.clone();
    app.receiver.answer_with(GRAPHQL, move |_| {
        noted.lock().unwrap().push(Instant::now());
        spent(tagged())
    });
    app.play(json!({}), "succeeded");
    for run in [(); 3].map(|()| app.begin(json!({}))) {
        assert_eq!(app.wait_for(&run, "succeeded")["attempt"], 1);
    }
    let arrivals = arrivals.lock().unwrap();
    for (earlier, at) in (0..).zip(arrivals.iter()) {
        assert!(
            *at - arrivals[0] >= Duration::from_millis(290) * earlier,
            "{arrivals:?}"
        );
    }
}

fn errors_on_200_fail_the_run_and_a_partial_mutation_is_unknown(database: Database) {
    let app = open(database, SOON, STATIC_TOKEN, TAGS);
    let refusal = json!({ "userErrors": [{ "message": "Too long" }] });
    let denied = json!([{ "message": "No scope", "extensions": { "code": "ACCESS_DENIED" } }]);
    for (response, code, words) in [
        (
            json!({ "data": { "tagsAdd": refusal } }),
            "shopify_user_errors",
            "Too long",
        ),
        (
            json!({ "data": { "tagsAdd": null }, "errors": denied }),
            "shopify_error",
            "No scope",
        ),
        (
            json!({ "data": { "a": { "userErrors": [] }, "b": refusal } }),
            "outcome_unknown",
            "only part",
        ),
    ] {
        app.receiver.answer(GRAPHQL, Reply::json(response));
        assert_error(&app.play(json!({}), "failed"), code, words);
    }
    assert_eq!(app.paths().len(), 3);
}

fn client_credentials_get_one_token_and_another_when_it_is_refused(database: Database) {
    let app = open(
        database,
        "retry = []",
        "client_id = \"app\"\nclient_secret = \"shh\"",
        TAGS,
    );
    app.receiver
        .answer_in_turn(TOKEN, [granted("one"), granted("two"), Reply::status(401)]);
    let (fine, refused) = (Reply::json(tagged()), Reply::status(401));
    app.receiver
        .answer_in_turn(GRAPHQL, [fine.clone(), refused.clone(), fine, refused]);
    app.play(json!({}), "succeeded");
    app.play(json!({}), "succeeded");
    assert_error(
        &app.play(json!({}), "failed"),
        "shopify_auth",
        "credentials",
    );
    assert_eq!(tokens_sent(&app), ["one", "one", "two", "two"]);
    let expected =
        json!({ "grant_type": "client_credentials", "client_id": "app", "client_secret": "shh" });
    assert_eq!(json!(grants(&app)[0]), expected);
}

fn a_private_key_signs_an_assertion(database: Database) {
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let (label, der) = (
        "PRIVATE KEY",
        BASE64_STANDARD.encode(key.as_der().unwrap().as_ref()),
    );
    let pem = format!("-----BEGIN {label}-----\\n{der}\\n-----END {label}-----");
    let app = open(
        database,
        "",
        &format!("client_id = \"app\"\nkey_id = \"k1\"\nprivate_key = \"{pem}\""),
        TAGS,
    );
    app.receiver.answer(TOKEN, granted("asserted"));
    app.play(json!({}), "succeeded");
    assert_eq!(tokens_sent(&app), ["asserted"]);

    let grant = &grants(&app)[0];
    assert_eq!(
        grant["client_assertion_type"],
        "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
    );
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (signed, signature) = grant["client_assertion"].rsplit_once('.').unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref());
    public
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let (header, claims) = signed.split_once('.').unwrap();
    let [header, claims]: [Value; 2] =
        [header, claims].map(|it| serde_json::from_slice(&decode(it)).unwrap());
    assert_eq!(header, json!({ "alg": "RS256", "typ": "JWT", "kid": "k1" }));
    let audience = format!("{}{TOKEN}", app.receiver.url);
    assert_eq!(
        json!([claims["iss"], claims["sub"], claims["aud"]]),
        json!(["app", "app", audience])
    );
    let lifetime = claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap();
    assert!(
        (1..=300).contains(&lifetime) && claims["jti"].is_string(),
        "{claims}"
    );
}

fn a_shop_without_credentials_gets_none_of_anothers(database: Database) {
    let app = open(database, "", STATIC_TOKEN, TAGS);
    let delivery = Delivery::order(1).header("x-shopify-shop-domain", "other.test");
    assert_error(
        &app.wait_for(&app.start(&delivery), "failed"),
        "shopify_not_configured",
        "other.test",
    );
    assert!(app.paths().is_empty());
}
