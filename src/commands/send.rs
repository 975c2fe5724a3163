//! `rehook send`

use rehook_model::Secret;
use rehook_model::api::{SignRequest, Signed};
use rehook_model::journal::Forwarded;
use serde::Serialize;

use super::subject::Subject;
use crate::client::records::Records;
use crate::client::{Answer, Client, http};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::{note, say};
use crate::views::{self, Detail};

#[derive(clap::Args)]
pub struct Args {
    /// An event, or one of its runs
    id: Subject,
    /// Where to post it
    #[arg(long, value_name = "URL")]
    to: String,
    /// Sign with this secret instead of the source's first
    #[arg(long)]
    secret: Option<String>,
}

/// The receiver's answer, for `--json`.
#[derive(Serialize)]
struct Reply {
    status: u16,
    body: String,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let url = http::parse_url("--to", &args.to)?;
    let client = Client::connect(context).await?;
    let records = Records::Served(client.clone());
    let event = args.id.event_id(&records).await?;
    let has_own_secret = args.secret.is_some();
    let secret = args.secret.map(Secret::from);
    let request = SignRequest { secret };
    let path = ["events", &event.to_string(), "sign"];
    let signed = client.post::<Signed>(&path, &request).await?.value;
    let delivery = http::delivery(&url, &signed.headers, records.body(event).await?)?;

    say!("POST {}", http::shown(&url));
    let response = http::send(delivery).await?;
    let status = response.status();
    views::http_status(status);
    let body = http::body(response).await?;
    let reply = Reply {
        status: status.as_u16(),
        body: String::from_utf8_lossy(&body).into_owned(),
    };
    Answer::of(reply)?.show(|_| views::body(0, &body, Detail::Brief));
    if !has_own_secret && Forwarded::may_be_a_bad_signature(status.as_u16()) {
        note!(
            "It was signed with the source's first secret. If the app has another, give it with --secret."
        );
    }
    Failure::unless(status.is_success())
}
