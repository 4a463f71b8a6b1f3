//! The decision log: a row for each claim.

use jiff::Timestamp;
use paidup_gate::{Draw, Policy, Provenance, Signals};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::book::{Book, Key, Shelf, Sortable};
use crate::error::Result;
use crate::listing::page_size;
use crate::store::{Order, Table};
use crate::{ClaimResult, Digest, Ledger, Page, Tenant, check_name};

pub(crate) const DECISIONS: Shelf<Decision> = Shelf::new(Table::Decisions);
const SCOPE_DECISIONS: Shelf<u64> = Shelf::new(Table::ScopeDecisions);
pub(crate) const BELIEF_DECISIONS: Shelf<u64> = Shelf::new(Table::BeliefDecisions);
pub(crate) const ACCOUNT_DECISIONS: Shelf<u64> = Shelf::new(Table::AccountDecisions);

/// One statement of a belief, and what every gate made of it.
///
/// What the gates saw and did never changes. The audit's outcome, and the standing that
/// follows from it, are filled in when the audit ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// Its place in the tenant's log, from 1.
    pub position: u64,
    /// When it was made.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// The turn's id.
    pub turn: String,
    /// The turn's scope.
    pub scope: String,
    /// The model that answered.
    pub model: Option<String>,
    /// The claim, made self-contained where it could be.
    pub statement: String,
    /// Stands for the claim's exact wording.
    #[schemars(with = "String")]
    pub wording: Digest,
    /// Whether its turn, or the one that it retries, had stated the belief already.
    pub repeat: bool,
    /// The result, with `gate`, `shadows` and `audit`.
    #[serde(flatten)]
    pub claim: ClaimResult,
    /// All that is needed to read the gates again.
    pub inputs: GateInputs,
    /// Time spent waiting for the verifier, the audit's included.
    pub verifier_seconds: f64,
    /// The audit's part of that time.
    pub audit_verifier_seconds: f64,
}

/// The arguments of [`Policy::decide`], as they were.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateInputs {
    /// The gates' settings.
    pub policy: Policy,
    /// What the blind gates saw.
    pub signals: Signals,
    /// What the others saw.
    pub provenance: Provenance,
    /// The randomness that they shared.
    pub draw: Draw,
}

/// Which decisions to list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DecisionFilter {
    /// Only those in this scope.
    pub scope: Option<String>,
    /// Only those on this belief.
    pub belief: Option<String>,
    /// Oldest first, which skips nothing while the log grows, or newest first.
    pub order: Order,
    /// Only those past this position: the `next` of the page before.
    pub after: Option<u64>,
    /// The most rows wanted: 100 by default, and at most 1,000.
    pub limit: Option<usize>,
}

impl Decision {
    pub(crate) fn belief(&self) -> &str {
        self.claim.belief.as_deref().unwrap_or_default()
    }

    fn in_each_index(&self, mut change: impl FnMut(Shelf<u64>, Key)) {
        let place = Sortable(self.position);
        change(SCOPE_DECISIONS, &[&self.scope, &place]);
        change(BELIEF_DECISIONS, &[&self.belief(), &place]);
        change(ACCOUNT_DECISIONS, &[&self.scope, &self.belief(), &place]);
    }
}

impl Book<'_> {
    pub(crate) fn decision(&mut self, position: u64) -> Result<Decision> {
        self.follow(DECISIONS, &[&Sortable(position)])
    }

    /// Appends `decision`, or replaces `before` with it.
    pub(crate) fn write_decision(
        &mut self,
        before: Option<&Decision>,
        decision: &Decision,
    ) -> Result<()> {
        if before.is_none() {
            decision.in_each_index(|index, key| self.put(index, key, &decision.position));
        }
        self.roll_up(before, decision)?;
        self.put(DECISIONS, &[&Sortable(decision.position)], decision);
        Ok(())
    }

    pub(crate) fn erase_decision(&mut self, decision: &Decision) -> Result<()> {
        decision.in_each_index(|index, key| self.delete(index, key));
        self.roll_back(decision)?;
        self.delete(DECISIONS, &[&Sortable(decision.position)]);
        Ok(())
    }

    pub(crate) fn decisions(&mut self, filter: &DecisionFilter) -> Result<Page<Decision, u64>> {
        let limit = page_size(filter.limit)?;
        let after = filter.after.map(|position| Sortable(position).to_string());
        let (after, order) = (after.as_deref(), filter.order);
        let index: Option<(_, Key)> = match (&filter.belief, &filter.scope) {
            (Some(belief), Some(scope)) => Some((ACCOUNT_DECISIONS, &[scope, belief])),
            (Some(belief), None) => Some((BELIEF_DECISIONS, &[belief])),
            (None, Some(scope)) => Some((SCOPE_DECISIONS, &[scope])),
            (None, None) => None,
        };
        let items: Vec<Decision> = match index {
            Some((shelf, prefix)) => {
                let rows = self.scan(shelf, prefix, after, order, limit)?;
                for row in &rows {
                    self.expect(DECISIONS, &[&Sortable(row.value)]);
                }
                rows.iter()
                    .map(|row| self.decision(row.value))
                    .collect::<Result<_>>()?
            }
            None => {
                let rows = self.scan(DECISIONS, &[], after, order, limit)?;
                rows.into_iter().map(|row| row.value).collect()
            }
        };
        let next = items.get(limit - 1).map(|decision| decision.position);
        Ok(Page { items, next })
    }
}

impl Ledger {
    /// One page of the decision log.
    pub async fn decisions(
        &self,
        tenant: &Tenant,
        filter: DecisionFilter,
        now: Timestamp,
    ) -> Result<Page<Decision, u64>> {
        (filter.scope.iter()).try_for_each(|scope| check_name("the scope", scope))?;
        self.read(tenant, now, move |book| book.decisions(&filter))
            .await
    }
}
