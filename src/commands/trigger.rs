//! `rehook trigger`

use std::path::PathBuf;

use bytes::Bytes;
use rehook_model::api::{Me, Page, Received, Sampled, Source};
use rehook_model::config::SourceConfig;
use reqwest::Method;
use url::Url;

use super::payload;
use crate::client::discovery::Found;
use crate::client::records::Records;
use crate::client::{Answer, Client, http, query};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::folder::manifest;
use crate::output::text::one_line;
use crate::output::{note, say};

#[derive(clap::Args)]
pub struct Args {
    /// The source to deliver to
    source: String,
    /// The event's type, such as orders/create
    #[arg(value_name = "TYPE")]
    event_type: String,
    /// Send this file instead of a sample; - is standard input
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
}

/// The answer, where the delivery went, and the type that it got.
type Sent = (Answer<Received>, String, String);

pub async fn run(context: &Context, args: Args) -> Result {
    let data = args.data.as_deref().map(payload::body).transpose()?;
    let (answer, destination, event_type) = match in_folder(context, &args.source)? {
        Some(source) => sign_here(context, &args, &source, data).await?,
        None => sign_on_server(context, &args, data).await?,
    };
    let event_type = one_line(&event_type);
    let asked = one_line(&args.event_type);
    if event_type != asked {
        note!(
            "This is sent as {event_type}, not {asked}: the source reads the type from the body, which is not altered. Change it there."
        );
    }
    let id = answer.value.id;
    let runs = async {
        let records = Records::Served(Client::connect(context).await?);
        records.runs_of(id, None).await
    };
    // Delivering needs no token, so the runs may be out of sight.
    let has_no_hook = runs.await.is_ok_and(|runs| runs.is_empty());
    answer.show(|_| {
        say!("Sent {event_type} to {destination}: {id}");
        let suggest = |verb: &str| context.command([verb, &id.to_string()]);
        if has_no_hook {
            let hooks = context.command(["hooks"]);
            say!("No hook runs on it. See their topics: {hooks}");
        } else if answer.value.duplicate {
            let replay = suggest("replay");
            say!("It is a duplicate, and ran no hook. To run it again: {replay}");
        } else {
            say!("See what it did: {}", suggest("inspect"));
        }
    });
    Ok(())
}

fn in_folder(context: &Context, source: &str) -> Result<Option<SourceConfig>> {
    if !context.folder.path().join(manifest::FILE).exists() {
        return Ok(None);
    }
    context.folder.manifest()?.section(&["sources", source])
}

/// Posts the sample as the provider would, which also tests the address and the deployed secret.
async fn sign_here(
    context: &Context,
    args: &Args,
    source: &SourceConfig,
    data: Option<Bytes>,
) -> Result<Sent> {
    let now = jiff::Timestamp::now().into();
    let made = rehook_providers::trial(&args.source, source, &args.event_type, data, now);
    let (sample, event_type) = made.map_err(Failure::Usage)?;
    let url = address(context, &args.source).await?;
    let response = http::send(http::delivery(&url, &sample.headers, sample.body)?).await?;
    Ok((Answer::read(response).await?, http::shown(&url), event_type))
}

/// Where the source receives, in the workspace that was named, or else in the token's.
async fn address(context: &Context, source: &str) -> Result<Url> {
    let server = Found::require(context).await?;
    let receiving = http::under(&server.url, &["in"]);
    let workspace = match &context.token {
        Some(_) => {
            let me = server.sign_in(context)?.get::<Me>(&["me"]).await?.value;
            Some(me.workspace).filter(|name| name != "default")
        }
        None => context.other_workspace().map(str::to_owned),
    };
    let path: Vec<_> = workspace.as_deref().into_iter().chain([source]).collect();
    Ok(http::under(&receiving, &path))
}

/// Has the server sign and deliver the sample, for a source whose secret only the server has.
async fn sign_on_server(context: &Context, args: &Args, data: Option<Bytes>) -> Result<Sent> {
    let client = Client::connect(context).await?;
    let path = ["sources", &args.source, "samples", &args.event_type];
    let request = client.request(Method::POST, &path, &[]);
    let request = request.body(data.unwrap_or_default());
    let source = one_line(&args.source);
    match client.call::<Sampled>(request).await {
        Ok(Answer { value, json }) => Ok((Answer::parse(json)?, source, value.event_type)),
        Err(Failure::Refused { problem, .. }) if problem.status == 404 => {
            let all = query([("limit", Some("1000".to_owned()))]);
            let sources = client.list::<Page<Source>>(&["sources"], &all).await?.value;
            let names: Vec<_> = sources.items.into_iter().map(|it| it.name).collect();
            let remedy = match names.is_empty() {
                true => "add one to rehook.toml, and deploy".to_owned(),
                false => format!("use one of: {}", names.join(", ")),
            };
            let message = format!("there is no source {}; {remedy}", args.source);
            Err(Failure::usage(message))
        }
        Err(failure) => Err(failure),
    }
}
