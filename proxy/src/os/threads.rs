//! Takes work off the one thread that relays all clients' messages.

use std::future::pending;
use std::panic::resume_unwind;

/// Up to this much text is read on the relay's thread. The most awkward text takes about 10 ms, and
/// ordinary text less than waking another thread would.
pub const SHORT_BYTES: usize = 32 << 10;

/// Starts work that waits for a lock or a disk, or takes long. It runs to its end even if the result
/// is dropped, and a panic in it continues in the caller.
pub fn off_thread<T: Send + 'static, W: FnOnce() -> T + Send + 'static>(
    work: W,
) -> impl Future<Output = T> + use<T, W> {
    let task = tokio::task::spawn_blocking(work);
    async move {
        match task.await.map_err(|error| error.try_into_panic()) {
            Ok(result) => result,
            Err(Ok(panic)) => resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => pending().await,
        }
    }
}

/// Runs work whose time grows with a text of `bytes`.
pub async fn off_thread_if_long<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes > SHORT_BYTES { off_thread(work).await } else { work() }
}
