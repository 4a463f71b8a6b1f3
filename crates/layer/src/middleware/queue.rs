//! Work that waits its turn in the background.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tracing::Instrument;

use crate::Engine;

/// A bounded queue whose jobs start in arrival order. Its workers exist only while it has jobs, so
/// draining the engine drains the queue.
pub(super) struct Queue {
    max_jobs: usize,
    max_bytes: usize,
    max_workers: usize,
    length: metrics::Gauge,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<(usize, BoxFuture<'static, ()>)>,
    bytes: usize,
    workers: usize,
}

impl Queue {
    pub(super) fn new(
        name: &'static str,
        max_jobs: usize,
        max_bytes: usize,
        max_workers: usize,
    ) -> Arc<Self> {
        let length = metrics::gauge!("paidup_proxy_queued_turns", "queue" => name);
        Arc::new(Self {
            max_jobs,
            max_bytes,
            max_workers,
            length,
            state: Mutex::default(),
        })
    }

    /// Queues the job that `start` makes of `input`, or hands `input` back if there is no room.
    pub(super) fn offer<T>(
        self: &Arc<Self>,
        engine: &Engine,
        bytes: usize,
        input: T,
        start: impl FnOnce(T) -> BoxFuture<'static, ()>,
    ) -> Result<(), T> {
        // Each job stays in its own request's trace, whichever worker runs it.
        let start = |input| start(input).in_current_span().boxed();
        let mut state = self.lock();
        if state.workers < self.max_workers {
            state.workers += 1;
            drop(state);
            engine.spawn(Arc::clone(self).work(start(input)));
        } else if state.jobs.len() < self.max_jobs && state.bytes + bytes <= self.max_bytes {
            state.jobs.push_back((bytes, start(input)));
            state.bytes += bytes;
            self.length.increment(1);
        } else {
            return Err(input);
        }
        Ok(())
    }

    async fn work(self: Arc<Self>, first: BoxFuture<'static, ()>) {
        let mut next = Some(first);
        while let Some(job) = next {
            // The panic hook has reported it; the worker must live on for the jobs behind.
            let _ = AssertUnwindSafe(job).catch_unwind().await;
            next = self.take();
        }
    }

    fn take(&self) -> Option<BoxFuture<'static, ()>> {
        let mut state = self.lock();
        let Some((bytes, job)) = state.jobs.pop_front() else {
            state.workers -= 1;
            return None;
        };
        state.bytes -= bytes;
        self.length.decrement(1);
        Some(job)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
