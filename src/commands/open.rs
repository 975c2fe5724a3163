//! `rehook open`

use rehook_model::api::SignInLink;
use serde_json::json;

use crate::client::Client;
use crate::context::Context;
use crate::failure::Result;
use crate::output::{note, say};

#[derive(clap::Args)]
pub struct Args {
    /// Print the link, and open no browser
    #[arg(long)]
    print: bool,
}

/// Where a link leads on this client's server.
pub fn address(client: &Client, link: &SignInLink) -> String {
    let base = crate::client::http::shown(&client.url(&[]));
    format!("{}{}", base.trim_end_matches("/api"), link.path)
}

pub async fn run(context: &Context, args: Args) -> Result {
    let client = Client::connect(context).await?;
    let answer = client.post(&["sign-in-links"], &json!({})).await?;
    answer.show(|link| {
        let url = address(&client, link);
        say!("{url}");
        if !args.print && open::that_detached(&url).is_err() {
            note!("No browser could be opened here. Follow the link yourself; it works once, within 15 minutes.");
        }
    });
    Ok(())
}
