//! Keeps work on large values off the threads that serve requests.

use crate::base::error::Result;

/// Hashing and compressing more than this would hold up other requests on the same thread.
pub(crate) const LARGEST_INLINE: usize = 256 << 10;

/// Runs work whose cost grows with `bytes`.
pub(crate) async fn sized<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= LARGEST_INLINE {
        return work();
    }
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or(Err(rehook_store::Error::Closed.into()))
}
