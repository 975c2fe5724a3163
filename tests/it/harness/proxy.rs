//! A TCP proxy on loopback between a node and PostgreSQL, which fails as a network does.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use url::Url;

use super::RUNTIME;

/// The simple query `COMMIT`, as it goes over the wire.
const COMMIT: &[u8] = b"Q\0\0\0\x0bCOMMIT\0";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Whole,
    Cut,
    BlackHole,
}

#[derive(Default)]
struct Commits {
    to_lose: usize,
    lost: usize,
    marker: Vec<u8>,
}

pub struct Proxy {
    /// The database's URL, through the proxy.
    pub url: String,
    /// With how many times it has been cut, and how many times made a black hole.
    state: watch::Sender<(State, u32, u32)>,
    commits: Arc<Mutex<Commits>>,
    accepting: JoinHandle<()>,
}

impl Proxy {
    pub fn start(database_url: &str) -> Self {
        let mut url = Url::parse(database_url).unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        url.set_ip_host(address.ip()).unwrap();
        url.set_port(Some(address.port())).unwrap();
        url.set_query(Some("sslmode=disable"));
        let (state, commits) = (watch::Sender::new((State::Whole, 0, 0)), Arc::default());
        let (watched, shared) = (state.subscribe(), Arc::clone(&commits));
        let accepting = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let commits = Arc::clone(&shared);
                tokio::spawn(carry(client, server.clone(), watched.clone(), commits));
            }
        });
        Self {
            url: url.into(),
            state,
            commits,
            accepting,
        }
    }

    /// Closes every connection, and each new one until [`mend`](Self::mend).
    pub fn cut(&self) {
        self.state
            .send_modify(|it| *it = (State::Cut, it.1 + 1, it.2));
    }

    /// Takes bytes from both ends and passes none on, not even a close. Those connections never carry any again.
    pub fn black_hole(&self) {
        self.state
            .send_modify(|it| *it = (State::BlackHole, it.1, it.2 + 1));
    }

    /// Lets new connections through.
    pub fn mend(&self) {
        self.state.send_modify(|it| it.0 = State::Whole);
    }

    /// The next `count` transactions that send `marker` commit, and their connections close in place of the reply.
    pub fn lose_commit_replies(&self, count: usize, marker: &str) {
        let mut commits = self.commits.lock().unwrap();
        (commits.to_lose, commits.marker) = (count, marker.into());
    }

    pub fn lost_commit_replies(&self) -> usize {
        self.commits.lock().unwrap().lost
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

fn has(bytes: &[u8], part: &[u8]) -> bool {
    part.is_empty() || bytes.windows(part.len()).any(|it| it == part)
}

async fn carry(
    mut client: TcpStream,
    server: String,
    mut state: watch::Receiver<(State, u32, u32)>,
    commits: Arc<Mutex<Commits>>,
) -> Option<()> {
    let (at_first, cuts, holes) = *state.borrow();
    if at_first == State::Cut {
        return None;
    }
    let mut server = TcpStream::connect(server).await.ok()?;
    client.set_nodelay(true).ok()?;
    server.set_nodelay(true).ok()?;
    if at_first == State::Whole {
        tokio::select! {
            biased;
            _ = state.wait_for(|it| (it.1, it.2) != (cuts, holes)) => {}
            _ = forward(&mut client, &mut server, &commits) => return None,
        }
    }
    let swallow = async |stream: &mut TcpStream| {
        tokio::io::copy(stream, &mut tokio::io::sink()).await.ok();
    };
    tokio::select! {
        _ = state.wait_for(|it| it.1 != cuts) => None,
        _ = async { tokio::join!(swallow(&mut client), swallow(&mut server)) } => None,
    }
}

async fn forward(
    client: &mut TcpStream,
    server: &mut TcpStream,
    commits: &Mutex<Commits>,
) -> Option<()> {
    let (mut asked, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut is_write, mut is_marked) = (false, false);
    loop {
        tokio::select! {
            read = server.read(&mut answered) => {
                let length = read.ok().filter(|length| *length > 0)?;
                client.write_all(&answered[..length]).await.ok()?;
            }
            read = client.read(&mut asked) => {
                let bytes = &asked[..read.ok().filter(|length| *length > 0)?];
                if bytes.starts_with(b"Q") && has(bytes, b"BEGIN") {
                    (is_write, is_marked) = (!has(bytes, b"READ ONLY"), false);
                }
                let is_lost = {
                    let mut commits = commits.lock().unwrap();
                    is_marked |= commits.to_lose > 0 && has(bytes, &commits.marker);
                    let is_lost = commits.to_lose > 0 && is_write && is_marked && has(bytes, COMMIT);
                    commits.to_lose -= usize::from(is_lost);
                    commits.lost += usize::from(is_lost);
                    is_lost
                };
                server.write_all(bytes).await.ok()?;
                if !is_lost {
                    continue;
                }
                // Replies to earlier messages may come first.
                loop {
                    let length = server.read(&mut answered).await.ok()?;
                    if length == 0 || has(&answered[..length], b"COMMIT\0") {
                        return None;
                    }
                }
            }
        }
    }
}
