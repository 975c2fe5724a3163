//! The worker process.
//!
//! One thread, the *leader*, reads messages and executes turns, so the usual turn needs no thread
//! switch. When a turn runs long, the watchdog appoints a new leader, and the old leader exits
//! after that turn.

mod backlog;
mod crash;
mod executor;
mod thread_handle;
mod watchdog;

use std::io;
use std::process::ExitCode;
use std::thread;

use self::executor::Worker;
use crate::{compile, limits, wire};

/// Serves the process that started this one, until it closes the pipe.
///
/// Call it first thing in `main`, before any thread is started.
pub fn worker_main() -> ExitCode {
    use_utc();
    crash::prepare();
    let is_compiler = std::env::args_os()
        .nth(2)
        .is_some_and(|arg| arg == wire::COMPILER_ARG);
    let served = if is_compiler { compile() } else { execute() };
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("the script worker could not start: {error}");
            ExitCode::FAILURE
        }
    }
}

fn compile() -> io::Result<()> {
    // The loop ends only when the pipe closes, which is not a failure.
    let _ = large_stack_thread().spawn(compile::serve)?.join();
    Ok(())
}

fn execute() -> io::Result<()> {
    let worker = Box::leak(Box::new(Worker::new()?));
    worker.appoint_leader()?;
    watchdog::watch(worker)
}

fn large_stack_thread() -> thread::Builder {
    thread::Builder::new().stack_size(limits::THREAD_STACK_BYTES)
}

/// A retry on another node must see the same local time.
#[allow(unsafe_code)]
fn use_utc() {
    // SAFETY: the process has no other thread yet that could read the environment.
    unsafe { std::env::set_var("TZ", "UTC0") };
}
