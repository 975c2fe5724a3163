//! The compiler process: its request loop, and the server's handle on it.

use std::io::{self, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use parking_lot::Mutex;
use rehook_model::script::{CompileError, Location, Program};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use tokio_util::task::AbortOnDropHandle;

use super::compile_error;
use super::transpile::transpile;
use crate::runtime::CachedProgram;
use crate::wire::{self, CheckResult, ToCompiler, TranspileResult};
use crate::{limits, source_map};

const STANDBY_TIME: Duration = Duration::from_millis(250);

/// Answers requests until the pipe closes.
pub fn serve() -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    let mut stdout = io::stdout().lock();
    loop {
        let mut answer = Vec::new();
        match wire::read(&mut stdin)? {
            ToCompiler::Transpile { file, source } => {
                wire::encode(&transpile(&file, source), &mut answer);
            }
            ToCompiler::Check(program) => wire::encode(&check(program), &mut answer),
        }
        stdout.write_all(&answer)?;
        stdout.flush()?;
    }
}

fn check(program: Arc<Program>) -> CheckResult {
    match CachedProgram::new(program).compiled() {
        Ok(_) => Ok(()),
        Err(error) => Err(compile_error(
            format!("The engine cannot compile this: {}", error.message),
            error.location,
            "Write it in plain ES2023, with no decorators, JSX or very deep nesting.",
        )),
    }
}

/// Keeps a compiler process alive briefly while programs arrive in a row, so a deploy of many
/// scripts starts only two processes. A single program leaves no process behind.
#[derive(Default)]
pub struct Standby {
    compiler: Mutex<Option<(Compiler, AbortOnDropHandle<()>)>>,
    last_success: Mutex<Option<Instant>>,
}

impl Standby {
    pub(super) fn take(&self) -> Option<Compiler> {
        let (mut compiler, _) = self.compiler.lock().take()?;
        matches!(compiler.child.try_wait(), Ok(None)).then_some(compiler)
    }

    pub(super) fn keep(self: &Arc<Self>, compiler: Compiler) {
        let previous = self.last_success.lock().replace(Instant::now());
        if previous.is_none_or(|at| at.elapsed() > STANDBY_TIME) {
            return;
        }
        let standby = Arc::downgrade(self);
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(STANDBY_TIME).await;
            drop(standby.upgrade().and_then(|standby| standby.take()));
        });
        *self.compiler.lock() = Some((compiler, AbortOnDropHandle::new(expiry)));
    }
}

/// Kills the process when dropped.
pub struct Compiler {
    child: Child,
    stdin: ChildStdin,
    answers: FramedRead<ChildStdout, LengthDelimitedCodec>,
}

impl Compiler {
    pub fn spawn(mut command: Command) -> Result<Self, CompileError> {
        let spawned = command
            .arg(wire::COMPILER_ARG)
            .stderr(Stdio::null())
            .spawn();
        let compiler = spawned.and_then(|mut child| {
            let no_pipe = || io::Error::other("it has no pipes");
            Ok(Self {
                stdin: child.stdin.take().ok_or_else(no_pipe)?,
                answers: wire::frames(child.stdout.take().ok_or_else(no_pipe)?),
                child,
            })
        });
        compiler.map_err(|error| {
            let message = format!("Cannot start the compiler: {error}");
            compile_error(message, None, "Check that Rehook may start processes.")
        })
    }

    pub async fn transpile(&mut self, file: &str, source: String) -> TranspileResult {
        let top = source_map::in_source(file, &source, 0);
        let file = file.to_owned();
        self.ask(ToCompiler::Transpile { file, source }, top).await
    }

    pub async fn check(&mut self, program: Arc<Program>) -> CheckResult {
        let top = source_map::in_source(&program.entry, &program.modules[&program.entry].source, 0);
        let checked = self.ask(ToCompiler::Check(program), top.clone()).await;
        checked.map_err(|error| CompileError {
            location: error.location.or(Some(top)),
            ..error
        })
    }

    /// Sends one request. If no answer comes, the error points at `top`.
    async fn ask<T: DeserializeOwned>(
        &mut self,
        request: ToCompiler,
        top: Location,
    ) -> Result<T, CompileError> {
        let mut frame = Vec::new();
        wire::encode(&request, &mut frame);
        let exchange = async {
            self.stdin.write_all(&frame).await.ok()?;
            wire::decode(&self.answers.next().await?.ok()?).ok()
        };
        let problem = match tokio::time::timeout(limits::COMPILE_TIME, exchange).await {
            Ok(Some(answer)) => return answer,
            Ok(None) => "is nested too deeply to compile",
            Err(_) => "takes too long to compile",
        };
        let remedy = "Split its longest or most deeply nested expressions into smaller ones.";
        let message = format!("{} {problem}", top.file);
        Err(compile_error(message, Some(top), remedy))
    }
}
