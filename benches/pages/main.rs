//! How long the dashboard's pages take with a million runs stored, with each filter and each pair of filters.
//!
//! `RUNS` and `HOOKS` set other numbers than 1,000,000 and 1,000. With `REHOOK_TEST_POSTGRES` set it uses that server.

#![allow(clippy::unwrap_used)]

#[allow(unused, reason = "the tests use the rest of it")]
#[path = "../../tests/it/harness/mod.rs"]
mod harness;
mod history;

use std::env;
use std::time::{Duration, Instant};

use rehook_model::{BatchId, RunId, Time};

use self::harness::{App, Database, Delivery, id, text};

const TARGET: Duration = Duration::from_millis(100);

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |it| it.parse().unwrap())
}

/// Values that are common, rare and absent.
fn run_filters(now: Time) -> Vec<String> {
    let middle = now - history::SPAN / 2;
    let fixed = "status=succeeded status=failed status=running status=cancelled,unprocessed \
                 origin=webhook origin=reconciled origin=replayed \
                 type=orders/create type=refunds/create type=absent \
                 account=shop-0.myshopify.com account=shop-77.myshopify.com account=absent \
                 resourceId=5000007 resourceId=absent eventId=absent errorGroup=err_0 errorGroup=err_9 \
                 unresolved=true unresolved=false replayable=true replayable=false \
                 hasFailedActions=true hasFailedActions=false";
    let others = [
        format!("from={}", middle - Duration::from_hours(24)),
        format!("to={middle}"),
        format!("cursor={}", RunId::first_at(middle)),
        format!("batch={}", BatchId(1)),
    ];
    fixed.split(' ').map(str::to_owned).chain(others).collect()
}

/// `path` with no filter, with each, and with each two of different names.
fn filtered(path: &str, filters: &[impl AsRef<str>]) -> Vec<String> {
    let filters: Vec<&str> = filters.iter().map(AsRef::as_ref).collect();
    let mut paths = vec![path.to_owned()];
    for (place, one) in filters.iter().enumerate() {
        paths.push(format!("{path}?{one}"));
        let others = filters[..place].iter();
        let others = others.filter(|other| other.split('=').next() != one.split('=').next());
        paths.extend(others.map(|other| format!("{path}?{other}&{one}")));
    }
    paths
}

fn pages(app: &App, now: Time) -> Vec<(&'static str, Vec<String>)> {
    let run = app.run(&app.start(&Delivery::order(1)));
    let (run, event) = (id(&run), text(&run["eventId"]));
    let each = |paths: &str| paths.split(' ').map(str::to_owned).collect();
    let of_events = [
        "type=orders/create",
        "type=absent",
        "account=shop-0.myshopify.com",
        "account=absent",
        "resourceId=5000007",
    ];
    let of_runs = run_filters(now);
    let three = "type=products/update&account=shop-0.myshopify.com&status=cancelled \
                 type=orders/create&account=shop-0.myshopify.com&status=succeeded&hasFailedActions=true \
                 type=orders/create&account=shop-0.myshopify.com&status=failed&unresolved=true&replayable=false";
    let three = (three.split(' '))
        .flat_map(|it| [format!("/runs?{it}"), format!("/hooks/hook-0/logs?{it}")]);
    let others = format!(
        "/runs/{run} /runs/{run}/replay /events/{event} /hooks /hooks/hook-0 /hooks/hook-0/settings \
         /hooks/hook-0/versions /hooks/hook-0/tester /sources /sources/shop /sources/shop/accounts \
         /sources/shop/quarantine /sources/shop/reconciliations /recover /batches /alerts /audit /usage /tokens /reference"
    );
    let events = ["/sources/shop/events", "/sources/idle/events"];
    vec![
        ("Overview", each("/ /?range=day /?range=week /?range=month")),
        ("Runs of all hooks", filtered("/runs", &of_runs)),
        (
            "Logs of the busiest hook",
            filtered("/hooks/hook-0/logs", &of_runs),
        ),
        (
            "Logs of a quiet hook",
            filtered("/hooks/hook-2/logs", &of_runs),
        ),
        ("Three filters or more", three.collect()),
        (
            "Events",
            events
                .iter()
                .flat_map(|it| filtered(it, &of_events))
                .collect(),
        ),
        ("Other pages", each(&others)),
    ]
}

/// Gives the session's cookie.
fn sign_in(app: &App) -> String {
    let browser = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    let request = browser
        .build()
        .unwrap()
        .post(format!("{}/sign-in", app.url));
    let answer = app.send(request.body(format!("token={}", app.token)));
    let cookie = answer.headers["set-cookie"].to_str().unwrap();
    cookie.split(';').next().unwrap().to_owned()
}

fn main() {
    let (runs, hooks) = (setting("RUNS", 1_000_000), setting("HOOKS", 1_000).max(3));
    let database = match env::var_os("REHOOK_TEST_POSTGRES") {
        Some(_) => Database::Postgres,
        None => Database::Sqlite,
    };
    let hook = |number| {
        let topic = if number == 0 {
            "orders/create"
        } else {
            "orders/paid"
        };
        App::forward(
            &format!("hook-{number}"),
            &format!("topics = [\"{topic}\"]"),
        )
    };
    let idle = "[sources.idle]\nprovider = \"shopify\"\nunsigned = true\n";
    let mut app = App::serve(
        database,
        &((0..hooks).map(hook).collect::<String>() + idle),
        &[],
    );
    app.stop();
    let (began, now) = (Instant::now(), Time::from(jiff::Timestamp::now()));
    history::write(&app, runs, hooks, now);
    app.restart();
    println!(
        "{database:?}: {} runs of {hooks} hooks, stored in {:.0?}",
        app.count(""),
        began.elapsed()
    );

    let cookie = sign_in(&app);
    let serve = |path: String| {
        let began = Instant::now();
        let answer = app.send(app.request("GET", &path).header("cookie", &cookie));
        let took = began.elapsed();
        assert_eq!(answer.status, 200, "{path}");
        (took, path)
    };
    for (name, paths) in pages(&app, now) {
        let mut times: Vec<_> = paths.into_iter().map(serve).collect();
        times.sort();
        let (count, median) = (times.len(), times[times.len() / 2].0);
        let slow = times.iter().filter(|(took, _)| *took >= TARGET).count();
        println!(
            "{name}: {count} pages, median {median:.1?}, {slow} of {TARGET:?} or more. The worst:"
        );
        for (took, path) in times.iter().rev().take(3) {
            println!("{took:>10.1?}  {path}");
        }
    }
}
