//! What a server's process needs and a short command does not.

use std::fs::File;
use std::path::Path;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::failure::{Failure, Result};
use crate::folder::state::cannot;
use crate::folder::variables::environment;

/// The log goes to `log_file`, or else to standard error.
pub fn prepare(log_file: Option<&Path>) -> Result {
    start_log(log_file)?;
    // Each sender's connection and each action in flight holds a descriptor.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the open-file limit: {error}");
    }
    Ok(())
}

fn start_log(file: Option<&Path>) -> Result {
    let wanted = environment("REHOOK_LOG").unwrap_or_else(|| "info".to_owned());
    let filter: Targets = wanted.parse().map_err(|error| {
        Failure::usage(format!(
            "REHOOK_LOG: {error}; write it like debug, or info,rehook_engine=debug"
        ))
    })?;
    let writer = match file {
        Some(path) => {
            BoxMakeWriter::new(File::create(path).map_err(|error| cannot("write", path, &error))?)
        }
        None => BoxMakeWriter::new(std::io::stderr),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_ansi(file.is_none() && console::colors_enabled_stderr())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(filter)
        .with(lines)
        .init();
    Ok(())
}
