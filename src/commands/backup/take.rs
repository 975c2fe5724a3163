//! `rehook backup`

use std::path::PathBuf;

use rehook_engine::backup::{self, Taken};
use rehook_wording::text::{count, size};
use serde::Serialize;

use super::{database, print_json, watch};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::text::one_line;
use crate::output::{note, say};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or a folder in which to write one named for the time
    path: PathBuf,
    /// Replace an earlier backup at that path, once the new one is whole
    #[arg(long)]
    force: bool,
    /// postgres://…, or the path of a SQLite file [default: the one that `serve` would use]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

#[derive(Serialize)]
struct Answer {
    path: String,
    #[serde(flatten)]
    taken: Taken,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let database = database(context, args.database)?;
    let mut path = args.path;
    if path.as_os_str() == "-" {
        let message = "a backup cannot go to standard output; name a file";
        return Err(Failure::usage(message));
    }
    if path.is_dir() {
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        path.push(format!("rehook-{now}.backup"));
    }
    let state = context.folder.state();
    let shown = path.display().to_string();
    // An unreadable key causes the warning below, but does not prevent the backup.
    let key = state.secret_key().ok().flatten();
    let take =
        move |progress: &_| backup::take(&database, &path, args.force, key.as_ref(), progress);
    let taken = watch(take).await?;

    let events = count(taken.events, "event");
    let runs = count(taken.runs, "run");
    let size = size(taken.bytes);
    let origin = one_line(&state.key_origin());
    let file = one_line(&shown);
    say!("Backed up {events} and {runs} to {file} ({size}), and checked it.");
    if taken.key_matches {
        say!(
            "It cannot be restored without the secret key, which is not in it. Keep a copy of {origin} somewhere else."
        );
    } else {
        note!(
            "warning: it cannot be restored without its server's secret key, and {origin} does not hold that key. \
             Find the key, and keep a copy."
        );
    }
    print_json(&Answer { path: shown, taken })
}
