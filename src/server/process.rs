//! What a server's process needs and a short command does not.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::failure::{Failure, Result};
use crate::folder::variables::environment;

pub fn prepare() -> Result {
    log_to_stderr()?;
    // Each sender's connection and each action in flight holds a descriptor.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the open-file limit: {error}");
    }
    Ok(())
}

fn log_to_stderr() -> Result {
    let wanted = environment("REHOOK_LOG").unwrap_or_else(|| "info".to_owned());
    let filter: Targets = wanted.parse().map_err(|error| {
        Failure::usage(format!(
            "REHOOK_LOG: {error}; write it like debug, or info,rehook_engine=debug"
        ))
    })?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(console::colors_enabled_stderr())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(filter)
        .with(lines)
        .init();
    Ok(())
}
