use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rehook_model::script::{Answer, ScriptErrorKind, Start, Turn};
use rehook_sandbox::{Lost, Sandbox, Script};

use crate::server::{drive, sandbox, script, start, usual_answer};
use crate::watched::{Watched, send_signal, until};

const WAITS: &str = "await ctx.http.get('https://a.test/'); return 1;";

fn error_kind(turn: Turn) -> ScriptErrorKind {
    turn.end.unwrap().unwrap_err().kind
}

async fn succeeds(sandbox: &Sandbox, script: &Script) {
    assert_eq!(
        drive(sandbox, script, start(), usual_answer).await.output(),
        1
    );
}

#[tokio::test]
async fn many_runs_at_once_each_get_their_own_answers() {
    let sandbox = sandbox();
    let script = script("return (await ctx.http.post('https://a.test/', event.data)).data;").await;
    let runs = (0..500).map(|number| {
        let mut start = start();
        start.event.body = format!("[{number}]").into();
        drive(&sandbox, &script, start, usual_answer)
    });
    for (number, finished) in join_all(runs).await.iter().enumerate() {
        assert_eq!(finished.output()[0], number);
    }
}

#[tokio::test]
async fn a_script_that_was_evicted_from_the_cache_is_loaded_again() {
    let sandbox = sandbox();
    let first = script(WAITS).await;
    succeeds(&sandbox, &first).await;
    for _ in 0..2100 {
        succeeds(&sandbox, &Script::new(first.program().clone())).await;
    }
    succeeds(&sandbox, &first).await;
}

#[tokio::test]
async fn each_answer_gets_one_turn_even_if_it_is_early_or_unwanted() {
    let script =
        script("await Promise.all([1, 2].map((n) => ctx.call('a').then(() => console.log(n))));")
            .await;
    let mut session = sandbox().start(&script, start());
    assert_eq!(session.turn().await.unwrap().requests.len(), 2);
    for id in [2, 99, 1, 1] {
        session.answer(id, Answer::Value(None));
    }
    let mut turns = Vec::new();
    for _ in 0..4 {
        let turn = session.turn().await.unwrap();
        turns.push((
            turn.logs.first().map(|it| it.message.clone()),
            turn.end.is_some(),
        ));
    }
    let expected = [
        (Some("2".into()), false),
        (None, false),
        (Some("1".into()), true),
        (None, false),
    ];
    assert_eq!(turns, expected);
}

#[tokio::test]
async fn a_spinning_run_does_not_hold_up_its_neighbours() {
    let sandbox = sandbox();
    let spins = script("for (;;) {}").await;
    let waits = script(WAITS).await;
    let _spinning: Vec<_> = (0..3).map(|_| sandbox.start(&spins, start())).collect();
    let began = Instant::now();
    for _ in 0..20 {
        succeeds(&sandbox, &waits).await;
    }
    assert!(began.elapsed() < Duration::from_secs(5));
}

#[tokio::test]
async fn a_run_that_ignores_the_interrupt_is_named_and_the_others_are_bystanders() {
    let sandbox = sandbox();
    let stuck = script("Array.prototype.join.call({ length: 2 ** 40 }, '');").await;
    let waits = script(WAITS).await;
    let mut bystander = sandbox.start(&waits, start());
    bystander.turn().await.unwrap();

    let began = Instant::now();
    let mut culprit = sandbox.start(
        &stuck,
        Start {
            timeout_ms: 300,
            ..start()
        },
    );
    assert_eq!(
        error_kind(culprit.turn().await.unwrap()),
        ScriptErrorKind::Timeout
    );
    assert!(began.elapsed() < Duration::from_millis(1300));
    assert_eq!(bystander.turn().await.unwrap_err(), Lost::Bystander);
    succeeds(&sandbox, &waits).await;
}

#[tokio::test]
async fn a_worker_that_dies_is_replaced() {
    let watched = Watched::new();
    let waits = script(WAITS).await;
    let mut session = watched.sandbox.start(&waits, start());
    session.turn().await.unwrap();
    assert!(watched.signal("KILL"));
    assert_eq!(session.turn().await.unwrap_err(), Lost::Crashed);
    succeeds(&watched.sandbox, &waits).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_worker_that_hangs_is_killed_within_a_second_of_the_deadline() {
    let watched = Watched::new();
    let waits = script(WAITS).await;
    let mut bystander = watched.sandbox.start(&waits, start());
    bystander.turn().await.unwrap();
    assert!(watched.signal("STOP"));
    let stat = format!("/proc/{}/stat", watched.pid());
    until(|| std::fs::read_to_string(&stat).unwrap().contains(") T ")).await;

    let began = Instant::now();
    let mut session = watched.sandbox.start(
        &waits,
        Start {
            timeout_ms: 100,
            ..start()
        },
    );
    assert_eq!(
        error_kind(session.turn().await.unwrap()),
        ScriptErrorKind::Timeout
    );
    assert!(began.elapsed() < Duration::from_millis(1100));
    assert_eq!(bystander.turn().await.unwrap_err(), Lost::Bystander);
    succeeds(&watched.sandbox, &waits).await;
}

#[tokio::test]
async fn a_worker_exits_with_its_sandbox() {
    let mut watched = Watched::new();
    succeeds(&watched.sandbox, &script(WAITS).await).await;
    assert!(watched.signal("0"));
    watched.sandbox = sandbox();
    until(|| !watched.signal("0")).await;
}

#[tokio::test]
async fn a_run_outlives_a_sigterm_to_its_worker() {
    let watched = Watched::new();
    let mut session = watched.sandbox.start(&script(WAITS).await, start());
    let request = session.turn().await.unwrap().requests.remove(0);
    assert!(watched.signal("TERM"));
    session.answer(request.id, usual_answer(&request));
    assert!(session.turn().await.unwrap().end.unwrap().is_ok());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_a_session_stops_its_script() {
    let watched = Watched::new();
    succeeds(&watched.sandbox, &script(WAITS).await).await;
    let session = watched.sandbox.start(&script("for (;;) {}").await, start());
    until(|| watched.hog().is_some()).await;
    drop(session);
    until(|| watched.hog().is_none()).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_crash_during_a_turn_fails_that_run_alone() {
    let watched = Watched::new();
    let mut bystander = watched.sandbox.start(&script(WAITS).await, start());
    bystander.turn().await.unwrap();
    let mut culprit = watched.sandbox.start(&script("for (;;) {}").await, start());
    until(|| watched.hog().is_some()).await;

    // Linux hands a signal for a thread's id to that thread.
    assert!(send_signal("SEGV", &watched.hog().unwrap()));
    assert_eq!(
        error_kind(culprit.turn().await.unwrap()),
        ScriptErrorKind::Stack
    );
    assert_eq!(bystander.turn().await.unwrap_err(), Lost::Bystander);
}

#[tokio::test]
async fn a_worker_that_cannot_start_loses_the_run() {
    let sandbox = Sandbox::new("/no/such/program".into());
    let mut session = sandbox.start(&script(WAITS).await, start());
    assert_eq!(session.turn().await.unwrap_err(), Lost::Crashed);
}

#[tokio::test]
async fn a_run_does_not_wait_for_another_workspaces_backlog() {
    let sandbox = sandbox();
    let script = script("let n = 0; while (n < 1000) n++; return n;").await;
    let of = |workspace| Start {
        workspace,
        ..start()
    };
    let sessions = (0..2_000).map(|_| (1, of(1))).chain([(2, of(2))]);
    let ended = &std::sync::Mutex::new(Vec::new());
    join_all(sessions.map(|(workspace, start)| {
        let mut session = sandbox.start(&script, start);
        async move {
            assert!(session.turn().await.unwrap().end.unwrap().is_ok());
            ended.lock().unwrap().push(workspace);
        }
    }))
    .await;
    let place = ended.lock().unwrap().iter().position(|it| *it == 2);
    assert!(place < Some(1_500), "it ended in place {place:?}");
}
