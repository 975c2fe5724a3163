use std::time::{SystemTime, UNIX_EPOCH};

use rehook_model::script::{Draws, Scope, Start, Stream};
use serde_json::json;

use crate::server::{run, run_from, start};

const DRAW: &str = "const draw = () => [
    Date.now(), +new Date(), Date(), performance.now(), +new Date.prototype.constructor(),
    +new (class extends Date {})(), Math.random(), crypto.randomUUID(),
    [...crypto.getRandomValues(new Uint16Array(40))],
];";

fn clock(value: u128, first: u32, count: u32) -> Draws {
    Draws {
        scope: Scope::default(),
        stream: Stream::Clock,
        value,
        first,
        count,
    }
}

#[tokio::test]
async fn recorded_draws_repeat_every_source_of_time_and_randomness() {
    let body = [
        DRAW,
        "const before = draw();
        const inside = await ctx.step.run('a', async () => { await null; return draw() });
        return [before, inside, draw()];",
    ]
    .concat();
    let first = run(&body).await;
    assert_ne!(run(&body).await.output()[0][7], first.output()[0][7]);

    let draws = first.draws.clone();
    let second = run_from(&body, Start { draws, ..start() }).await;
    assert_eq!(second.output(), first.output());
    assert_eq!(second.draws, []);
}

#[tokio::test]
async fn skipping_a_completed_step_does_not_shift_the_draws_outside_it() {
    let body = [DRAW, "await ctx.step.run('a', draw); return draw();"].concat();
    let first = run(&body).await;
    let retry = Start {
        draws: first.draws.clone(),
        completed_steps: vec![Scope::default().step("a", 0)],
        ..start()
    };
    assert_eq!(run_from(&body, retry).await.output(), first.output());
}

#[tokio::test]
async fn past_the_recorded_draws_the_clock_is_live() {
    let before = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_millis();
    let draws = vec![clock(20, 2, 1), clock(10, 0, 2)];
    let body = "return [0, 0, 0, 0].map(Date.now);";
    let finished = run_from(body, Start { draws, ..start() }).await;

    let live = finished.draws[0].value;
    assert!(live >= before);
    assert_eq!(finished.draws, [clock(live, 3, 1)]);
    assert_eq!(finished.output(), json!([10, 10, 20, live as u64]));
}

#[tokio::test]
async fn random_values_past_the_recorded_count_are_new() {
    let body = "return [Math.random(), Math.random(), Math.random()];";
    let first = run(body).await;
    let draws = vec![Draws {
        count: 2,
        ..first.draws[0].clone()
    }];
    let second = run_from(body, Start { draws, ..start() }).await;

    assert_eq!(second.output()[1], first.output()[1]);
    assert_ne!(second.output()[2], first.output()[2]);
    assert_eq!((second.draws[0].first, second.draws[0].count), (2, 1));
}

#[tokio::test]
async fn many_draws_are_reported_in_few_records() {
    let finished = run("let sum = 0;
        for (let i = 0; i < 20000; i++) { Date.now(); sum += Math.random() }
        return sum / 20000;")
    .await;
    assert!((finished.output().as_f64().unwrap() - 0.5).abs() < 0.02);
    assert_eq!(
        finished.draws.iter().map(|it| it.count).sum::<u32>(),
        40_000
    );
    assert_eq!(
        finished
            .draws
            .iter()
            .filter(|it| it.stream == Stream::Math)
            .count(),
        1
    );
    assert!(finished.draws.len() < 10_000);
}

#[tokio::test]
async fn local_time_is_utc() {
    let body = "return [new Date(2020, 6, 1).toISOString(), new Date(0) instanceof Date];";
    assert_eq!(
        run(body).await.output(),
        json!(["2020-07-01T00:00:00.000Z", true])
    );
}
