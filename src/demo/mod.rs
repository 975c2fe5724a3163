//! The world around the demo's server: two shops, and the services that their hooks call.
//!
//! All of it reaches Rehook as anyone would, over HTTP: nothing here touches the store.

mod mail;
mod merchant;
mod services;
mod story;

use std::io;
use std::net::Ipv4Addr;

use tokio::net::TcpListener;

pub use self::merchant::{NEW_SECRET, OUTLET};
pub use self::story::{HISTORY, World};

/// Returns a listener on a free port, and its `host:port`.
async fn listen_on_loopback() -> io::Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?.to_string();
    Ok((listener, address))
}
