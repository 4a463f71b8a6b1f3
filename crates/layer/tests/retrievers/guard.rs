use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use paidup_layer::retriever::{Guarded, Limits};
use paidup_layer::{Passage, Query, RetrieveError, Retriever, async_trait};
use tokio::time::sleep;

use crate::support::{assert_fails, query};

/// Does what the query says, and counts its calls.
struct Obedient(Arc<AtomicUsize>);

#[async_trait]
impl Retriever for Obedient {
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let earlier_calls = self.0.fetch_add(1, Ordering::Relaxed);
        match query.query.as_str() {
            "hang" => std::future::pending().await,
            "refuse" => Err(RetrieveError::Permanent("refused".into())),
            "fail" => Err(RetrieveError::Transient("down".into())),
            "fail twice" if earlier_calls < 2 => Err(RetrieveError::Transient("down".into())),
            _ => Ok(vec!["found".into()]),
        }
    }
}

struct Rig {
    guarded: Guarded<Obedient>,
    calls: Arc<AtomicUsize>,
}

impl Rig {
    fn new(limits: Limits) -> Self {
        let calls = Arc::<AtomicUsize>::default();
        let guarded = Guarded::new("test", Obedient(calls.clone()), limits);
        Self { guarded, calls }
    }

    async fn ask(&self, order: &str) -> Result<Vec<Passage>, RetrieveError> {
        self.guarded.retrieve(&query(order, 1, &[])).await
    }

    fn take_calls(&self) -> usize {
        self.calls.swap(0, Ordering::Relaxed)
    }
}

#[tokio::test]
async fn only_transient_failures_are_retried_and_only_so_often() {
    let rig = Rig::new(Limits::default());
    assert_eq!(rig.ask("fail twice").await.unwrap().len(), 1);
    assert_eq!(rig.take_calls(), 3);
    assert_fails(rig.ask("fail").await, "down");
    assert_eq!(rig.take_calls(), 3);
    assert_fails(rig.ask("refuse").await, "refused");
    assert_eq!(rig.take_calls(), 1);
}

#[tokio::test]
async fn deadlines_open_the_breaker_and_one_probe_closes_it() {
    let breaker_cooldown = Duration::from_secs(1);
    let rig = Rig::new(Limits {
        timeout: Duration::from_millis(10),
        breaker_cooldown,
        ..Limits::default()
    });
    for _ in 0..5 {
        assert_fails(rig.ask("hang").await, "within 10ms");
    }
    assert_fails(rig.ask("answer").await, "circuit breaker");
    assert_eq!(rig.take_calls(), 5);

    sleep(breaker_cooldown).await;
    let (probe, other) = tokio::join!(rig.ask("hang"), rig.ask("answer"));
    assert_fails(probe, "within 10ms");
    assert_fails(other, "circuit breaker");
    assert_fails(rig.ask("answer").await, "circuit breaker");

    sleep(breaker_cooldown).await;
    for _ in 0..2 {
        assert!(rig.ask("answer").await.is_ok());
    }
}

#[tokio::test]
async fn refused_queries_do_not_shut_out_others() {
    let rig = Rig::new(Limits::default());
    for _ in 0..20 {
        assert_fails(rig.ask("refuse").await, "refused");
    }
    assert!(rig.ask("answer").await.is_ok());
}
