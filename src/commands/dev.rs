//! `rehook dev`

use super::{deploy, tail};
use crate::client::Client;
use crate::context::Context;
use crate::failure::Result;
use crate::folder::settings::ServerOptions;
use crate::output::note;
use crate::server::Server;
use crate::server::watch::Saves;
use crate::views;

pub async fn run(context: &Context, options: ServerOptions) -> Result {
    // Watching starts first, so that a save made while the server starts is not missed.
    let saves = Saves::watch(context.folder.path())?;
    let server = Server::open(context, options).await?;
    let client = server.client()?;
    let companion = async {
        let runs = tail::subscribe(&client, None).await?;
        note!("Watching the folder: each save is deployed. Ctrl-C stops the server.");
        tokio::select! {
            result = tail::follow(runs) => result,
            result = deploy_on_save(context, &client, saves) => result,
        }
    };
    server.run(companion).await
}

async fn deploy_on_save(context: &Context, client: &Client, mut saves: Saves) -> Result {
    let mut was_broken = false;
    loop {
        saves.next().await;
        match deploy::apply(context, client, Default::default()).await {
            Ok(deployed) => {
                if was_broken || deployed.value.changed_anything() {
                    deployed.show(views::deploy::changes);
                }
                was_broken = false;
            }
            Err(failure) => {
                failure.report();
                note!("Nothing was deployed. The version before it still runs.");
                was_broken = true;
            }
        }
    }
}
