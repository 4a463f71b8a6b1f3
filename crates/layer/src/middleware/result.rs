//! What the layer puts in a response's extensions.

use tokio::sync::watch;

use crate::TurnResult;
use crate::engine::Flying;

/// The result of a turn, which in `observe` and in streams comes later than the response.
#[derive(Clone, Debug)]
pub struct PendingResult(watch::Receiver<Option<TurnResult>>);

/// The other end of a [`PendingResult`]. Until it is dropped, a request for the turn waits.
pub(super) struct Promise {
    sender: watch::Sender<Option<TurnResult>>,
    _announcement: Option<Flying>,
}

impl Promise {
    pub(super) fn keep(&self, result: Option<TurnResult>) {
        self.sender.send_replace(result);
    }
}

impl PendingResult {
    pub(super) fn new(announcement: Option<Flying>) -> (Promise, Self) {
        let (sender, receiver) = watch::channel(None);
        (
            Promise {
                sender,
                _announcement: announcement,
            },
            Self(receiver),
        )
    }

    /// Waits for the result. Read the response's body first: there is no answer until then.
    ///
    /// `None` if the reply had no text, or no result could be recorded.
    pub async fn get(mut self) -> Option<TurnResult> {
        self.0.wait_for(Option::is_some).await.ok()?.clone()
    }
}

/// What was done to an answer. Absent if it was left alone, and from streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A notice stands in for some of it.
    Blocked,
    /// It is the model's second try.
    Repaired,
}

impl Action {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Repaired => "repaired",
        }
    }

    pub(super) fn count(self) {
        metrics::counter!("paidup_proxy_actions_total", "action" => self.name()).increment(1);
    }
}
