//! `rehook restore`

use std::path::{Path, PathBuf};

use rehook_engine::backup::{self, HeldHook, Restored};
use rehook_wording::text::count;

use super::{database, print_json, watch};
use crate::context::Context;
use crate::failure::Result;
use crate::folder::state::{State, cannot, parse_key};
use crate::output::say;
use crate::output::table::{Cell, Table};
use crate::output::text::time;

#[derive(clap::Args)]
pub struct Args {
    /// A file that `rehook backup` wrote
    path: PathBuf,
    /// A copy of the secret key, to check and put in .rehook/ [default: REHOOK_SECRET_KEY, then .rehook/secret.key]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Hold no scripts. Safe only if no server has run since the backup began
    #[arg(long)]
    resume: bool,
    /// An empty store: postgres://…, or the path of a SQLite file [default: the one that `serve` would use]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let is_named = args.database.is_some();
    let database = database(context, args.database)?;
    let state = context.folder.state();
    let key = find_key(&state, args.key.as_deref())?;
    state.create()?;
    let restore =
        move |progress: &_| backup::restore(&args.path, &database, &key, args.resume, progress);
    let restored = watch(restore).await?;
    // The key is saved only after the restore, so that a wrong key is never left behind.
    state.secret_key_or(key)?;
    explain(context, &restored, args.resume, is_named);
    print_json(&restored)
}

fn find_key(state: &State, file: Option<&Path>) -> Result<[u8; 32]> {
    let given = file.map(|file| {
        let text = std::fs::read_to_string(file).map_err(|error| cannot("read", file, &error))?;
        parse_key(&text, &file.display().to_string())
    });
    match (given.transpose()?, state.secret_key()?) {
        (Some(given), Some(here)) if given != here => Err(format!(
            "{} holds another key than --key, and the server would use that one; take it out of the way first",
            state.key_origin()
        )
        .into()),
        (Some(key), _) | (_, Some(key)) => Ok(key),
        (None, None) => Err("the secret key is missing, and no backup holds it; give your copy of \
                             .rehook/secret.key with --key, or set REHOOK_SECRET_KEY"
            .into()),
    }
}

fn explain(context: &Context, restored: &Restored, is_resumed: bool, is_named: bool) {
    let Restored { taken_at, held, .. } = restored;
    let events = count(restored.events, "event");
    let runs = count(restored.runs, "run");
    say!("Restored {events} and {runs}, as of {}.", time(*taken_at));
    let mut serve = context.command(["serve"]);
    if is_named {
        serve += " (with the same --database)";
    }
    if is_resumed {
        return say!("Unfinished runs carry on when you start the server: {serve}");
    }
    if !held.hooks.is_empty() {
        say!(
            "\nScripts may have written since then, so these hooks are off, and their unfinished runs are held:"
        );
        list(&held.hooks);
    }
    if held.batches + held.recoveries > 0 {
        let batches = held.batches;
        let recoveries = held.recoveries;
        say!("Also stopped: batches {batches}, recoveries {recoveries}.");
    }
    let from = taken_at.timestamp().to_string();
    let recover = context.command(["recover", "--from", &from, "--to", "now"]);
    let mut steps = vec![
        format!("Start the server: {serve}"),
        "Repeat any erasure, and revoke any token, that came after the backup.".to_owned(),
        format!("Fetch what has arrived since, in each workspace: {recover}"),
    ];
    if !held.hooks.is_empty() {
        let enable = context.command(["hooks", "enable", "HOOK"]);
        let errors = context.command(["errors"]);
        steps.extend([
format!("Let pollers and senders catch up, and switch each hook on: {enable}"),
format!("Check which held and unprocessed runs were done already, and send the rest: {errors}"),
]);
    }
    say!("\nNext:");
    for (number, step) in (1..).zip(steps) {
        say!("  {number}. {step}");
    }
}

fn list(hooks: &[HeldHook]) {
    let mut table = Table::indented();
    for hook in hooks {
        let name = match hook.workspace.as_str() {
            "default" => hook.hook.clone(),
            workspace => format!("{workspace}/{}", hook.hook),
        };
        let held = format!("{} held", count(hook.runs, "run"));
        let remark = if hook.was_off { "was off already" } else { "" };
        table.row([name.as_str(), &held, remark].map(Cell::new));
    }
    table.print();
}
