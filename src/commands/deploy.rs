//! `rehook check` and `rehook deploy`

use console::style;
use rehook_model::api::Deployed;

use crate::client::{Answer, Client};
use crate::context::Context;
use crate::failure::Result;
use crate::folder::settings::{ServerOptions, Settings};
use crate::output::say;
use crate::output::text::count;
use crate::views;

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

pub async fn run(context: &Context) -> Result {
    let client = Client::connect(context).await?;
    apply(context, &client).await?.show(views::deploy::changes);
    Ok(())
}

pub async fn apply(context: &Context, client: &Client) -> Result<Answer<Deployed>> {
    let folder = &context.folder;
    let project = folder.project(&folder.manifest()?).await?;
    client.post(&["deploy"], &project).await
}
