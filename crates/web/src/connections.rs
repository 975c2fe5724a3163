//! Keeps a listener's connections within a limit.
//!
//! At the limit, those that have kept the server waiting longest are closed, whether idle or slow to send or to
//! read. Refusing new ones would let anyone lock out the senders and the health checks by holding connections open.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use parking_lot::Mutex;
use rehook_engine::ConnectionCounts;
use tokio::task::AbortHandle;

/// A client has this long to send before it can count as slow.
const GRACE: Duration = Duration::from_millis(500);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(20);
/// One connection in this many is closed at a time, so that the list is not sorted for every new connection.
const SHED_ONE_IN: usize = 32;

/// Tracks whether the server is waiting for the client on one connection.
#[derive(Clone)]
pub(crate) struct Peer(Arc<Mutex<Exchange>>);

struct Exchange {
    /// When the connection opened, or its latest request began or was answered.
    since: Instant,
    has_request: bool,
    awaits_body: bool,
}

impl Exchange {
    fn beginning_now(has_request: bool) -> Self {
        Self {
            since: Instant::now(),
            has_request,
            awaits_body: false,
        }
    }
}

impl Peer {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Exchange::beginning_now(false))))
    }

    pub fn begin_request(&self, body: Incoming) -> WatchedBody {
        *self.0.lock() = Exchange::beginning_now(true);
        WatchedBody(body, self.clone())
    }

    pub fn end_request(&self) {
        *self.0.lock() = Exchange::beginning_now(false);
    }

    /// Returns since when the server has been waiting for the client, or `None` if it is busy with a request.
    fn awaited_since(&self) -> Option<Instant> {
        let exchange = self.0.lock();
        (!exchange.has_request || exchange.awaits_body).then_some(exchange.since)
    }
}

/// A request body that tells its [`Peer`] when the server is waiting for more of it.
pub(crate) struct WatchedBody(Incoming, Peer);

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let polled = Pin::new(&mut self.0).poll_frame(context);
        self.1.0.lock().awaits_body = polled.is_pending();
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

type Open = Arc<Mutex<HashMap<u64, (Peer, Option<AbortHandle>)>>>;

pub(crate) struct Connections {
    open: Open,
    limit: usize,
    next_number: u64,
    counts: ConnectionCounts,
}

/// Removes a connection from the open set when dropped, however its task ends.
struct OpenGuard(Open, u64, ConnectionCounts);

impl Drop for OpenGuard {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
        self.2.open.dec();
    }
}

impl Connections {
    pub fn new(limit: usize, counts: ConnectionCounts) -> Self {
        Self {
            open: Open::default(),
            limit,
            next_number: 0,
            counts,
        }
    }

    /// Waits until one more connection fits. Meanwhile new connections wait in the listener's backlog.
    pub async fn make_room(&self) {
        while self.open.lock().len() >= self.limit {
            if self.shed() == 0 {
                tokio::time::sleep(LOOK_AGAIN_AFTER).await;
            }
        }
    }

    fn shed(&self) -> usize {
        let mut open = self.open.lock();
        let now = Instant::now();
        let mut slow: Vec<_> = (open.iter())
            .filter_map(|(number, (peer, _))| Some((peer.awaited_since()?, *number)))
            .filter(|(since, _)| now.duration_since(*since) > GRACE)
            .collect();
        slow.sort_unstable();
        slow.truncate(self.limit.div_ceil(SHED_ONE_IN));
        let tasks: Vec<_> = (slow.iter())
            .filter_map(|(_, number)| open.remove(number)?.1)
            .collect();
        drop(open);
        self.counts.shed.inc_by(tasks.len() as u64);
        tasks.iter().for_each(AbortHandle::abort);
        tasks.len()
    }

    pub fn spawn(&mut self, peer: Peer, serving: impl Future + Send + 'static) {
        self.next_number += 1;
        let number = self.next_number;
        self.open.lock().insert(number, (peer, None));
        self.counts.open.inc();
        let guard = OpenGuard(self.open.clone(), number, self.counts.clone());
        let task = tokio::spawn(async move {
            let _guard = guard;
            serving.await;
        });
        if let Some((_, handle)) = self.open.lock().get_mut(&number) {
            *handle = Some(task.abort_handle());
        }
    }
}
