//! The one way that every turn takes, whichever interface it came by.

mod audit;
mod confidence;
mod desk;
mod dossier;
mod in_flight;
mod limits;
mod open_turn;
mod retention;
mod settings;
mod splitter;
mod telemetry;
mod verify;

use std::sync::Arc;

use paidup_attribution::{Attributor, Verifier};
use paidup_ledger::store::{MemoryStore, Store};
use paidup_ledger::{
    Ledger, LedgerError, Reason, Retention, Tenant, Timestamp, TurnDetail, TurnResult,
};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use self::desk::Desk;
pub(crate) use self::in_flight::Flying;
use self::in_flight::InFlight;
use self::splitter::Splitter;
use crate::{Passage, Retriever, Turn};

pub use self::open_turn::OpenTurn;
pub use self::settings::{AuditSettings, RetentionSettings, Settings};

/// Why a turn has no result.
///
/// A verifier or a retriever that fails is no error: the result says `unchecked` or `failed`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CheckError {
    /// The turn is not well formed.
    #[error("{0}")]
    Invalid(String),
    /// The turn is past a size limit.
    #[error("{0}")]
    TooLarge(String),
    /// The ledger refused the turn, or its store failed.
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// The check panicked, or the runtime shut down under it.
    #[error("the check was interrupted")]
    Interrupted,
}

/// Why an engine could not be built.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    /// These settings are out of range.
    #[error("{}", .0.join("; "))]
    Settings(Vec<String>),
    /// The system gave no randomness for the ledger's seed.
    #[error("cannot seed the ledger: {0}")]
    Seed(#[from] getrandom::Error),
    /// The ledger could not be opened.
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// Checks turns against their evidence, audits what is unpaid, and keeps the ledger.
///
/// Clones share one engine.
#[derive(Clone)]
pub struct Engine(Arc<Parts>);

struct Parts {
    ledger: Ledger,
    attributor: Attributor,
    splitter: Splitter,
    desk: Option<Arc<Desk>>,
    settings: Settings,
    retention: Retention,
    clock: Clock,
    in_flight: InFlight,
    announced: InFlight,
    workbench: Semaphore,
    tasks: TaskTracker,
    runtime: Option<Handle>,
}

/// Chooses an [`Engine`]'s parts.
#[must_use]
pub struct EngineBuilder {
    verifier: Arc<dyn Verifier>,
    store: Arc<dyn Store>,
    retriever: Option<Arc<dyn Retriever>>,
    settings: Settings,
    clock: Clock,
    seed: Option<[u8; 32]>,
    runtime: Option<Handle>,
}

impl EngineBuilder {
    /// Where the ledger is kept. By default it is in memory.
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self }
    }

    /// Where audits look. With none, they are requested of the application.
    pub fn retriever(self, retriever: Arc<dyn Retriever>) -> Self {
        Self {
            retriever: Some(retriever),
            ..self
        }
    }

    /// The gates, budgets and thresholds.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// What dates receipts and refills budgets. By default it is the system's clock.
    pub fn clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self {
            clock: Arc::new(clock),
            ..self
        }
    }

    /// Fixes a new ledger's secret seed, so that belief ids and draws repeat from run to run.
    pub fn seed(self, seed: [u8; 32]) -> Self {
        Self {
            seed: Some(seed),
            ..self
        }
    }

    /// Where checks run, so that they can have threads of their own. By default it is the
    /// caller's runtime.
    pub fn runtime(self, runtime: Handle) -> Self {
        Self {
            runtime: Some(runtime),
            ..self
        }
    }

    /// Checks the settings and opens the ledger.
    pub async fn build(self) -> Result<Engine, BuildError> {
        let Self {
            verifier,
            store,
            retriever,
            settings,
            clock,
            seed,
            runtime,
        } = self;
        let mistakes = settings.mistakes();
        if !mistakes.is_empty() {
            return Err(BuildError::Settings(mistakes));
        }
        telemetry::register();
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        let retention = settings.retention.for_store(&*store);
        let ledger = Ledger::open(store, settings.rules(), seed.unwrap_or(random)).await?;
        let engine = Engine(Arc::new(Parts {
            retention,
            splitter: Splitter::new(ledger.clone()),
            ledger,
            attributor: Attributor::new(verifier, settings.thresholds.clone()),
            desk: retriever.map(|retriever| Arc::new(Desk::new(retriever, settings.audit.clone()))),
            settings,
            clock,
            in_flight: InFlight::default(),
            announced: InFlight::default(),
            workbench: Semaphore::new(limits::WORKBENCH_BYTES),
            tasks: TaskTracker::new(),
            runtime,
        }));
        engine.keep_expiring();
        Ok(engine)
    }
}

impl Engine {
    /// Starts on an engine that decides attribution with `verifier`.
    pub fn builder(verifier: Arc<dyn Verifier>) -> EngineBuilder {
        EngineBuilder {
            verifier,
            store: Arc::new(MemoryStore::default()),
            retriever: None,
            settings: Settings::default(),
            clock: Arc::new(Timestamp::now),
            seed: None,
            runtime: None,
        }
    }

    /// Verifies a turn, audits it and commits it. This finishes even if the caller stops waiting.
    pub async fn check(&self, tenant: &Tenant, turn: Turn) -> Result<TurnResult, CheckError> {
        OpenTurn::whole(self, tenant, turn, None).await
    }

    /// Commits a turn as `unchecked` for `reason`, with no verifier and no retrieval.
    pub async fn record_unchecked(
        &self,
        tenant: &Tenant,
        turn: Turn,
        reason: Reason,
    ) -> Result<TurnResult, CheckError> {
        OpenTurn::whole(self, tenant, turn, Some(reason)).await
    }

    /// Starts on a turn whose answer is still being written. The turn's own `answer` is not used.
    pub fn open(&self, tenant: &Tenant, turn: Turn) -> Result<OpenTurn, CheckError> {
        OpenTurn::new(self, tenant, turn, None)
    }

    /// Answers a turn's `requested` audits with what the application has retrieved.
    /// Those that were answered before are left as they are.
    pub async fn answer_audits(
        &self,
        tenant: &Tenant,
        turn: &str,
        evidence: Vec<Passage>,
    ) -> Result<TurnResult, CheckError> {
        limits::check_evidence(&evidence)?;
        let (engine, tenant, turn) = (self.clone(), tenant.clone(), turn.to_owned());
        self.detach(async move {
            let room = limits::room_for(&evidence, "");
            let _room = engine.0.workbench.acquire_many(room).await;
            engine.audit_on_request(&tenant, &turn, evidence).await?;
            Ok(engine
                .ledger()
                .turn(&tenant, &turn, engine.now())
                .await?
                .result)
        })
        .await
    }

    /// A stored turn. If it is being checked just now, this waits for the end of that.
    pub async fn turn(&self, tenant: &Tenant, id: &str) -> Result<TurnDetail, LedgerError> {
        let turn = self.ledger().turn_digest(tenant, id);
        self.0.announced.wait_for(turn).await;
        self.0.in_flight.wait_for(turn).await;
        self.ledger().turn(tenant, id, self.now()).await
    }

    /// Makes [`Engine::turn`] wait, until the guard is dropped, for a turn that is still to come.
    pub(crate) fn announce(&self, tenant: &Tenant, id: &str) -> Option<Flying> {
        self.0
            .announced
            .try_enter(self.ledger().turn_digest(tenant, id))
    }

    /// Erases a scope from the ledger and the caches, and returns how many turns it had.
    pub async fn erase_scope(&self, tenant: &Tenant, scope: &str) -> Result<usize, LedgerError> {
        let erased = self.ledger().erase_scope(tenant, scope, self.now()).await;
        if let Some(desk) = &self.0.desk {
            desk.forget_scope(tenant, scope);
        }
        self.0.splitter.forget(tenant);
        erased
    }

    /// Erases a turn from the ledger and the caches, and returns 1 if there was one.
    pub async fn erase_turn(&self, tenant: &Tenant, id: &str) -> Result<usize, LedgerError> {
        let erased = self.ledger().erase_turn(tenant, id, self.now()).await;
        self.0.splitter.forget(tenant);
        erased
    }

    /// The ledger, for queries, revocations and rulings.
    pub fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    /// The settings that it was built with.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The time by the engine's clock.
    pub fn now(&self) -> Timestamp {
        (self.0.clock)()
    }

    /// Runs `work` in the background, where [`Engine::drain`] waits for it.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.start(work);
    }

    /// Waits until every check that has begun is committed.
    pub async fn drain(&self) {
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    /// Runs `work` to its end, whether or not the returned future is kept.
    async fn detach<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, CheckError>> + Send + 'static,
    ) -> Result<T, CheckError> {
        self.start(work).await?
    }

    fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        let runtime = self.0.runtime.clone().unwrap_or_else(Handle::current);
        self.0.tasks.spawn_on(work.in_current_span(), &runtime)
    }
}

impl From<tokio::task::JoinError> for CheckError {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::Interrupted
    }
}
