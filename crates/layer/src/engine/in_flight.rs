//! The turns that this process is working on.

use std::sync::Arc;

use dashmap::{DashMap, Entry};
use paidup_ledger::{Digest, Unsettled};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub(super) struct InFlight(Arc<DashMap<Digest, watch::Receiver<()>>>);

/// Marks a turn as in flight until it is dropped.
pub(crate) struct Flying {
    in_flight: InFlight,
    turn: Digest,
    _landing: watch::Sender<()>,
}

impl InFlight {
    /// Waits out any other work under the same turn id, so that a retry gets the finished result.
    pub(super) async fn enter(&self, turn: Digest) -> Flying {
        loop {
            if let Some(flying) = self.try_enter(turn) {
                return flying;
            }
            self.wait_for(turn).await;
        }
    }

    pub(super) fn try_enter(&self, turn: Digest) -> Option<Flying> {
        let Entry::Vacant(entry) = self.0.entry(turn) else {
            return None;
        };
        let (_landing, receiver) = watch::channel(());
        entry.insert(receiver);
        Some(Flying {
            in_flight: self.clone(),
            turn,
            _landing,
        })
    }

    /// Waits until the work now under way on a turn, if there is any, has ended.
    pub(super) async fn wait_for(&self, turn: Digest) {
        let work = self.0.get(&turn).map(|work| work.clone());
        if let Some(mut work) = work {
            // Nothing is ever sent: this ends when the sender is dropped.
            let _ = work.changed().await;
        }
    }

    pub(super) fn unsettled(&self) -> Unsettled {
        let turns = Arc::clone(&self.0);
        Arc::new(move |turn| turns.contains_key(&turn))
    }
}

impl Drop for Flying {
    fn drop(&mut self) {
        self.in_flight.0.remove(&self.turn);
    }
}
