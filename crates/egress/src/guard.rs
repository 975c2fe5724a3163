//! Keeps requests away from addresses that are not on the public internet.

use std::future::Future;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper_util::client::legacy::connect::dns::Name;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// The ranges of IANA's special-purpose registry that are not globally reachable, and multicast.
const SPECIAL_V4: [Ipv4Net; 13] = [
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Protocol assignments such as Teredo, documentation, and 6to4.
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),
    v6(0x2001, 0xdb8, 32),
    v6(0x2002, 0, 16),
    v6(0x3fff, 0, 20),
];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "{0} is a private address; to let hooks call it, add its range to egress_allow under [server], and restart the server"
)]
pub struct Blocked(IpAddr);

impl Blocked {
    /// Extracts the refusal from an error of [`Guard::resolve`], if it holds one.
    pub fn cause_of(error: &std::io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

#[derive(Debug, Clone)]
pub struct Guard {
    /// `None` lets everything through.
    allowed: Option<Arc<[IpNet]>>,
}

impl Guard {
    /// Returns a guard that allows everything, for addresses that the instance's admin has configured.
    pub fn none() -> Self {
        Self { allowed: None }
    }

    pub fn allowing(ranges: &[IpNet]) -> Self {
        Self {
            allowed: Some(ranges.into()),
        }
    }

    pub fn check(&self, address: IpAddr) -> Result<(), Blocked> {
        let address = match address.to_canonical() {
            IpAddr::V6(v6) if NAT64.contains(&v6) => {
                IpAddr::V4(Ipv4Addr::from_bits(v6.to_bits() as u32))
            }
            address => address,
        };
        let is_public = match address {
            IpAddr::V4(v4) => !SPECIAL_V4.iter().any(|range| range.contains(&v4)),
            IpAddr::V6(v6) => {
                GLOBAL_V6.contains(&v6) && !SPECIAL_V6.iter().any(|range| range.contains(&v6))
            }
        };
        let is_allowed = self
            .allowed
            .as_ref()
            .is_none_or(|ranges| ranges.iter().any(|range| range.contains(&address)));
        if is_public || is_allowed {
            Ok(())
        } else {
            Err(Blocked(address))
        }
    }

    /// Resolves `host` to the addresses that may be called. If all are refused, the error holds a [`Blocked`].
    pub async fn resolve(&self, host: &str, port: u16) -> std::io::Result<Vec<SocketAddr>> {
        let mut refusal = None;
        let mut allowed = Vec::new();
        for address in tokio::net::lookup_host((host, port)).await? {
            match self.check(address.ip()) {
                Ok(()) => allowed.push(address),
                Err(blocked) => refusal = Some(blocked),
            }
        }
        match refusal.filter(|_| allowed.is_empty()) {
            Some(blocked) => Err(std::io::Error::new(
                std::io::ErrorKind::PermissionDenied,
                blocked,
            )),
            None => Ok(allowed),
        }
    }
}

/// The guard is the resolver, so the address that it checks is the one that is connected to.
impl tower_service::Service<Name> for Guard {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = std::io::Error;
    type Future = Pin<Box<dyn Future<Output = std::io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let guard = self.clone();
        Box::pin(async move { Ok(guard.resolve(name.as_str(), 0).await?.into_iter()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(guard: &Guard, address: &str) -> bool {
        guard.check(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn only_public_addresses_pass_by_default() {
        let guard = Guard::allowing(&[]);
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.255.255 192.168.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1:: fc00::1 fe80::1 ff02::1";
        for address in private.split_whitespace() {
            assert!(!passes(&guard, address), "{address}");
        }
        for address in [
            "23.227.38.1",
            "172.32.0.1",
            "100.128.0.1",
            "2620:127:f00f::1",
            "64:ff9b::23.227.38.1",
        ] {
            assert!(passes(&guard, address), "{address}");
        }
    }

    #[test]
    fn an_allowed_range_passes_in_either_spelling_and_opens_no_other() {
        let guard = Guard::allowing(&["127.0.0.0/8".parse().unwrap()]);
        assert!(passes(&guard, "127.9.9.9") && passes(&guard, "::ffff:127.0.0.1"));
        assert!(!passes(&guard, "10.0.0.1") && !passes(&guard, "::1"));
    }
}
