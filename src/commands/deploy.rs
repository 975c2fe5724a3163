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
    let sources = project.sources.len();
    let hooks = project.hooks.len();
    let files = project.files.len();
    Answer::of(json!({ "sources": sources, "hooks": hooks, "files": files }))?.show(|_| {
        let verdict = style("The folder is valid:").green();
        let sources = count(sources as u64, "source");
        let hooks = count(hooks as u64, "hook");
        let files = count(files as u64, "script file");
        say!("{verdict} {sources}, {hooks} and {files}.");
    });
    Ok(())
}

pub async fn run(context: &Context, shortening: Shortening) -> Result {
    let client = Client::connect(context).await?;
    let deployed = apply(context, &client, shortening).await?;
    deployed.show(views::deploy::changes);
    Ok(())
}

/// Warns if the folder's code differs from the deployed code that a command is about to run.
pub async fn mention_undeployed(context: &Context, client: &Client, hook: &str) {
    let deployed = client.get::<Hook>(&["hooks", hook]).await;
    let code = deployed.ok().and_then(|hook| hook.value.code);
    if code.is_some_and(|code| context.folder.has_other_code(hook, &code)) {
        let hook = one_line(hook);
        let deploy = context.command(["deploy"]);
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
