//! Every screen and list, with each filter and each pair of filters, for values that are common, rare and absent.

use std::time::Duration;

use rehook_model::{RunId, Time};

use crate::harness::{App, id, text};
use crate::history::SPAN;
use crate::rig::probe::Visitor;

const TARGET: Duration = Duration::from_millis(50);

fn run_filters(app: &App) -> Vec<String> {
    let middle = Time::from(jiff::Timestamp::now()) - SPAN / 2;
    let fixed = "status=succeeded status=failed status=running status=cancelled,unprocessed \
                 origin=webhook origin=reconciled origin=replayed \
                 type=orders/create type=refunds/create type=absent \
                 account=shop-0.myshopify.com account=shop-77.myshopify.com account=absent \
                 resourceId=absent eventId=absent \
                 unresolved=true unresolved=false replayable=true replayable=false \
                 hasFailedActions=true hasFailedActions=false";
    let groups = app.get("/api/hooks/hook-0/error-groups").ok();
    let groups = groups["items"].as_array().unwrap();
    let run = &app.get("/api/runs?hook=hook-0&limit=1").ok()["items"][0];
    let others = [
        format!("resourceId={}", text(&run["resourceId"])),
        format!("errorGroup={}", id(&groups[0])),
        format!("errorGroup={}", id(&groups[groups.len() - 1])),
        format!("from={}", middle - Duration::from_hours(24)),
        format!("to={middle}"),
        format!("cursor={}", RunId::first_at(middle)),
        format!("batch={}", id(app.list("/api/batches", "").last().unwrap())),
    ];
    fixed.split(' ').map(str::to_owned).chain(others).collect()
}

/// `path`, which ends in `?` or `&`, with no filter, with each, and with each two of different names.
fn filtered(path: &str, filters: &[impl AsRef<str>]) -> Vec<String> {
    let filters: Vec<&str> = filters.iter().map(AsRef::as_ref).collect();
    let mut paths = vec![path.to_owned()];
    for (place, one) in filters.iter().enumerate() {
        paths.push(format!("{path}{one}"));
        let others = filters[..place].iter();
        let others = others.filter(|other| other.split('=').next() != one.split('=').next());
        paths.extend(others.map(|other| format!("{path}{other}&{one}")));
    }
    paths
}

fn groups(app: &App) -> Vec<(&'static str, Vec<String>)> {
    let run = &app.get("/api/runs?limit=1").ok()["items"][0];
    let (run, event) = (id(run), text(&run["eventId"]));
    let each = |paths: &str| paths.split(' ').map(str::to_owned).collect();
    let of_events = [
        "type=orders/create",
        "type=absent",
        "account=shop-0.myshopify.com",
        "account=absent",
        "resourceId=5000007",
    ];
    let events = |paths: [&str; 2]| paths.map(|it| filtered(it, &of_events)).concat();
    let of_runs = run_filters(app);
    let runs = |path| filtered(path, &of_runs);
    let three = "type=orders/updated&account=shop-0.myshopify.com&status=cancelled \
                 type=orders/create&account=shop-0.myshopify.com&status=succeeded&hasFailedActions=true \
                 type=orders/create&account=shop-0.myshopify.com&status=failed&unresolved=true&replayable=false";
    let three = three.split(' ').flat_map(|filters| {
        ["/runs", "/hooks/hook-0/logs", "/api/runs"].map(|path| format!("{path}?{filters}"))
    });
    let others = format!(
        "/runs/{run} /runs/{run}/replay /events/{event} /hooks /hooks/hook-0 /hooks/hook-0/settings \
         /hooks/hook-0/versions /hooks/hook-0/tester /sources /sources/shop /sources/shop/accounts \
         /sources/shop/quarantine /sources/shop/reconciliations /recover /batches /alerts /audit /usage /tokens \
         /reference /api/hooks /api/sources /api/batches /metrics"
    );
    vec![
        ("Overview", each("/ /?range=day /?range=week /?range=month")),
        ("Runs of all hooks", runs("/runs?")),
        ("Logs of the busiest hook", runs("/hooks/hook-0/logs?")),
        ("Logs of a quiet hook", runs("/hooks/hook-2/logs?")),
        (
            "Events",
            events(["/sources/shop/events?", "/sources/idle/events?"]),
        ),
        ("Other pages", each(&others)),
        ("API: runs of all hooks", runs("/api/runs?")),
        (
            "API: runs of the busiest hook",
            runs("/api/runs?hook=hook-0&"),
        ),
        (
            "API: events",
            events(["/api/events?", "/api/events?source=idle&"]),
        ),
        ("Three filters or more", three.collect()),
    ]
}

pub fn measure(app: &App) {
    let visitor = Visitor::of(app);
    for (name, paths) in groups(app) {
        let time = |path: String| (visitor.once(&path), path);
        let mut times: Vec<_> = paths.into_iter().map(time).collect();
        times.sort();
        let (count, median) = (times.len(), times[times.len() / 2].0);
        let slow = times.iter().filter(|(took, _)| *took >= TARGET).count();
        println!(
            "{name}: {count} pages, median {median:.1?}, {slow} of {TARGET:?} or more. The worst:"
        );
        for (took, path) in times.iter().rev().take(slow.clamp(2, 10)) {
            println!("{took:>10.1?}  {path}");
        }
    }
}
