use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use paidup_layer::attribution::{TermKind, VerifierConfig, load_verifier, terms};
use paidup_layer::*;
use tokio::sync::{Notify, OnceCell, RwLock, RwLockWriteGuard};

pub(crate) const TWO_YEARS: &str = "The warranty lasts two years.";
pub(crate) const FIVE_YEARS: &str = "The warranty lasts five years.";
pub(crate) const SHIPPING: &str = "Shipping takes three days.";

/// Supports a claim whose words a premise has, and contradicts one that differs only in a number.
pub(crate) struct Literal;

#[async_trait]
impl Verifier for Literal {
    fn name(&self) -> &str {
        "literal"
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        let (mut supports, mut contradicts) = (0.0, 0.0);
        for sentence in premise.split(". ").map(terms) {
            let mut missing = terms(claim);
            missing.retain(|term| sentence.iter().all(|other| other.stem != term.stem));
            if missing.is_empty() {
                supports = 0.995;
            } else if missing.iter().all(|term| term.kind == TermKind::Number) {
                contradicts = 0.999;
            }
        }
        Ok(Verdict {
            supports,
            contradicts: if supports > 0.0 { 0.0 } else { contradicts },
        })
    }
}

/// The default model, loaded once for all tests.
pub(crate) async fn model() -> Arc<dyn Verifier> {
    static MODEL: OnceCell<Arc<dyn Verifier>> = OnceCell::const_new();
    let load = async || load_verifier(&VerifierConfig::default()).await.unwrap();
    MODEL.get_or_init(load).await.clone()
}

/// Lets a test stop a verifier or a retriever in mid-call, or make it fail.
#[derive(Default)]
pub(crate) struct Valve {
    shut: RwLock<()>,
    reached: Notify,
    pub(crate) broken: AtomicBool,
}

impl Valve {
    pub(crate) async fn shut(&self) -> RwLockWriteGuard<'_, ()> {
        self.shut.write().await
    }

    pub(crate) async fn reached(&self) {
        self.reached.notified().await;
    }

    async fn pass(&self) -> bool {
        if self.shut.try_read().is_err() {
            self.reached.notify_one();
        }
        drop(self.shut.read().await);
        !self.broken.load(SeqCst)
    }
}

struct Valved(Arc<dyn Verifier>, Arc<Valve>);

#[async_trait]
impl Verifier for Valved {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        if !self.1.pass().await {
            return Err(VerifyError::Failed("out of order".into()));
        }
        self.0.judge(premise, claim).await
    }
}

/// Returns its passages in order, whatever the query, and records the calls.
#[derive(Default)]
pub(crate) struct Shelf {
    pub(crate) passages: Mutex<Vec<Passage>>,
    pub(crate) queries: Mutex<Vec<Query>>,
    pub(crate) per_scope: AtomicBool,
    pub(crate) valve: Valve,
}

impl Shelf {
    pub(crate) fn holding(passages: impl IntoIterator<Item = Passage>) -> Arc<Self> {
        let shelf = Self::default();
        shelf.restock(passages);
        Arc::new(shelf)
    }

    pub(crate) fn restock(&self, passages: impl IntoIterator<Item = Passage>) {
        *self.passages.lock().unwrap() = passages.into_iter().collect();
    }

    pub(crate) fn calls(&self) -> usize {
        self.queries.lock().unwrap().len()
    }
}

#[async_trait]
impl Retriever for Shelf {
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        self.queries.lock().unwrap().push(query.clone());
        if !self.valve.pass().await {
            return Err(RetrieveError::Transient("the index is down".into()));
        }
        let mut passages = self.passages.lock().unwrap().clone();
        passages.retain(|passage| {
            passage
                .id
                .as_ref()
                .is_none_or(|id| !query.exclude.contains(id))
        });
        Ok(passages)
    }

    fn depends_on_scope(&self) -> bool {
        self.per_scope.load(SeqCst)
    }
}

/// The defaults, without the one source of chance.
pub(crate) fn settings() -> Settings {
    let mut settings = Settings::default();
    settings.gate.spot_check = 0.0;
    settings
}

/// An engine with a clock that moves only when told to.
#[derive(Clone)]
pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) tenant: Tenant,
    pub(crate) verifier: Arc<Valve>,
    clock_ms: Arc<AtomicI64>,
}

impl Rig {
    pub(crate) async fn new(
        verifier: Arc<dyn Verifier>,
        parts: impl FnOnce(EngineBuilder) -> EngineBuilder,
    ) -> Self {
        let (valve, clock_ms) = (
            Arc::<Valve>::default(),
            Arc::new(AtomicI64::new(1_800_000_000_000)),
        );
        let clock = Arc::clone(&clock_ms);
        let builder = Engine::builder(Arc::new(Valved(verifier, Arc::clone(&valve))))
            .settings(settings())
            .seed([7; 32])
            .clock(move || Timestamp::from_millisecond(clock.load(SeqCst)).unwrap());
        let engine = parts(builder).build().await.unwrap();
        Self {
            engine,
            tenant: Tenant::default(),
            verifier: valve,
            clock_ms,
        }
    }

    pub(crate) async fn literal(parts: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        Self::new(Arc::new(Literal), parts).await
    }

    pub(crate) fn as_tenant(&self, name: &str) -> Self {
        Self {
            tenant: Tenant::new(name).unwrap(),
            ..self.clone()
        }
    }

    pub(crate) fn wait(&self, time: Duration) {
        self.clock_ms.fetch_add(time.as_millis() as i64, SeqCst);
    }

    pub(crate) fn jump(&self, seconds: i64) {
        self.clock_ms.fetch_add(seconds * 1000, SeqCst);
    }

    pub(crate) async fn check(&self, turn: Turn) -> Result<TurnResult, CheckError> {
        self.engine.check(&self.tenant, turn).await
    }

    /// Checks a turn of one claim.
    pub(crate) async fn claim(&self, turn: Turn) -> ClaimResult {
        let mut claims = self.check(turn).await.unwrap().claims;
        assert_eq!(claims.len(), 1);
        claims.remove(0)
    }

    pub(crate) async fn say(&self, scope: &str, answer: &str, evidence: &[Passage]) -> ClaimResult {
        self.claim(turn(scope, answer, evidence)).await
    }

    pub(crate) fn start(
        &self,
        turn: Turn,
    ) -> tokio::task::JoinHandle<Result<TurnResult, CheckError>> {
        let rig = self.clone();
        tokio::spawn(async move { rig.check(turn).await })
    }

    pub(crate) async fn set_revoked(&self, source: &str, revoked: bool) {
        let ledger = self.engine.ledger();
        ledger
            .set_revoked(&self.tenant, source.into(), revoked, self.engine.now())
            .await
            .unwrap();
    }

    pub(crate) async fn decisions(&self) -> Vec<ledger::Decision> {
        let page =
            self.engine
                .ledger()
                .decisions(&self.tenant, Default::default(), self.engine.now());
        page.await.unwrap().items
    }

    pub(crate) async fn belief(&self, claim: &ClaimResult) -> ledger::BeliefDetail {
        let id = claim.belief.as_ref().unwrap();
        self.engine
            .ledger()
            .belief(&self.tenant, id, None, self.engine.now())
            .await
            .unwrap()
    }
}

pub(crate) fn turn(scope: &str, answer: &str, evidence: &[Passage]) -> Turn {
    Turn {
        scope: Some(scope.into()),
        answer: answer.into(),
        evidence: evidence.to_vec(),
        ..Turn::default()
    }
}

pub(crate) fn with_id(id: &str, turn: Turn) -> Turn {
    Turn {
        id: Some(id.into()),
        ..turn
    }
}

/// A chunk of a declared source: `terms#2` is from `terms`.
pub(crate) fn page(id: &str, text: &str) -> Passage {
    let source = id.split('#').next().map(Into::into);
    Passage {
        id: Some(id.into()),
        source,
        origin: Origin::Source,
        ..text.into()
    }
}

pub(crate) fn standing(claim: &ClaimResult) -> (Status, Reason) {
    (claim.status, claim.reason)
}

pub(crate) fn audit(claim: &ClaimResult) -> Option<(Trigger, Outcome)> {
    claim
        .audit
        .as_ref()
        .map(|audit| (audit.trigger, audit.outcome))
}
