//! `rehook serve`

use crate::context::Context;
use crate::failure::Result;
use crate::folder::settings::ServerOptions;
use crate::server::Server;

pub async fn run(context: &Context, options: ServerOptions) -> Result {
    let server = Server::open(context, options).await?;
    server.run(std::future::pending()).await
}
