//! Threads that run the model, so that the async ones never do.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};

use tokio::sync::oneshot;

type Job = Box<dyn FnOnce() + Send>;

/// The threads end when this is dropped. Each caller waits for its job, which bounds the queue.
pub(super) struct Workers {
    queue: mpsc::Sender<Job>,
}

impl Workers {
    pub(super) fn start(count: usize) -> Result<Self, rayon::ThreadPoolBuildError> {
        let (queue, jobs) = mpsc::channel::<Job>();
        let jobs = Arc::new(Mutex::new(jobs));
        for index in 0..count {
            // The kernels spread over whichever rayon pool they run in. A pool of one keeps each
            // pair on one core, which costs the least in all.
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(1)
                .thread_name(move |_| format!("verifier-{index}"));
            let jobs = Arc::clone(&jobs);
            pool.build()?.spawn(move || {
                while let Some(job) = jobs.lock().ok().and_then(|jobs| jobs.recv().ok()) {
                    // A panic fails its own job, whose caller sees the channel close.
                    let _ = catch_unwind(AssertUnwindSafe(job));
                }
            });
        }
        Ok(Self { queue })
    }

    /// Runs the work in its turn, unless the caller has stopped waiting. `None` means it panicked.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, result) = oneshot::channel();
        let job = move || {
            if !reply.is_closed() {
                let _ = reply.send(work());
            }
        };
        self.queue.send(Box::new(job)).ok()?;
        result.await.ok()
    }
}
