//! Erasing what a hook is working on.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{Erasing, family, holds, marker, order};
use crate::harness::{Database, Reply, at_once, on_both_databases, text, until};

on_both_databases!(
    an_executing_attempt_stores_and_sends_nothing_more,
    nothing_is_left_whenever_the_erasure_comes,
);

fn an_executing_attempt_stores_and_sends_nothing_more(database: Database) {
    let main = r#"await post("/held", { who });
        console.log(who);
        await Promise.all([post("/after", { who }), ctx.call("child", { who })]);
        return who;"#;
    let mut app = family(database, main, r#"await post("/after", { who });"#);
    let who = marker();
    app.receiver.answer("/held", Reply::ok().body(&who).held());
    let run = app.start(&order(1, &who));
    app.receiver.wait_for("/held", 1);
    let path = format!("/api/events/{}", text(&app.run(&run)["eventId"]));
    let other = app.second_node();
    let api = other.as_deref().unwrap_or(&app);
    assert_eq!(
        api.send(api.authorized("DELETE", &path)).ok()["cancelled"],
        1
    );
    app.assert_gone(&who);

    drop(other);
    app.receiver.release();
    // A server stops only when its attempts have ended.
    app.stop();
    assert!(!app.output().stderr.contains(&who));
    app.restart();
    app.assert_gone(&who);
    assert_eq!(app.runs("").len(), 1);
    assert_eq!(app.run(&run)["status"], "cancelled");
    assert_eq!(app.receiver.requests("/after").len(), 0);
}

fn nothing_is_left_whenever_the_erasure_comes(database: Database) {
    let main = r#"for (let round = 0; round < 3; round++) {
            console.log(who);
            await post("/main", { who });
            await ctx.call("child", { who });
        }
        throw new Error(who);"#;
    let mut app = family(
        database,
        main,
        r#"await post("/child", { who }); return who;"#,
    );
    let other = app.second_node();
    let markers = at_once(4, |seed| {
        let mut random = StdRng::seed_from_u64(seed as u64);
        let api = other.as_deref().filter(|_| seed % 2 == 0).unwrap_or(&app);
        let race = |round| {
            let (who, resource) = (marker(), (seed * 10 + round) as u64);
            app.deliver(&order(resource, &who));
            let sent = random.random_range(0..=6);
            until("the hook to get so far", || {
                let requests = app.receiver.requests("/");
                let own = requests.iter().filter(|it| holds(&it.body, who.as_bytes()));
                own.count() >= sent
            });
            std::thread::sleep(Duration::from_micros(random.random_range(0..5_000)));
            let request = json!({ "source": "shop", "resourceId": resource });
            api.post("/api/erasures", request).ok();
            assert!(!holds(&app.files(), who.as_bytes()), "seed {seed}");
            who
        };
        (0..5).map(race).collect::<Vec<_>>()
    });
    assert_eq!(app.count("status=pending,running,waiting"), 0);
    drop(other);
    app.stop();
    app.restart();
    let everything = [app.files(), app.answers()].concat();
    for who in markers.concat() {
        assert!(!holds(&everything, who.as_bytes()));
    }
}
