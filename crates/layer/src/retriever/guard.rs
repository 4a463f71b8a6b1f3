use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::{Query, RetrieveError, Retriever};
use crate::Passage;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// How long to wait for a retriever, and when to stop asking it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The deadline of one retrieval, with its embedding and retries. Default: 5 seconds.
    /// A turn that waits for its audits can be this much slower.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// Further tries after a transient failure, 100 ms apart and doubling. Default: 2.
    pub retries: u32,
    /// How many retrievals in a row must fail to open the circuit breaker. Default: 5.
    pub breaker_failures: u32,
    /// How long an open breaker fails retrievals at once, before one probe. Default: 30 seconds.
    #[serde(with = "humantime_serde")]
    pub breaker_cooldown: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(5),
            retries: 2,
            breaker_failures: 5,
            breaker_cooldown: Duration::from_secs(30),
        }
    }
}

/// Gives a retriever a deadline, bounded retries and a circuit breaker.
#[derive(Debug)]
pub struct Guarded<R> {
    name: &'static str,
    inner: R,
    limits: Limits,
    breaker: Mutex<Breaker>,
}

#[derive(Debug, Default)]
struct Breaker {
    failures: u32,
    opened_at: Option<Instant>,
}

impl<R: Retriever> Guarded<R> {
    /// Guards `inner`. `name` labels its metrics and errors.
    pub fn new(name: &'static str, inner: R, limits: Limits) -> Self {
        Self {
            name,
            inner,
            limits,
            breaker: Mutex::default(),
        }
    }

    fn breaker(&self) -> MutexGuard<'_, Breaker> {
        self.breaker.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admit(&self) -> bool {
        match &mut self.breaker().opened_at {
            Some(at) if at.elapsed() < self.limits.breaker_cooldown => false,
            // The probe starts a new cooldown, so a probe that is dropped leaves nothing stuck.
            Some(at) => {
                *at = Instant::now();
                true
            }
            None => true,
        }
    }

    /// A refusal shows that the service is up, so one caller's odd query cannot shut out others.
    fn record(&self, is_outage: bool) {
        let mut breaker = self.breaker();
        if is_outage {
            breaker.failures = breaker.failures.saturating_add(1);
            if breaker.failures >= self.limits.breaker_failures {
                breaker.opened_at = Some(Instant::now());
            }
        } else {
            *breaker = Breaker::default();
        }
        metrics::gauge!("paidup_retriever_breaker_open", "retriever" => self.name)
            .set(u8::from(breaker.opened_at.is_some()));
    }

    fn count(&self, result: &'static str) {
        let labels = [("retriever", self.name), ("result", result)];
        metrics::counter!("paidup_retriever_requests_total", &labels).increment(1);
    }

    async fn with_retries(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let mut backoff = FIRST_BACKOFF;
        for _ in 0..self.limits.retries {
            match self.inner.retrieve(query).await {
                Err(RetrieveError::Transient(cause)) => tracing::debug!(%cause, "trying again"),
                settled => return settled,
            }
            sleep(backoff).await;
            backoff = backoff.saturating_mul(2);
        }
        self.inner.retrieve(query).await
    }
}

#[async_trait]
impl<R: Retriever> Retriever for Guarded<R> {
    #[tracing::instrument(name = "retriever", skip_all, fields(gen_ai.data_source.id = self.name))]
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let (name, deadline) = (self.name, self.limits.timeout);
        if !self.admit() {
            self.count("breaker_open");
            return Err(RetrieveError::Transient(format!(
                "the {name} retriever keeps failing, so its circuit breaker is open"
            )));
        }
        let started = Instant::now();
        let (label, result) = match timeout(deadline, self.with_retries(query)).await {
            Ok(Ok(passages)) => ("ok", Ok(passages)),
            Ok(Err(error)) => ("error", Err(error)),
            Err(_) => {
                let cause = format!("the {name} retriever did not answer within {deadline:?}");
                ("timeout", Err(RetrieveError::Transient(cause)))
            }
        };
        self.count(label);
        metrics::histogram!("paidup_retriever_seconds", "retriever" => name)
            .record(started.elapsed());
        self.record(matches!(result, Err(RetrieveError::Transient(_))));
        result
    }

    fn depends_on_scope(&self) -> bool {
        self.inner.depends_on_scope()
    }

    fn revision(&self) -> u64 {
        self.inner.revision()
    }
}
