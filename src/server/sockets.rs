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
    /// The URL at which this machine reaches the server.
    pub url: Url,
    pub address: SocketAddr,
}

impl Sockets {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let main = bind(settings.listen, "--listen")?;
        let ingest = settings.ingest_listen.map(|at| bind(at, "--ingest-listen"));
        let ingest = ingest.transpose()?;
        Ok(Self { main, ingest })
    }

    /// Takes `wanted`, or if that fails, `fallback`.
    pub fn either(wanted: SocketAddr, fallback: Option<SocketAddr>) -> Result<Self> {
        let main = match (bind(wanted, "--listen"), fallback) {
            (Err(_), Some(address)) => bind(address, "--listen"),
            (bound, _) => bound,
        };
        main.map(|main| Self { main, ingest: None })
    }
}

fn bind(address: SocketAddr, flag: &str) -> Result<Socket> {
    Socket::bind(address).map_err(|error| {
        let remedy = format!("stop what is using it, or choose another with {flag}");
        format!("cannot listen on {address}: {error}; {remedy}").into()
    })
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

        let mut reachable = SocketAddr::new(address.ip(), listener.local_addr()?.port());
        if address.ip().is_unspecified() {
            reachable.set_ip(loopback);
        }
        let url = format!("http://{reachable}").parse();
        Ok(Self {
            listener,
            url: url.map_err(io::Error::other)?,
            address,
        })
    }

    pub fn describe(&self) -> String {
        let url = http::shown(&self.url);
        if self.address.ip().is_unspecified() {
            format!("{url} and every other interface")
        } else {
            url
        }
    }
}
