//! One hook against a thousand.

use super::{START_UP, UNHOOKED, look_ups, pages};
use crate::harness::{App, Database, Delivery};
use crate::rig::sink::Sink;
use crate::rig::{load, probe};
use crate::table::Table;

const EVENTS: usize = 3_000;
const SIZE: usize = 2_000;

/// Each runs on a topic of its own, and on one that all share.
fn config(hooks: usize, action: impl Fn(usize) -> String) -> String {
    let hook = |number| {
        let topics = format!("topics = ['only/{number}', 'all/*']");
        format!(
            "[hooks.hook-{number}]\nsource = 'shop'\n{topics}\n{}\n",
            action(number)
        )
    };
    (0..hooks).map(hook).collect()
}

fn deliveries(table: &mut Table, app: &App, sink: &Sink, kind: &str, hooks: usize) {
    let to_each =
        (0..EVENTS).map(|it| Delivery::new(&format!("only/{}", it % hooks), load::order_of(SIZE)));
    for (name, events) in [
        ("to one hook", load::orders("only/0", SIZE, EVENTS)),
        ("to each hook in turn", to_each.collect()),
        (
            "to all hooks",
            load::orders("all/hooks", SIZE, EVENTS / hooks),
        ),
    ] {
        let took = sink.time(EVENTS, || load::send(app, &events));
        table.each(&format!("{kind} {name}"), took, EVENTS);
        app.settle();
    }
}

fn forwards(table: &mut Table, app: &App, sink: &Sink, hooks: usize) {
    let config = config(hooks, |_| format!("forward = '{}'", sink.url));
    table.time(
        "Deploy of new forwards",
        probe::time(|| app.configure(&config)),
    );
    let unhooked = load::orders(UNHOOKED, SIZE, EVENTS);
    table.each("Ingest", load::send(app, &unhooked), EVENTS);
    deliveries(table, app, sink, "Forward", hooks);
}

fn scripts(table: &mut Table, app: &App, sink: &Sink, hooks: usize) {
    let write = |number: usize, edition: usize| {
        let url = format!("{}/{number}/{edition}", sink.url);
        let code = format!(
            "export default async (event: any, ctx: any) => {{ await ctx.http.post('{url}', event.data); }};"
        );
        app.write(&format!("hooks/{number}.ts"), &code);
    };
    (0..hooks).for_each(|number| write(number, 0));
    let config = config(hooks, |number| format!("script = 'hooks/{number}.ts'"));
    table.time(
        "Deploy of new scripts",
        probe::time(|| app.configure(&config)),
    );
    table.time("Deploy with no change", probe::time(|| app.deploy(&[])));
    write(0, 1);
    table.time(
        "Deploy with one script changed",
        probe::time(|| app.deploy(&[])),
    );
    table.time(
        "rehook check",
        probe::time(|| app.rehook("check").succeeds()),
    );
    deliveries(table, app, sink, "Script", hooks);
}

pub fn measure(database: Database) -> Table {
    let (mut table, sink) = (Table::new("Hooks"), Sink::start());
    for hooks in [1, 1_000] {
        table.case(hooks);
        let mut app = App::serve(database, "", &[]);
        forwards(&mut table, &app, &sink, hooks);
        scripts(&mut table, &app, &sink, hooks);
        let paths = "/api/hooks /api/runs /api/runs?replayable=true /api/runs/count /api/usage /metrics \
                     / /hooks /runs /hooks/hook-0/logs /sources/shop /usage";
        pages(&mut table, &app, paths);
        let commands = ["hooks", "runs", "errors", "usage", "hooks enable hook-0"];
        look_ups(&mut table, &app, &commands);
        if hooks > 1 {
            table.idle_cpu(probe::idle_cpu(&mut app));
        }
        table.time_under("Start-up", probe::start_up(&mut app), START_UP);
    }
    table
}
