//! `rehook demo`

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;

use console::style;
use rehook_engine::Clock;
use rehook_model::api::SignInLink;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::open;
use crate::client::{Answer, Client, http};
use crate::context::Context;
use crate::demo::{HISTORY, NEW_SECRET, OUTLET, World};
use crate::failure::{Failure, Result};
use crate::folder::settings::{self, DEFAULT_LISTEN};
use crate::folder::state::cannot;
use crate::folder::{Folder, variables};
use crate::output::{note, say};
use crate::server::{Server, Sockets};

/// These would take a command that is meant for the demo to another server, or spoil its token.
const CLIENT_VARIABLES: [&str; 4] = [
    "REHOOK_URL",
    "REHOOK_TOKEN",
    "REHOOK_ADMIN_TOKEN",
    "REHOOK_WORKSPACE",
];

#[derive(clap::Args)]
pub struct Args {
    /// The address to serve on [default: 127.0.0.1:4700, or a free port if that is taken]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

impl Args {
    fn bind(&self) -> Result<Sockets> {
        let Some(text) = &self.listen else {
            return Sockets::either(DEFAULT_LISTEN, Some((Ipv4Addr::LOCALHOST, 0).into()));
        };
        let address = settings::address(text.trim());
        let address = address.map_err(|why| Failure::usage(format!("--listen: {why}")))?;
        Sockets::either(address, None)
    }
}

pub async fn run(args: Args) -> Result {
    let sockets = args.bind()?;
    let mut conflicting = CLIENT_VARIABLES.to_vec();
    conflicting.retain(|name| variables::environment(name).is_some());
    variables::ignore_environment();
    // Closing the terminal must remove the folder too.
    let hangup = signal(SignalKind::hangup());
    let mut hangup = hangup.map_err(|error| format!("cannot catch signals: {error}"))?;

    let world = World::start().await;
    let mut world = world.map_err(|error| format!("cannot start the simulated shop: {error}"))?;
    let temporary = tempfile::Builder::new().prefix("rehook-demo-").tempdir();
    let temporary = temporary.map_err(|e| cannot("make a folder in", &std::env::temp_dir(), &e))?;
    let path = temporary.path();
    let clock = Clock::behind(HISTORY);
    let manifest = path.join("rehook.toml");
    fs::write(&manifest, world.manifest()).map_err(|error| cannot("write", &manifest, &error))?;

    let server = Server::scratch(&Folder::new(path.into()), sockets, clock.clone()).await?;
    let api = server.client()?;
    let url = server.url().clone();
    let show = async {
        note!("Playing a day at a simulated shop, which ends in an outage…");
        world.set_up(&api, &url).await?;
        world.play(&api, &clock).await?;
        welcome(&api, &http::shown(&url), path, &conflicting).await?;
        world.keep_selling(&clock).await
    };
    let until_hangup = async {
        tokio::select! {
            result = show => result,
            _ = hangup.recv() => Ok(()),
        }
    };
    server.run(until_hangup).await
}

async fn welcome(api: &Client, url: &str, folder: &Path, conflicting: &[&str]) -> Result {
    let link: Answer<SignInLink> = api.post(&["sign-in-links"], &json!({})).await?;
    let link = open::address(api, &link.value) + "?next=/?range=day";
    let answer = json!({ "url": url, "link": link, "folder": folder.to_string_lossy() });
    Answer::of(answer)?.show(|_| {
        say!("\nSign in: {}\n", style(&link).cyan().bold());
        print_things_to_try(url);
        print_commands(folder, conflicting);
        say!("\nOrders keep coming. Ctrl-C stops the demo and removes its data.");
    });
    Ok(())
}

fn print_things_to_try(url: &str) {
    let things = [
        (
            "Fix a hook, and replay what failed",
            "/hooks/fulfil",
            "The warehouse renamed a field. In the code, change `zip:` to `postal_code:`, and save.".to_owned(),
            "Under Logs, show the failed runs and press \"Replay matching runs\".",
        ),
        (
            "Release the quarantine",
            "/sources/shop/settings",
            format!("{OUTLET} rotated its secret, so its orders are refused and kept."),
            &format!("Add the secret {NEW_SECRET} to the source, and they run."),
        ),
        (
            "Recover the rest",
            "/recover",
            "Some orders never arrived, and the accounting app was down for an hour.".to_owned(),
            "Recover the last 24 hours, and read the receipt.",
        ),
    ];
    say!("Three things to try, in this order:");
    for (number, (title, path, trouble, remedy)) in (1..).zip(things) {
        say!("\n{number}. {}  {url}{path}", style(title).bold());
        say!("   {trouble}\n   {remedy}");
    }
}

fn print_commands(folder: &Path, conflicting: &[&str]) {
    let context = Context {
        folder: Folder::new(folder.into()),
        url: None,
        token: None,
        workspace: None,
    };
    say!("\nThe command line works too, from another terminal:");
    if !conflicting.is_empty() {
        say!("   unset {}", conflicting.join(" "));
    }
    say!("   {}", context.command(["errors"]));
    let another = style("# another link: each works once").dim();
    say!("   {}  {another}", context.command(["open"]));
}
