//! `rehook check` and `rehook deploy`

use console::style;
use rehook_model::api::Deployed;
use reqwest::Method;

use crate::client::{Answer, Client, Query, query};
use crate::context::Context;
use crate::failure::Result;
use crate::folder::settings::{ServerOptions, Settings};
use crate::output::say;
use crate::output::text::count;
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
    say!(
        "{} {}, {} and {}.",
        style("The folder is valid:").green(),
        count(project.sources.len() as u64, "source"),
        count(project.hooks.len() as u64, "hook"),
        count(project.files.len() as u64, "script file"),
    );
    Ok(())
}

pub async fn run(context: &Context, shortening: Shortening) -> Result {
    let client = Client::connect(context).await?;
    let deployed = apply(context, &client, shortening).await?;
    deployed.show(views::deploy::changes);
    Ok(())
}

pub async fn apply(
    context: &Context,
    client: &Client,
    shortening: Shortening,
) -> Result<Answer<Deployed>> {
    let folder = &context.folder;
    let project = folder.project(&folder.manifest()?).await?;
    let request = client.request(Method::POST, &["deploy"], &shortening.query());
    client.call(request.json(&project)).await
}
