//! Stands in for the server: compiles a script, runs it, and answers its requests in order.

use std::collections::VecDeque;

use rehook_model::script::{
    Answer, CompileError, Draws, HttpRequest, LogLine, Op, Program, Reply, Request, ScriptError,
    Start,
};
use rehook_sandbox::{Sandbox, Script};
use serde_json::Value;

pub const WORKER: &str = env!("CARGO_BIN_EXE_rehook-sandbox-worker");

pub fn sandbox() -> Sandbox {
    Sandbox::new(WORKER.into())
}

/// The first file is the entry.
pub async fn compile(files: &[(&str, &str)]) -> Result<Program, CompileError> {
    let read = |path: &str| {
        let file = files.iter().find(|(name, _)| *name == path);
        Ok(file.map(|(_, source)| source.to_string()))
    };
    sandbox().compile(files[0].0, read).await
}

/// Compiles a hook with this body, whose first line is line 1 of `hook.ts`.
pub async fn script(body: &str) -> Script {
    let source = format!("export default async function (event: any, ctx: any) {{ {body}\n}}");
    Script::new(compile(&[("hook.ts", &source)]).await.unwrap())
}

pub fn start() -> Start {
    Start {
        timeout_ms: 20_000,
        memory_bytes: 64 << 20,
        ..Start::default()
    }
}

pub fn reply(status: u16, body: &str) -> Answer {
    Answer::Reply(Reply {
        status,
        headers: vec![("x-tag".into(), "a".into()), ("x-tag".into(), "b".into())],
        body: body.to_owned().into(),
    })
}

/// Echoes request bodies, with the status that ends the URL's path, if one does.
pub fn usual_answer(request: &Request) -> Answer {
    match &request.op {
        Op::Http(http) => {
            let last = http.url.split('?').next().unwrap().rsplit('/').next();
            let status = last.unwrap().parse().unwrap_or(200);
            reply(status, &String::from_utf8_lossy(&http.body))
        }
        Op::ShopifyRest { .. } => reply(200, "{}"),
        Op::StepEnded { value } => Answer::Value(value.clone()),
        Op::StepResult => Answer::Value(Some("\"kept\"".into())),
        Op::Call { data, .. } => Answer::Value(Some(data.clone())),
        _ => Answer::Value(None),
    }
}

#[derive(Debug)]
pub struct Finished {
    pub end: Result<Option<String>, ScriptError>,
    pub requests: Vec<Request>,
    pub draws: Vec<Draws>,
    pub logs: Vec<LogLine>,
}

impl Finished {
    #[track_caller]
    pub fn text(&self) -> &str {
        self.end.as_ref().unwrap().as_ref().unwrap()
    }

    #[track_caller]
    pub fn output(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    pub fn error(&self) -> &ScriptError {
        self.end.as_ref().unwrap_err()
    }

    #[track_caller]
    pub fn error_line(&self) -> u32 {
        let error = self.error();
        error
            .location
            .as_ref()
            .unwrap_or_else(|| panic!("no place: {error:?}"))
            .line
    }

    pub fn http(&self) -> Vec<&HttpRequest> {
        let requests = self.requests.iter();
        let http = requests.filter_map(|request| match &request.op {
            Op::Http(http) => Some(http),
            _ => None,
        });
        http.collect()
    }

    pub fn messages(&self) -> Vec<&str> {
        self.logs.iter().map(|line| line.message.as_str()).collect()
    }
}

pub async fn run(body: &str) -> Finished {
    run_from(body, start()).await
}

pub async fn run_from(body: &str, start: Start) -> Finished {
    drive(&sandbox(), &script(body).await, start, usual_answer).await
}

pub async fn drive(
    sandbox: &Sandbox,
    script: &Script,
    start: Start,
    mut answer: impl FnMut(&Request) -> Answer,
) -> Finished {
    let mut session = sandbox.start(script, start);
    let mut pending = VecDeque::<Request>::new();
    let mut requests = Vec::new();
    let mut draws = Vec::new();
    let mut logs = Vec::new();
    loop {
        let turn = session.turn().await.unwrap();
        for request in &turn.requests {
            match request.op {
                Op::ClearTimer { timer } => pending.retain(|it| it.id != timer),
                Op::StepStarted | Op::StepFailed { .. } => {}
                _ => pending.push_back(request.clone()),
            }
        }
        requests.extend(turn.requests);
        draws.extend(turn.draws);
        logs.extend(turn.logs);
        if let Some(end) = turn.end {
            return Finished {
                end,
                requests,
                draws,
                logs,
            };
        }
        let request = pending.pop_front().expect("the script waits for nothing");
        session.answer(request.id, answer(&request));
    }
}
