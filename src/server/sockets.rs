//! The ports that the server listens on.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};
use url::Url;

use crate::client::http;
use crate::failure::Result;
use crate::folder::settings::Settings;

/// Room for a provider's burst of connections while the server starts or stalls.
const BACKLOG: u32 = 4096;

pub struct Sockets {
    pub main: Socket,
    pub ingest: Option<Socket>,
}

pub struct Socket {
    pub listener: TcpListener,
    /// Where this machine reaches it.
    pub url: Url,
    is_on_all_interfaces: bool,
}

impl Sockets {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let bind = |address, flag| {
            Socket::bind(address).map_err(|error| {
                let remedy = format!("stop what is using it, or choose another with {flag}");
                format!("cannot listen on {address}: {error}; {remedy}")
            })
        };
        let main = bind(settings.listen, "--listen")?;
        let ingest = settings.ingest_listen.map(|at| bind(at, "--ingest-listen"));
        let ingest = ingest.transpose()?;
        Ok(Self { main, ingest })
    }
}

impl Socket {
    fn bind(address: SocketAddr) -> io::Result<Self> {
        let (socket, loopback) = match address {
            SocketAddr::V4(_) => (TcpSocket::new_v4()?, IpAddr::V4(Ipv4Addr::LOCALHOST)),
            SocketAddr::V6(_) => (TcpSocket::new_v6()?, IpAddr::V6(Ipv6Addr::LOCALHOST)),
        };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;

        let is_on_all_interfaces = address.ip().is_unspecified();
        let ip = if is_on_all_interfaces {
            loopback
        } else {
            address.ip()
        };
        let reachable = SocketAddr::new(ip, listener.local_addr()?.port());
        let url = format!("http://{reachable}").parse();
        Ok(Self {
            listener,
            url: url.map_err(io::Error::other)?,
            is_on_all_interfaces,
        })
    }

    pub fn describe(&self) -> String {
        let url = http::shown(&self.url);
        if self.is_on_all_interfaces {
            format!("{url} and every other interface")
        } else {
            url
        }
    }
}
