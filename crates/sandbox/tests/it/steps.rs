use rehook_model::script::{Op, Scope, Start};
use serde_json::json;

use crate::server::{Finished, run, run_from, start};

/// Each request's URL names the scope that it must be made in.
fn assert_scopes(finished: &Finished, count: usize) {
    assert!(finished.end.is_ok(), "{:?}", finished.end);
    assert_eq!(finished.http().len(), count);
    for request in &finished.requests {
        if let Op::Http(http) = &request.op {
            assert_eq!(
                http.url,
                format!("https://a.test/?{}", request.scope.as_str())
            );
        }
    }
}

const AT: &str = "const at = (scope: string) => ctx.http.get('https://a.test/?' + scope);";

#[tokio::test]
async fn a_step_reports_its_start_and_end_and_gives_its_value_as_json() {
    let finished = run(
        "const value = await ctx.step.run('a', () => ({ at: new Date(0) }));
        return typeof value.at;",
    )
    .await;
    let ops: Vec<_> = finished.requests.iter().map(|it| it.op.clone()).collect();
    let value = Some(r#"{"at":"1970-01-01T00:00:00.000Z"}"#.into());
    assert_eq!(ops, [Op::StepStarted, Op::StepEnded { value }]);
    assert_eq!(finished.output(), "string");
}

#[tokio::test]
async fn a_completed_step_is_not_called() {
    let start = Start {
        completed_steps: vec![Scope::default().step("a", 1)],
        ..start()
    };
    let body = "let calls = 0; const step = () => ctx.step.run('a', () => ++calls);
        return [await step(), await step(), await step()];";
    let finished = run_from(body, start).await;
    assert_eq!(finished.output(), json!([1, "kept", 2]));
    assert_eq!(finished.requests[2].op, Op::StepResult);
    assert_eq!(finished.requests[3].scope.as_str(), "a#3");
}

#[tokio::test]
async fn a_step_that_throws_is_reported_and_rethrows() {
    let body = "return ctx.step.run('a', () => { throw new Error('no') }).catch((e) => e.message);";
    let finished = run(body).await;
    assert_eq!(
        finished.requests[1].op,
        Op::StepFailed {
            message: "no".into()
        }
    );
    assert_eq!(finished.output(), "no");
}

#[tokio::test]
async fn sleeps_and_steps_share_occurrences_within_their_parent() {
    let finished = run("await ctx.step.sleep('a', '1h 30m');
        await ctx.step.run('a', async () => { await ctx.step.sleep('a', 5) });")
    .await;
    let seen: Vec<_> = finished
        .requests
        .iter()
        .map(|it| (it.scope.as_str(), &it.op))
        .collect();
    assert_eq!(seen[0], ("a", &Op::Sleep { ms: 5_400_000 }));
    assert_eq!(seen[2], ("a#2/a", &Op::Sleep { ms: 5 }));
}

#[tokio::test]
async fn concurrent_and_nested_steps_keep_their_scopes() {
    let finished = run(&[AT, "
        const shared = at('');
        const early = shared.then(() => at(''));
        const work = (name: string) => ctx.step.run(name, async () => {
            await shared;
            await at(name);
            await Promise.all([ctx.step.run('in', async () => { await 0; await at(name + '/in') }), at(name)]);
            try { await Promise.reject(1) } catch { await at(name) }
        });
        const outside = async () => { for (let i = 0; i < 3; i++) { await shared; await at('') } };
        await Promise.all([work('a'), outside(), work('b'), early]);
        await at('');"].concat())
    .await;
    assert_scopes(&finished, 14);
}

#[tokio::test]
async fn callbacks_timers_and_iterators_keep_their_scopes() {
    let finished = run(&[
        AT,
        "
        const work = (name: string) => ctx.step.run(name, async () => {
            const here = () => at(name);
            await here().then(here).finally(here).then(() => { throw 1 }).catch(here);
            await new Promise((resolve) => setTimeout(() => resolve(here())));
            await new Promise((resolve) => queueMicrotask(() => resolve(here())));
            await { then(resolve: Function) { resolve(here()) } };
            async function* inner() { yield await here(); yield here(); }
            async function* outer() { yield* inner(); yield here(); }
            for await (const _ of outer()) await here();
            for await (const _ of [here(), 1]) { await here(); break; }
            await here();
        });
        await Promise.all([work('a'), work('b')]);",
    ]
    .concat())
    .await;
    assert_scopes(&finished, 32);
}
