//! The `rehook` binary: the command line, the project folder, and the process that serves it.

mod cli;
mod client;
mod commands;
mod context;
mod demo;
mod failure;
mod folder;
mod output;
mod server;
mod views;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::failure::Result;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let first = std::env::args_os().nth(1);
    if first.is_some_and(|arg| arg == rehook_sandbox::WORKER_ARG) {
        return rehook_sandbox::worker_main();
    }
    match run(Cli::parse()).and_then(|()| output::finish()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            failure.exit_code()
        }
    }
}

fn run(cli: Cli) -> Result {
    let mut builder = if cli.is_server() {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let runtime = builder.enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start threads: {error}"))?;
    let result = runtime.block_on(cli.run());
    // Dropping it would wait for blocking work that nothing needs now, such as a name look-up.
    runtime.shutdown_background();
    result
}
