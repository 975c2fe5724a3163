//! What a server's process needs and a short command does not.

use std::path::Path;

use crate::failure::Result;
use crate::folder::settings::Settings;

/// Starts the log, and gives how many connections each listener may have.
pub fn prepare(log_file: Option<&Path>, settings: &Settings) -> Result<usize> {
    super::log::start(log_file, settings.log_format)?;
    // Each sender's connection and each action in flight holds a descriptor.
    let files = rlimit::increase_nofile_limit(u64::MAX)
        .inspect_err(|error| tracing::warn!("cannot raise the open-file limit: {error}"))
        .or_else(|_| rlimit::Resource::NOFILE.get_soft());
    let files = files.map_or(usize::MAX, |it| it.try_into().unwrap_or(usize::MAX));
    // Half are left for the database and for actions.
    let listeners = 1 + usize::from(settings.ingest_listen.is_some());
    let most = files / 2 / listeners;
    if settings.max_connections.is_some_and(|asked| asked > most) {
        tracing::warn!(
            files,
            "max_connections is held to {most} by the open-file limit; raise that with ulimit -n or LimitNOFILE"
        );
    }
    let asked = (settings.max_connections).unwrap_or(rehook_web::MOST_CONNECTIONS);
    Ok(asked.min(most))
}
