//! A thread that commits all the jobs that are waiting at once, so that they share one sync.

use std::thread::JoinHandle;

use tokio::sync::{mpsc, oneshot};

use super::{Job, StoreError};
use crate::LedgerError;

const MAX_BATCH: usize = 256;

pub(super) type Outcome = Result<(), LedgerError>;

/// A job, with the tenant whose rows it touches.
pub(super) type Write = (String, Job);

pub(super) struct Writer(mpsc::Sender<(Write, oneshot::Sender<Outcome>)>);

impl Writer {
    /// `commit` gives each job's outcome, or fails them all. The thread ends when this is dropped.
    pub(super) fn start(
        mut commit: impl FnMut(Vec<Write>) -> Result<Vec<Outcome>, StoreError> + Send + 'static,
    ) -> Result<(Self, JoinHandle<()>), StoreError> {
        let (sender, mut inbox) = mpsc::channel::<(_, oneshot::Sender<_>)>(MAX_BATCH * 4);
        let work = move || {
            let mut batch = Vec::new();
            while inbox.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
                let (writes, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
                let outcomes =
                    commit(writes).unwrap_or_else(|error| vec![Err(error.into()); replies.len()]);
                // A caller that has gone needs no answer: its write stands.
                for (reply, outcome) in replies.into_iter().zip(outcomes) {
                    let _ = reply.send(outcome);
                }
            }
        };
        let thread = std::thread::Builder::new().name("paidup-writer".into());
        let thread = thread.spawn(work).map_err(StoreError::unavailable)?;
        Ok((Self(sender), thread))
    }

    pub(super) async fn write(&self, tenant: &str, job: Job) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        let sent = self.0.send(((tenant.to_owned(), job), reply)).await;
        sent.map_err(StoreError::unavailable)?;
        outcome.await.map_err(StoreError::unavailable)?
    }
}

pub(super) fn read_only() -> StoreError {
    StoreError::unavailable("it is open read-only")
}
