//! Reads a request's body, within limits of size, time and memory.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::Body;
use rehook_engine::LARGEST_BODY;
use rehook_model::Problem;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// A sender has this long for the whole body.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// A sender may send nothing for this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LARGEST_FORM: usize = 16 << 10;
/// The rest of a refused body is read for this long, so that its sender gets to see the answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// This many bytes of each body do not count against [`BODY_MEMORY`], as they cost less than the connection does.
const UNCOUNTED: usize = 64 << 10;

/// The bytes of large bodies that may be in memory at once: 256 MiB.
static BODY_MEMORY: Semaphore = Semaphore::const_new(256 << 20);

/// Holds a body's share of the memory until it is dropped.
pub(crate) type Share = Option<SemaphorePermit<'static>>;

fn too_large(limit: usize) -> Problem {
    let limit = match limit >> 20 {
        0 => format!("{} KiB", limit >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    };
    let detail = format!("the body is over the limit of {limit}");
    Problem::new(413, "too_large", detail)
}

fn too_slow() -> Problem {
    let whole = BODY_TIMEOUT.as_secs();
    let pause = LONGEST_PAUSE.as_secs();
    let detail = format!("the body did not arrive within {whole} s, or paused for {pause} s");
    Problem::new(408, "incomplete_body", detail)
}

fn cut_off() -> Problem {
    let detail = "the body ended early, and nothing was stored; send it again";
    Problem::new(400, "incomplete_body", detail)
}

pub(crate) async fn read<B: Body<Data = Bytes> + Unpin + Send + 'static>(
    body: B,
) -> Result<(Bytes, Share), Problem> {
    read_at_most(body, LARGEST_BODY).await
}

/// Anyone may send a form, so it gets none of the memory that deliveries share.
pub(crate) async fn read_form(body: axum::body::Body) -> Result<Bytes, Problem> {
    Ok(read_at_most(body, LARGEST_FORM).await?.0)
}

async fn read_at_most<B: Body<Data = Bytes> + Unpin + Send + 'static>(
    mut body: B,
    limit: usize,
) -> Result<(Bytes, Share), Problem> {
    let result = collect(&mut body, limit).await;
    if result.is_err() {
        discard(body);
    }
    result
}

/// Drains a body in the background, because closing a connection with unread bytes resets it and loses the answer.
pub(crate) fn discard<B: Body<Data = Bytes> + Unpin + Send + 'static>(mut body: B) {
    let drain = async move { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
    tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, drain));
}

async fn collect<B: Body<Data = Bytes> + Unpin>(
    body: &mut B,
    limit: usize,
) -> Result<(Bytes, Share), Problem> {
    let expected = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if expected > limit {
        return Err(too_large(limit));
    }
    let mut bytes = BytesMut::new();
    let mut share = Share::None;
    let ends_at = Instant::now() + BODY_TIMEOUT;
    loop {
        let next = timeout_at(ends_at.min(Instant::now() + LONGEST_PAUSE), body.frame());
        let Some(frame) = next.await.map_err(|_| too_slow())? else {
            return Ok((bytes.freeze(), share));
        };
        let Ok(data) = frame.map_err(|_| cut_off())?.into_data() else {
            continue;
        };
        if bytes.is_empty() && data.len() == expected && expected <= UNCOUNTED {
            return Ok((data, None));
        }
        let size = bytes.len() + data.len();
        if size > limit {
            return Err(too_large(limit));
        }
        if size > UNCOUNTED {
            let more = BODY_MEMORY.try_acquire_many(data.len() as u32);
            let more = more.map_err(|_| Problem::overloaded())?;
            match &mut share {
                Some(share) => share.merge(more),
                None => share = Some(more),
            }
        }
        bytes.extend_from_slice(&data);
    }
}
