use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rehook_model::script::{Answer, ScriptErrorKind, Start, Turn};
use rehook_sandbox::{Lost, Sandbox, Script};

use crate::server::{WORKER, drive, sandbox, script, start, usual_answer};

const WAITS: &str = "await ctx.http.get('https://a.test/'); return 1;";

/// A sandbox whose latest worker leaves its process id behind.
struct Watched {
    sandbox: Sandbox,
    folder: tempfile::TempDir,
}

impl Watched {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (draft, launcher) = (folder.path().join("draft"), folder.path().join("launch"));
        let text = format!("#!/bin/sh\necho $$ > \"$0.pid\"\nexec '{WORKER}' \"$@\"\n");
        std::fs::write(&draft, text).unwrap();
        std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o700)).unwrap();
        // A file that this process wrote could still be open in a child that another test is
        // spawning, and would then refuse to be executed.
        let copied = std::process::Command::new("cp")
            .args([&draft, &launcher])
            .status();
        assert!(copied.unwrap().success());
        Self {
            sandbox: Sandbox::new(launcher),
            folder,
        }
    }

    fn pid(&self) -> String {
        let pid = std::fs::read_to_string(self.folder.path().join("launch.pid"));
        pid.unwrap().trim().to_owned()
    }

    /// Tells whether the worker was there to receive it.
    fn signal(&self, name: &str) -> bool {
        send_signal(name, &self.pid())
    }

    /// The thread that has been given a lower priority than the worker's own.
    #[cfg(target_os = "linux")]
    fn hog(&self) -> Option<String> {
        let pid = self.pid();
        let niceness = |thread: &str| {
            let stat = std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/stat")).ok()?;
            stat.rsplit_once(')')?
                .1
                .split_whitespace()
                .nth(16)?
                .parse::<i32>()
                .ok()
        };
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        let mut threads = threads.filter_map(|it| it.ok()?.file_name().into_string().ok());
        threads.find(|thread| niceness(thread) > niceness(&pid))
    }
}

fn send_signal(name: &str, id: &str) -> bool {
    let kill = format!("kill -s {name} {id}");
    let output = std::process::Command::new("sh")
        .args(["-c", &kill])
        .output();
    output.unwrap().status.success()
}

async fn until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(5));
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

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
async fn no_state_passes_between_runs() {
    let sandbox = sandbox();
    let script = script("return Object.prototype.n = globalThis.n = ({}.n ?? 0) + 1;").await;
    for _ in 0..3 {
        succeeds(&sandbox, &script).await;
    }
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
    for _ in 0..300 {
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
    let (spins, waits) = (script("for (;;) {}").await, script(WAITS).await);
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
