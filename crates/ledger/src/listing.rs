//! Beliefs, as they are listed and shown.

use jiff::Timestamp;
use paidup_gate::Status;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::account::ACCOUNTS;
use crate::belief::{BELIEFS, Belief, URGENCY, urgency};
use crate::book::Book;
use crate::error::Result;
use crate::log::ACCOUNT_DECISIONS;
use crate::oversight::RULINGS;
use crate::store::Order;
use crate::{
    Decision, DecisionFilter, Doubt, Ledger, LedgerError, Reason, Receipt, Ruling, Tenant,
    check_name,
};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;
/// The most beliefs that one page looks at, so that a search costs the same in any ledger.
const MAX_EXAMINED: usize = 10_000;

/// Part of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T, Cursor> {
    /// The rows. A filter may leave a page short, or empty, although more follow.
    pub items: Vec<T>,
    /// What to pass as `after` for the next page. `None` at the end.
    pub next: Option<Cursor>,
}

/// Which beliefs to list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BeliefFilter {
    /// Only those stated in this scope, as they stand there.
    pub scope: Option<String>,
    /// Only those that had this status when last stated, and still have it.
    pub status: Option<Status>,
    /// Only those whose text contains this, in any case.
    pub search: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// The most rows wanted: 100 by default, and at most 1,000.
    pub limit: Option<usize>,
}

/// A belief as it stands now, in the scope that stated it last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BeliefView {
    /// Its id, which is the same in every scope if its claim is self-contained.
    pub id: String,
    /// The claim, as it was last stated.
    pub text: String,
    /// The scope that this standing holds in.
    pub scope: String,
    /// The turn that stated it last.
    pub turn: String,
    /// Its status, with lapsed receipts left out.
    pub status: Status,
    /// Why it has that status.
    pub reason: Reason,
    /// The model's confidence when it last stated it.
    pub confidence: Option<f64>,
    /// The part of the confidence that evidence has paid for.
    pub paid: f64,
    /// The rest.
    pub free: f64,
    /// Its live receipts.
    pub receipts: Vec<Receipt>,
    /// How many turns have stated it, in all scopes.
    pub statements: u64,
    /// How many audits of it have come to an end, in all scopes.
    pub audits: u64,
    /// When it was first stated.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub first_stated_at: Timestamp,
    /// When it was last stated.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_stated_at: Timestamp,
    /// Since when an audit has been waiting.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub due_since: Option<Timestamp>,
}

/// A belief with its history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BeliefDetail {
    /// How it stands.
    #[serde(flatten)]
    pub belief: BeliefView,
    /// Every ruling on it, oldest first.
    pub rulings: Vec<Ruling>,
    /// Its last 100 decisions, oldest first. The decision log has the rest.
    pub history: Vec<Decision>,
}

pub(crate) fn page_size(limit: Option<usize>) -> Result<usize> {
    match limit.unwrap_or(DEFAULT_PAGE_SIZE) {
        limit @ 1..=MAX_PAGE_SIZE => Ok(limit),
        limit => Err(LedgerError::Invalid(format!(
            "limit must be between 1 and {MAX_PAGE_SIZE}, not {limit}"
        ))),
    }
}

impl Ledger {
    /// One page of beliefs. Without a scope, the most urgent come first: refuted, contested,
    /// unpaid, unchecked and then paid, and within each the most often stated.
    pub async fn beliefs(
        &self,
        tenant: &Tenant,
        filter: BeliefFilter,
        now: Timestamp,
    ) -> Result<Page<BeliefView, String>> {
        (filter.scope.iter()).try_for_each(|scope| check_name("the scope", scope))?;
        self.read(tenant, now, move |book| book.beliefs(&filter))
            .await
    }

    /// One belief, in `scope` or else across all of them.
    pub async fn belief(
        &self,
        tenant: &Tenant,
        id: &str,
        scope: Option<String>,
        now: Timestamp,
    ) -> Result<BeliefDetail> {
        let id = id.to_owned();
        self.read(tenant, now, move |book| {
            let belief = Some(id.clone());
            let filter = DecisionFilter {
                scope,
                belief,
                order: Order::Descending,
                ..Default::default()
            };
            let mut history = book.decisions(&filter)?.items;
            history.reverse();
            let last = history
                .last()
                .ok_or_else(|| LedgerError::not_found("belief", &id))?;
            let belief = book.follow(BELIEFS, &[&id])?;
            Ok(BeliefDetail {
                belief: book.view(belief, last.position)?,
                rulings: book.get_or_default(RULINGS, &[&id])?,
                history,
            })
        })
        .await
    }
}

impl Book<'_> {
    /// A decision, with the standing that its claim has now.
    pub(crate) fn restate(&mut self, position: u64) -> Result<Decision> {
        let mut decision = self.decision(position)?;
        let account = self.get_or_default(ACCOUNTS, &[&decision.scope, &decision.belief()])?;
        let standing = self.standing(decision.belief(), &account, decision.wording, None)?;
        standing
            .or_because(Doubt::left_on(&decision.claim))
            .apply_to(&mut decision.claim);
        Ok(decision)
    }

    fn beliefs(&mut self, filter: &BeliefFilter) -> Result<Page<BeliefView, String>> {
        let limit = page_size(filter.limit)?;
        let search = filter.search.as_deref().unwrap_or_default().to_lowercase();
        let (mut items, mut next) = (Vec::new(), filter.after.clone());
        for _ in 0..MAX_EXAMINED {
            let Some((cursor, id)) = self.next_belief(filter, next.as_deref())? else {
                return Ok(Page { items, next: None });
            };
            if items.len() == limit {
                break;
            }
            next = Some(cursor);
            let belief = self.follow(BELIEFS, &[&id])?;
            if !belief.text.to_lowercase().contains(&search) {
                continue;
            }
            let in_scope = match &filter.scope {
                Some(scope) => self.first(ACCOUNT_DECISIONS, &[scope, &id], Order::Descending)?,
                None => None,
            };
            let position = in_scope.unwrap_or(belief.last.0);
            let view = self.view(belief, position)?;
            if filter.status.is_none_or(|status| status == view.status) {
                items.push(view);
            }
        }
        Ok(Page { items, next })
    }

    /// The cursor and id of the first belief past `after`, in the order that `filter` implies.
    fn next_belief(
        &mut self,
        filter: &BeliefFilter,
        after: Option<&str>,
    ) -> Result<Option<(String, String)>> {
        if let Some(scope) = &filter.scope {
            let row = self
                .scan(ACCOUNTS, &[scope], after, Order::Ascending, 1)?
                .pop();
            return Ok(row.map(|row| (row.suffix.clone(), row.suffix)));
        }
        let rank = filter
            .status
            .map(|status| urgency(status).to_string())
            .unwrap_or_default();
        let row = self
            .scan(URGENCY, &[], after.or(Some(&rank)), Order::Ascending, 1)?
            .pop();
        let row = row.filter(|row| row.suffix.starts_with(&rank));
        Ok(row.map(|row| (row.suffix, row.value)))
    }

    fn view(&mut self, belief: Belief, position: u64) -> Result<BeliefView> {
        let Decision {
            at,
            turn,
            scope,
            statement,
            claim,
            ..
        } = self.restate(position)?;
        Ok(BeliefView {
            id: belief.id,
            text: statement,
            scope,
            turn,
            status: claim.status,
            reason: claim.reason,
            confidence: claim.confidence,
            paid: claim.paid,
            free: claim.free,
            receipts: claim.receipts,
            statements: belief.statements,
            audits: belief.audits,
            first_stated_at: belief.first_stated_at,
            last_stated_at: at,
            due_since: belief.due_since.filter(|_| !claim.status.is_settled()),
        })
    }
}
