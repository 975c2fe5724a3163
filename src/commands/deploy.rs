//! `rehook check` and `rehook deploy`

use console::style;
use rehook_model::api::{Deployed, Hook};
use reqwest::Method;
use serde_json::json;

use crate::client::{Answer, Client, Query, query};
use crate::context::Context;
use crate::failure::Result;
use crate::folder::settings::{ServerOptions, Settings};
use crate::output::text::{count, one_line};
use crate::output::{note, say};
use crate::views;

/// For the commands that can change a plan.
#[derive(clap::Args, Default)]
pub struct Shortening {
    /// Confirm a shorter retention, which removes the older runs and payloads for good
    #[arg(long)]
    shorten_retention: bool,
}

impl Shortening {
    pub fn query(&self) -> Query {
        let value = self.shorten_retention.then(|| "true".to_owned());
        query([("shortenRetention", value)])
    }
}

pub async fn check(context: &Context) -> Result {
    let folder = &context.folder;
    let manifest = folder.manifest()?;
    Settings::resolve(folder, &manifest, ServerOptions::default())?;
    let project = folder.project(&manifest).await?;
    let (sources, hooks, files) = (
        project.sources.len(),
        project.hooks.len(),
        project.files.len(),
    );
    Answer::of(json!({ "sources": sources, "hooks": hooks, "files": files }))?.show(|_| {
        say!(
            "{} {}, {} and {}.",
            style("The folder is valid:").green(),
            count(sources as u64, "source"),
            count(hooks as u64, "hook"),
            count(files as u64, "script file"),
        );
    });
    Ok(())
}

pub async fn run(context: &Context, shortening: Shortening) -> Result {
    let client = Client::connect(context).await?;
    let deployed = apply(context, &client, shortening).await?;
    deployed.show(views::deploy::changes);
    Ok(())
}

/// For a command that is about to run the deployed code, perhaps just after a fix was saved.
pub async fn mention_undeployed(context: &Context, client: &Client, hook: &str) {
    let deployed = client.get::<Hook>(&["hooks", hook]).await;
    let code = deployed.ok().and_then(|hook| hook.value.code);
    if code.is_some_and(|code| context.folder.has_other_code(hook, &code)) {
        let (hook, deploy) = (one_line(hook), context.command(["deploy"]));
        note!(
            "This runs the deployed code of {hook}, and the folder's differs. To deploy it: {deploy}"
        );
    }
}

pub async fn apply(
    context: &Context,
    client: &Client,
    shortening: Shortening,
) -> Result<Answer<Deployed>> {
    let folder = &context.folder;
    let manifest = folder.manifest()?;
    let project = folder.project(&manifest).await?;
    if context.url.is_none() {
        let started_with = folder.state().announcement()?.and_then(|it| it.settings);
        if started_with.is_some_and(|digest| digest != manifest.server_digest()) {
            note!(
                "[server] has changed since the server started. No deploy applies it: restart the server."
            );
        }
    }
    let request = client.request(Method::POST, &["deploy"], &shortening.query());
    client.call(request.json(&project)).await
}
