//! Chooses the guard that a request must pass.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::transport::Transport;
use crate::{Error, Guard, Reply, Request, destination};

/// The [destinations](destination) that bypass the guard. Each may have one `*`, which matches any text.
pub type Trusted = Arc<BTreeSet<String>>;

/// An HTTP client whose clones share their connections.
#[derive(Clone)]
pub struct Client {
    guarded: Arc<Transport>,
    unguarded: Arc<Transport>,
    trusted: Option<Trusted>,
}

fn covers(trusted: &Trusted, destination: &str) -> bool {
    let mut patterns = trusted.iter().filter_map(|it| it.split_once('*'));
    trusted.contains(destination)
        || patterns.any(|(head, tail)| destination.starts_with(head) && destination.ends_with(tail))
}

impl Client {
    pub fn new(guard: Guard) -> Self {
        Self {
            guarded: Arc::new(Transport::new(guard)),
            unguarded: Arc::new(Transport::new(Guard::none())),
            trusted: None,
        }
    }

    /// Returns a client that trusts these destinations. A request that starts at one stays trusted through redirects.
    pub fn trusting(&self, trusted: Option<Trusted>) -> Self {
        Self {
            trusted,
            ..self.clone()
        }
    }

    fn transport(&self, destination: impl FnOnce() -> String) -> &Transport {
        match &self.trusted {
            Some(trusted) if covers(trusted, &destination()) => &self.unguarded,
            _ => &self.guarded,
        }
    }

    /// Returns the guard for a connection that is not HTTP.
    pub fn guard_for(&self, destination: String) -> Guard {
        self.transport(|| destination).guard.clone()
    }

    pub fn send(&self, request: Request) -> impl Future<Output = Result<Reply, Error>> {
        self.send_with_secrets(request, |_| false)
    }

    /// Sends a request. A redirect to another origin drops each header whose value `is_secret`, whatever its name.
    pub fn send_with_secrets(
        &self,
        request: Request,
        is_secret: impl Fn(&str) -> bool,
    ) -> impl Future<Output = Result<Reply, Error>> {
        let transport = self.transport(|| destination(&request.url));
        transport.send(request, is_secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trust_is_for_one_scheme_host_and_port() {
        let trusted = ["http://app:3000", "https://*.shops.test"];
        let trusted: Trusted = Arc::new(trusted.map(String::from).into());
        for (destination, is_covered) in [
            ("http://app:3000", true),
            ("http://app:30000", false),
            ("https://app:3000", false),
            ("https://acme.shops.test", true),
            ("https://acme.shops.test:8443", false),
        ] {
            assert_eq!(covers(&trusted, destination), is_covered, "{destination}");
        }
    }
}
