//! Takes work off the one thread that relays all clients' messages.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;

/// Up to this much text is read on the relay's thread. The most awkward text takes about 10 ms, and
/// ordinary text less than waking another thread would.
pub const SHORT_BYTES: usize = 32 << 10;
/// This outlasts one write's wait for a lock.
const WRITES_WAIT: Duration = Duration::from_secs(5);

/// Each unfinished write holds a receiver.
static WRITES: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Starts work that waits for a lock or a disk, or takes long. It runs to its end even if the result
/// is dropped, and a panic in it continues in the caller.
pub fn off_thread<T: Send + 'static, W: FnOnce() -> T + Send + 'static>(
    work: W,
) -> impl Future<Output = T> + use<T, W> {
    result_of(tokio::task::spawn_blocking(work))
}

/// Starts a write that runs to its end even if the result is dropped or the proxy is stopped.
pub fn start_write<W: Future<Output: Send> + Send + 'static>(
    write: W,
) -> impl Future<Output = W::Output> + use<W> {
    let unfinished = WRITES.subscribe();
    result_of(tokio::spawn(async move {
        let _unfinished = unfinished;
        write.await
    }))
}

/// Waits for the writes that have been started, and returns whether there were any.
pub async fn finish_writes() -> bool {
    let had_any = !WRITES.is_closed();
    if tokio::time::timeout(WRITES_WAIT, WRITES.closed()).await.is_err() {
        tracing::error!("stopping before all changes to the state folder have been saved");
    }
    had_any
}

async fn result_of<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => pending().await,
    }
}

/// Runs work whose time grows with a text of `bytes`.
pub async fn off_thread_if_long<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes > SHORT_BYTES { off_thread(work).await } else { work() }
}
