//! Reads a request's body, within limits of size, time and memory.

use std::pin::pin;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::Body;
use rehook_engine::LARGEST_BODY;
use rehook_model::Problem;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// How long a sender has for the whole body.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the rest of a refused body is read for, so that its sender gets to see the answer.
const PATIENCE_WITH_REFUSED: Duration = Duration::from_secs(2);
/// A body's first bytes cost less than its connection does, and are not counted.
const UNCOUNTED: usize = 64 << 10;

/// The bytes of large bodies that may be in memory at once: 256 MiB.
static ROOM: Semaphore = Semaphore::const_new(256 << 20);

/// Holds a body's share of the memory until it is dropped.
pub(crate) type Share = Option<SemaphorePermit<'static>>;

fn too_large() -> Problem {
    Problem::new(
        413,
        "too_large",
        format!("the body is over the limit of {} MiB", LARGEST_BODY >> 20),
    )
}

pub(crate) async fn read<B: Body<Data = Bytes> + Unpin + Send + 'static>(
    mut body: B,
) -> Result<(Bytes, Share), Problem> {
    let result = collect(&mut body).await;
    if result.is_err() {
        discard(body);
    }
    result
}

/// Closing a connection with bytes unread resets it, and the answer would be lost.
pub(crate) fn discard<B: Body<Data = Bytes> + Unpin + Send + 'static>(mut body: B) {
    let drain = async move { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
    tokio::spawn(tokio::time::timeout(PATIENCE_WITH_REFUSED, drain));
}

async fn collect<B: Body<Data = Bytes> + Unpin>(body: &mut B) -> Result<(Bytes, Share), Problem> {
    let expected = usize::try_from(body.size_hint().lower())
        .ok()
        .filter(|size| *size <= LARGEST_BODY)
        .ok_or_else(too_large)?;
    let (mut bytes, mut share) = (BytesMut::new(), Share::None);
    let collecting = pin!(async {
        while let Some(frame) = body.frame().await {
            let cut_off = |_| {
                Problem::new(
                    400,
                    "incomplete_body",
                    "the body ended early, and nothing was stored; send it again",
                )
            };
            let Ok(data) = frame.map_err(cut_off)?.into_data() else {
                continue;
            };
            if bytes.is_empty() && data.len() == expected && expected <= UNCOUNTED {
                return Ok(data);
            }
            let size = bytes.len() + data.len();
            if size > LARGEST_BODY {
                return Err(too_large());
            }
            if size > UNCOUNTED {
                let more = ROOM
                    .try_acquire_many(data.len() as u32)
                    .map_err(|_| Problem::overloaded())?;
                match &mut share {
                    Some(share) => share.merge(more),
                    None => share = Some(more),
                }
            }
            bytes.extend_from_slice(&data);
        }
        Ok(bytes.split().freeze())
    });
    let too_slow = |_| {
        Problem::new(
            408,
            "incomplete_body",
            format!("the body did not arrive within {} s", PATIENCE.as_secs()),
        )
    };
    let whole = timeout_at(Instant::now() + PATIENCE, collecting)
        .await
        .map_err(too_slow)??;
    Ok((whole, share))
}
