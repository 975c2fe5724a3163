//! `rehook trigger`

use std::path::PathBuf;

use rehook_model::api::{Me, Received};
use rehook_model::config::{ProviderKind, SourceConfig};
use rehook_providers::{Arrival, SAMPLE_HEADER, admit};
use url::Url;

use super::payload;
use crate::client::discovery::Found;
use crate::client::{Answer, http};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::text::one_line;
use crate::output::{note, say};

#[derive(clap::Args)]
pub struct Args {
    /// A source in rehook.toml
    source: String,
    /// The event's type, such as orders/create
    #[arg(value_name = "TYPE")]
    event_type: String,
    /// Send this file's bytes instead of a sample; - is standard input
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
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

pub async fn run(context: &Context, args: Args) -> Result {
    let manifest = context.folder.manifest()?;
    let Some(source) = manifest.section::<SourceConfig>(&["sources", &args.source])? else {
        let remedy = match manifest.names_in("sources").as_slice() {
            [] => "add one".to_owned(),
            names => format!("use one of: {}", names.join(", ")),
        };
        let message = format!("rehook.toml has no source {}; {remedy}", args.source);
        return Err(Failure::usage(message));
    };
    if source.provider == ProviderKind::Poller {
        return Err(Failure::usage(format!(
            "{} is a poller, which takes no deliveries; try its hooks with rehook test",
            args.source
        )));
    }
    let data = args.data.as_deref().map(payload::read).transpose()?;
    let like_json = data.as_ref().filter(|data| {
        matches!(
            data.trim_ascii_start().first(),
            Some(b'{' | b'[' | b'`' | b'/')
        )
    });
    if let Some(Err(error)) =
        like_json.map(|data| serde_json::from_slice::<serde::de::IgnoredAny>(data))
    {
        note!(
            "This is not valid JSON ({error}). It is sent as it is, and a script gets no event.data."
        );
    }
    let mut sample = rehook_providers::sample(&source, &args.event_type, data)?;
    sample
        .headers
        .push((SAMPLE_HEADER.to_owned(), "true".to_owned()));
    let arrival = admit(&source, &mut sample.clone(), jiff::Timestamp::now().into());
    let event_type = match arrival {
        Ok(Arrival::Event(facts) | Arrival::Stub(facts, _)) => facts.event_type,
        Ok(Arrival::Handshake { .. }) => {
            let message = "this is the provider's handshake, which makes no event; name an event's type, and give an event's body";
            return Err(Failure::usage(message));
        }
        // The server refuses it too, and says why.
        Err(_) => args.event_type.clone(),
    };
    if event_type != args.event_type {
        note!(
            "This is sent as {}, not {}: a {} source reads the type from the body, which is not altered. Change it there.",
            one_line(&event_type),
            one_line(&args.event_type),
            source.provider
        );
    }

    let url = address(context, &args.source).await?;
    let response = http::send(http::delivery(&url, &sample.headers, sample.body)?).await?;
    Answer::<Received>::read(response).await?.show(|received| {
        let (event_type, id) = (one_line(&event_type), received.id);
        let again = if received.duplicate {
            ", a duplicate"
        } else {
            ""
        };
        say!("Sent {event_type} to {}: {id}{again}", http::shown(&url));
        say!(
            "See what it did: {}",
            context.command(["inspect", &id.to_string()])
        );
    });
    Ok(())
}
