//! Which audits get a retrieval: the budgets, and the retrievals that can be shared.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use paidup_gate::Budget;
use paidup_ledger::{Allowance, AuditOrder, Tenant, Ticket, Timestamp};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokio::sync::OnceCell;

use super::telemetry::{count_retrieval, stage};
use super::{AuditSettings, limits};
use crate::{Passage, Query, Retriever};

const KEPT_BYTES: u64 = 32 << 20;
const KEPT_RETRIEVALS: usize = 8192;

pub(super) struct Desk {
    retriever: Arc<dyn Retriever>,
    settings: AuditSettings,
    budgets: DashMap<Tenant, Budget>,
    under_way: DashMap<Search, Weak<Retrieval>>,
    kept: Cache<Search, Arc<Batch>, Size>,
}

/// Audits that agree on all this would retrieve the same passages.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Search {
    tenant: Tenant,
    /// Only if the retriever depends on it.
    scope: Option<String>,
    belief: String,
    exclude: Vec<String>,
    revision: u64,
}

/// What one retrieval returned.
pub(super) struct Batch {
    pub(super) passages: Vec<Passage>,
    pub(super) at: Timestamp,
}

/// A retrieval that audits share. The first to ask for its passages makes it.
pub(super) struct Retrieval {
    desk: Arc<Desk>,
    search: Search,
    outcome: OnceCell<Result<Arc<Batch>, String>>,
}

/// Leave for one audit to go ahead.
pub(super) struct Grant {
    pub(super) retrieval: Arc<Retrieval>,
    /// Whether it was charged to the budgets, rather than sharing another's retrieval.
    pub(super) charged: bool,
}

impl Desk {
    pub(super) fn new(retriever: Arc<dyn Retriever>, settings: AuditSettings) -> Self {
        Self {
            retriever,
            settings,
            budgets: DashMap::new(),
            under_way: DashMap::new(),
            kept: Cache::with_weighter(KEPT_RETRIEVALS, KEPT_BYTES, Size),
        }
    }

    /// The retriever's revision, and an allowance that defers every audit.
    pub(super) fn no_allowance(&self) -> (u64, Allowance) {
        (self.retriever.revision(), Box::new(|_| false))
    }

    /// The retriever's revision, and an allowance that sends a grant for each order it admits.
    pub(super) fn allowance(
        self: &Arc<Self>,
        ticket: &Ticket,
        mut retrievals_left: usize,
        grants: Sender<Grant>,
        now: Timestamp,
    ) -> (u64, Allowance) {
        let (desk, tenant) = (Arc::clone(self), ticket.tenant().clone());
        let scope = self
            .retriever
            .depends_on_scope()
            .then(|| ticket.scope().to_owned());
        let revision = self.retriever.revision();
        let allowance = move |order: &AuditOrder| {
            let search = Search {
                tenant: tenant.clone(),
                scope: scope.clone(),
                belief: order.belief.clone(),
                exclude: order.exclude.clone(),
                revision,
            };
            let grant = if let Some(retrieval) = desk.shared(&search, now) {
                Grant {
                    retrieval,
                    charged: false,
                }
            } else if order.disputed || (retrievals_left > 0 && desk.spend(&tenant, order, now)) {
                retrievals_left = retrievals_left.saturating_sub(1);
                Grant {
                    retrieval: desk.begin(search),
                    charged: true,
                }
            } else {
                return false;
            };
            grants.send(grant).is_ok()
        };
        (revision, Box::new(allowance))
    }

    pub(super) fn forget_scope(&self, tenant: &Tenant, scope: &str) {
        self.kept
            .retain(|search, _| search.tenant != *tenant || search.scope.as_deref() != Some(scope));
    }

    fn shared(self: &Arc<Self>, search: &Search, now: Timestamp) -> Option<Arc<Retrieval>> {
        let under_way = self
            .under_way
            .get(search)
            .and_then(|retrieval| retrieval.upgrade());
        if let Some(retrieval) = under_way.filter(|retrieval| !retrieval.outcome.initialized()) {
            return Some(retrieval);
        }
        let batch = self.kept.get(search)?;
        let age = Duration::try_from(now.duration_since(batch.at)).unwrap_or_default();
        (age < self.settings.reuse_for).then(|| self.retrieval(search.clone(), Some(batch)))
    }

    fn spend(&self, tenant: &Tenant, order: &AuditOrder, now: Timestamp) -> bool {
        let (per_second, now_ms) = (self.settings.per_second, now.as_millisecond());
        per_second.is_infinite() || {
            let mut budget = self
                .budgets
                .entry(tenant.clone())
                .or_insert_with(|| Budget::new(per_second, now_ms));
            budget.admit(
                &order.belief,
                order.due_since.map(Timestamp::as_millisecond),
                now_ms,
            )
        }
    }

    fn begin(self: &Arc<Self>, search: Search) -> Arc<Retrieval> {
        let retrieval = self.retrieval(search.clone(), None);
        self.under_way.insert(search, Arc::downgrade(&retrieval));
        retrieval
    }

    fn retrieval(self: &Arc<Self>, search: Search, kept: Option<Arc<Batch>>) -> Arc<Retrieval> {
        let outcome = OnceCell::new_with(kept.map(Ok));
        Arc::new(Retrieval {
            desk: Arc::clone(self),
            search,
            outcome,
        })
    }
}

impl Retrieval {
    /// The passages, and whether another audit's call fetched them.
    pub(super) async fn passages(
        &self,
        query: String,
        scope: &str,
        now: impl Fn() -> Timestamp,
    ) -> (Result<Arc<Batch>, String>, bool) {
        let mut reused = true;
        let retrieve = async || {
            reused = false;
            let Self { desk, search, .. } = self;
            let query = Query {
                query,
                top_k: desk.settings.top_k,
                exclude: search.exclude.clone(),
                tenant: search.tenant.as_str().to_owned(),
                scope: scope.to_owned(),
            };
            let passages = stage("retrieve", desk.retriever.retrieve(&query)).await;
            count_retrieval(passages.is_ok());
            let mut passages = passages.map_err(|error| error.to_string())?;
            passages.truncate(query.top_k);
            limits::check_evidence(&passages).map_err(|error| error.to_string())?;
            let batch = Arc::new(Batch {
                passages,
                at: now(),
            });
            desk.kept.insert(search.clone(), Arc::clone(&batch));
            Ok(batch)
        };
        let outcome = self.outcome.get_or_init(retrieve).await.clone();
        (outcome, reused)
    }

    /// Stops its passages from being reused.
    pub(super) fn discard(&self) {
        self.desk.kept.remove(&self.search);
    }

    /// The same search, to be made anew.
    pub(super) fn again(&self) -> Arc<Self> {
        self.discard();
        self.desk.begin(self.search.clone())
    }
}

impl Drop for Retrieval {
    fn drop(&mut self) {
        self.desk
            .under_way
            .remove_if(&self.search, |_, retrieval| retrieval.strong_count() == 0);
    }
}

#[derive(Clone)]
struct Size;

impl Weighter<Search, Arc<Batch>> for Size {
    fn weight(&self, _: &Search, batch: &Arc<Batch>) -> u64 {
        let text: usize = batch
            .passages
            .iter()
            .map(|passage| passage.text.len())
            .sum();
        text as u64 + KEPT_BYTES / KEPT_RETRIEVALS as u64
    }
}
