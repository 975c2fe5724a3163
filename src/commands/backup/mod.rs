//! `rehook backup`, `rehook restore` and `rehook move`. They open the database themselves, and call no server.

pub mod relocate;
pub mod restore;
pub mod take;

use std::time::Duration;

use indicatif::{HumanCount, ProgressBar};
use rehook_engine::Database;
use rehook_engine::backup::{Progress, Stage};
use serde::Serialize;

use crate::client::Answer;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::folder::settings::{ServerOptions, Settings};
use crate::server::signals::Signals;

/// Returns the database that `rehook serve --database` would use.
fn database(context: &Context, flag: Option<String>) -> Result<Database> {
    if context.other_workspace().is_some() {
        return Err(Failure::usage(
            "this command takes the whole database, with every workspace; leave out --workspace and REHOOK_WORKSPACE",
        ));
    }
    if context.url.is_some() && flag.is_none() {
        return Err(Failure::usage(
            "this command opens the database itself, and reaches no server; leave out --url and REHOOK_URL, and run \
             it in the server's folder",
        ));
    }
    let folder = &context.folder;
    let mut flags = ServerOptions::default();
    flags.database = flag;
    Ok(Settings::resolve(folder, &folder.manifest()?, flags)?.database)
}

/// Shows the progress of `work` on a terminal. A signal stops it, and it removes what it has written.
async fn watch<T: Send + 'static>(
    work: impl FnOnce(&Progress) -> rehook_engine::Result<T> + Send + 'static,
) -> Result<T> {
    let progress = Progress::default();
    let mut signals = Signals::listen()?;
    let shared = progress.clone();
    let mut work = tokio::task::spawn_blocking(move || work(&shared));
    let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    let ended = loop {
        tokio::select! {
            ended = &mut work => break ended,
            () = signals.next() => match progress.is_cancelled() {
                true => return Err("stopped at once; a .partial file may be left".into()),
                false => progress.cancel(),
            },
            () = tokio::time::sleep(Duration::from_millis(100)) => {
                spinner.set_message(describe(&progress));
            }
        }
    };
    match ended.map_err(|error| error.to_string())? {
        Err(_) if progress.is_cancelled() => Err("stopped; nothing has changed".into()),
        result => Ok(result?),
    }
}

fn describe(progress: &Progress) -> String {
    let (stage, rows) = progress.stage();
    let verb = match stage {
        Stage::Opening => "Opening",
        Stage::Copying => "Copying",
        Stage::Checking => "Checking",
    };
    match rows {
        0 => verb.to_owned(),
        _ => format!("{verb}: {} rows", HumanCount(rows)),
    }
}

fn print_json(answer: &impl Serialize) -> Result {
    Answer::of(answer)?.show(|_| {});
    Ok(())
}
