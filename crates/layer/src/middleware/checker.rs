//! The engine under a layer's settings: deadlines, the failure policy, and which claims to act on.

use std::ops::Range;
use std::sync::Arc;

use futures_util::FutureExt;
use paidup_gate::{Outcome, Status};
use paidup_ledger::{Reason, Tenant};

use super::evidence::Detector;
use super::fault::Fault;
use super::memory::Memory;
use super::queue::Queue;
use super::result::Promise;
use super::settings::{InvalidSettings, VerifySettings};
use crate::wire::{Answer, Edit};
use crate::{CheckError, ClaimResult, Engine, Turn, TurnResult};

/// Recording a turn as unchecked mostly waits for the store, which batches its commits.
const OVERFLOW_WORKERS: usize = 8;
const OVERFLOW_TURNS: usize = 4096;

/// Reading more than this would hold up the other requests on an async thread.
const LARGE_BYTES: usize = 256 << 10;

pub(super) struct Checker {
    pub(super) engine: Engine,
    pub(super) settings: VerifySettings,
    pub(super) detector: Detector,
    pub(super) memory: Memory,
    waiting: Arc<Queue>,
    overflow: Arc<Queue>,
}

/// A checked answer.
pub(super) struct Verdict {
    /// `None` if the check failed or ran late.
    pub(super) result: Option<TurnResult>,
    pub(super) edits: Vec<Edit>,
}

impl Checker {
    pub(super) fn new(engine: Engine, settings: VerifySettings) -> Result<Self, InvalidSettings> {
        settings.validate()?;
        Ok(Self {
            detector: Detector::new(&settings, engine.settings().trust_user)
                .map_err(|mistake| InvalidSettings(vec![mistake]))?,
            engine,
            memory: Memory::default(),
            waiting: Queue::new(
                "check",
                settings.queue_turns,
                settings.queue_bytes,
                settings.concurrency,
            ),
            overflow: Queue::new(
                "overflow",
                OVERFLOW_TURNS,
                settings.queue_bytes / 2,
                OVERFLOW_WORKERS,
            ),
            settings,
        })
    }

    /// Checks a whole answer while the client waits. `closed` withholds what could not be checked.
    pub(super) async fn judge(&self, tenant: &Tenant, mut turn: Turn, closed: bool) -> Verdict {
        let raw = std::mem::take(&mut turn.answer);
        let answer = Answer::new(&raw);
        turn.answer = answer.prose().to_owned();
        let result = self.in_time(self.engine.check(tenant, turn)).await;
        let withheld = self.withheld(answer.prose(), 0, result.as_ref(), closed);
        Verdict {
            edits: answer.withhold(&withheld, &self.settings.notice),
            result,
        }
    }

    pub(super) async fn in_time(
        &self,
        check: impl Future<Output = Result<TurnResult, CheckError>>,
    ) -> Option<TurnResult> {
        let Ok(checked) = tokio::time::timeout(self.settings.deadline, check).await else {
            Fault::Deadline.count();
            return None;
        };
        reported(checked)
    }

    /// The bytes of `prose`, after `from`, that the client must not see.
    pub(super) fn withheld(
        &self,
        prose: &str,
        from: usize,
        result: Option<&TurnResult>,
        closed: bool,
    ) -> Vec<Range<usize>> {
        match result {
            _ if !self.settings.mode.withholds() => Vec::new(),
            Some(result) => located(prose, result)
                .filter(|(claim, bytes)| bytes.end > from && self.acts_on(claim, closed))
                .map(|(_, bytes)| bytes.start.max(from)..bytes.end)
                .collect(),
            None => {
                let rest = prose[from..].trim_start();
                let start = prose.len() - rest.len();
                (closed && !rest.is_empty())
                    .then(|| start..start + rest.trim_end().len())
                    .into_iter()
                    .collect()
            }
        }
    }

    pub(super) fn acts_on(&self, claim: &ClaimResult, closed: bool) -> bool {
        let audit_failed = claim
            .audit
            .as_ref()
            .is_some_and(|audit| audit.outcome == Outcome::Failed);
        let failed =
            claim.status == Status::Unchecked || (claim.status == Status::Unpaid && audit_failed);
        self.settings.act_on.contains(&claim.status) || (closed && failed)
    }

    /// Checks turns in the background, and never waits. `read` runs there too, and `bytes` is what
    /// it holds until then. The promise gets the first turn's result.
    pub(super) fn observe(
        &self,
        tenant: Tenant,
        bytes: usize,
        promise: Promise,
        read: impl FnOnce() -> Vec<Turn> + Send + 'static,
    ) {
        let job = |shed| {
            let engine = self.engine.clone();
            move |(tenant, promise, read)| {
                record(engine, tenant, promise, read, bytes, shed).boxed()
            }
        };
        let Err(input) =
            self.waiting
                .offer(&self.engine, bytes, (tenant, promise, read), job(false))
        else {
            return;
        };
        let recorded = self
            .overflow
            .offer(&self.engine, bytes, input, job(true))
            .is_ok();
        let cause = if recorded { "overloaded" } else { "dropped" };
        metrics::counter!("paidup_proxy_failures_total", "cause" => cause).increment(1);
    }
}

async fn record(
    engine: Engine,
    tenant: Tenant,
    promise: Promise,
    read: impl FnOnce() -> Vec<Turn> + Send + 'static,
    bytes: usize,
    shed: bool,
) {
    let mut promise = Some(promise);
    let turns = if bytes < LARGE_BYTES {
        read()
    } else {
        tokio::task::spawn_blocking(read).await.unwrap_or_default()
    };
    for mut turn in turns {
        turn.answer = Answer::new(&turn.answer).prose().to_owned();
        let result = reported(if shed {
            engine
                .record_unchecked(&tenant, turn, Reason::Overloaded)
                .await
        } else {
            engine.check(&tenant, turn).await
        });
        if let Some(promise) = promise.take() {
            promise.keep(result);
        }
    }
}

pub(super) fn reported<T>(checked: Result<T, CheckError>) -> Option<T> {
    checked
        .inspect_err(|error| {
            let _cause = tracing::warn_span!("check", %error).entered();
            Fault::CheckFailed.count();
        })
        .ok()
}

/// Each claim with its place in bytes. Results count code points.
pub(super) fn located<'a>(
    prose: &'a str,
    result: &'a TurnResult,
) -> impl Iterator<Item = (&'a ClaimResult, Range<usize>)> {
    let (mut code_points, mut bytes) = (0, 0);
    let mut seek = move |to: usize| {
        bytes += prose[bytes..]
            .chars()
            .take(to.saturating_sub(code_points))
            .map(char::len_utf8)
            .sum::<usize>();
        code_points = code_points.max(to);
        bytes
    };
    result
        .claims
        .iter()
        .map(move |claim| (claim, seek(claim.start)..seek(claim.end)))
}
