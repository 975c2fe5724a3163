//! The server's log: its format, its level, and a limit on how often one line may repeat.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tracing::callsite::Identifier;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::failure::{Failure, Result};
use crate::folder::settings::LogFormat;
use crate::folder::state::cannot;
use crate::folder::variables::environment;

const PERIOD: Duration = Duration::from_secs(10);
const MOST_IN_PERIOD: u64 = 20;

/// How often each warning and error has come in this period. A failing database causes one for every request.
#[derive(Clone, Default)]
struct Repeats(Arc<Mutex<HashMap<Identifier, u64>>>);

impl Repeats {
    fn counts(&self) -> MutexGuard<'_, HashMap<Identifier, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn keep_reporting(self) {
        loop {
            tokio::time::sleep(PERIOD).await;
            let counts = std::mem::take(&mut *self.counts()).into_values();
            let lines: u64 = counts.map(|it| it.saturating_sub(MOST_IN_PERIOD)).sum();
            if lines > 0 {
                let seconds = PERIOD.as_secs();
                tracing::warn!(lines, seconds, "repeats of the lines above were left out");
            }
        }
    }
}

impl<S: Subscriber> Layer<S> for Repeats {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        if *event.metadata().level() > Level::WARN {
            return true;
        }
        let mut counts = self.counts();
        let count = counts.entry(event.metadata().callsite()).or_default();
        *count += 1;
        *count <= MOST_IN_PERIOD
    }
}

/// Starts the log, which goes to `file`, or else to standard error.
pub fn start(file: Option<&Path>, format: LogFormat) -> Result {
    let wanted = environment("REHOOK_LOG").unwrap_or_else(|| "info".to_owned());
    let filter: Targets = wanted.parse().map_err(|error| {
        let remedy = "write it like debug, or info,rehook_engine=debug";
        Failure::usage(format!("REHOOK_LOG: {error}; {remedy}"))
    })?;
    let writer = match file {
        Some(path) => {
            BoxMakeWriter::new(File::create(path).map_err(|error| cannot("write", path, &error))?)
        }
        None => BoxMakeWriter::new(std::io::stderr),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines
            .with_ansi(file.is_none() && console::colors_enabled_stderr())
            .with_target(false)
            .boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    let repeats = Repeats::default();
    tokio::spawn(repeats.clone().keep_reporting());
    let filtered = tracing_subscriber::registry().with(filter).with(repeats);
    filtered.with(lines).init();
    Ok(())
}
