//! Threads that give way to the proxy's, for checks that no client waits for.

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Handle};

/// Low enough that a request gets a core at once. The lowest would starve the checks whenever
/// another process is busy.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

/// Starts a runtime that lasts as long as the process. Threads that are started on it, such as
/// the verifier's and the store's, inherit its priority.
pub(crate) fn start() -> Result<Handle> {
    let runtime = Builder::new_multi_thread()
        .thread_name("paidup-check")
        .on_thread_start(give_way)
        .enable_all()
        .build()
        .context("cannot start the threads for checks")?;
    Ok(Box::leak(Box::new(runtime)).handle().clone())
}

/// Only Linux keeps a niceness for each thread.
fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, NICENESS);
}
