//! `rehook move`

use std::path::PathBuf;

use rehook_engine::{Database, backup};
use rehook_wording::text::count;

use super::{database, print_json, watch};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::say;
use crate::output::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// An empty PostgreSQL database [default: the one that `serve` would use]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// The SQLite file [default: the one that `serve` would use, or else .rehook/rehook.db]
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let configured = database(context, None)?;
    let state = context.folder.state();
    let target = match args.to.as_deref().map(str::trim) {
        None => Some(configured.clone()),
        Some(url) if url.starts_with("postgres") => Some(database(context, args.to)?),
        Some(_) => None,
    };
    let Some(Database::Postgres(url)) = target else {
        return Err(Failure::usage(
            "name an empty PostgreSQL database, as in --to postgres://user:password@host/name",
        ));
    };
    let file = match (args.from, configured) {
        (Some(file), _) | (None, Database::Sqlite(file)) => file,
        (None, Database::Postgres(_)) => state.database(),
    };
    let origin = one_line(&state.key_origin());
    let shown = one_line(&file.display().to_string());
    let key = state.secret_key()?.ok_or_else(|| {
        format!("there is no secret key at {origin}; run this in the server's folder, with its REHOOK_SECRET_KEY if it has one")
    })?;
    let moved = watch(move |progress| backup::move_to_postgres(&file, url, &key, progress)).await?;

    let events = count(moved.events, "event");
    let runs = count(moved.runs, "run");
    say!("Moved {events} and {runs} to PostgreSQL, and checked every row.");
    say!(
        "No server will start on {shown} now. Delete it when you are sure, as no erasure reaches it."
    );
    say!(
        "Next: set REHOOK_DATABASE, or `database` under [server] in rehook.toml, to that URL, and run `{}`.",
        context.command(["serve"])
    );
    say!("Other nodes need the key from {origin}, as REHOOK_SECRET_KEY.");
    print_json(&moved)
}
