//! What the fuzz targets share.

#[path = "../../tests/suite/drift/fake.rs"]
mod fake;

pub use fake::FakeAzure;
use tokio::runtime::{Builder, Runtime};

/// Runs `future` on a runtime that has timers and no sockets.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    thread_local!(static RUNTIME: Runtime = Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.with(|runtime| runtime.block_on(future))
}
