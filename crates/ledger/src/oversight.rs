//! What an administrator can overrule: a source, or the verifier's word on a belief.

use jiff::Timestamp;
use paidup_gate::Status;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::belief::BELIEFS;
use crate::book::{Book, Shelf};
use crate::error::Result;
use crate::store::{Order, Table};
use crate::{Ledger, LedgerError, Tenant};

const REVOCATIONS: Shelf<Vec<Revocation>> = Shelf::new(Table::Revocations);
pub(crate) const RULINGS: Shelf<Vec<Ruling>> = Shelf::new(Table::Rulings);

const MAX_TEXT_BYTES: usize = 4096;

/// A source's revocation, or its reinstatement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revocation {
    /// The source, or the id of a passage that has none.
    pub source: String,
    /// Whether nothing from it counts.
    pub revoked: bool,
    /// Since when.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
}

/// An administrator's word on a belief, in every scope. The latest one holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    /// `paid`, `unpaid` or `refuted`. `None` hands the belief back to the evidence.
    pub status: Option<Status>,
    /// Why.
    pub reason: String,
    /// When it was made.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
}

impl Ledger {
    /// Revokes a source, or reinstates it.
    pub async fn set_revoked(
        &self,
        tenant: &Tenant,
        source: String,
        revoked: bool,
        now: Timestamp,
    ) -> Result<Revocation> {
        check_text("source", &source)?;
        self.write(tenant, now, move |book| {
            let key = book.digester.digest([&source]);
            let mut history = book.get_or_default(REVOCATIONS, &[&key])?;
            match history.last() {
                Some(last) if last.revoked == revoked => return Ok(last.clone()),
                None if !revoked => return Err(LedgerError::not_found("revocation of", &source)),
                _ => {}
            }
            if !revoked {
                book.count(|counters| &mut counters.reinstatements)?;
            }
            let entry = Revocation {
                source,
                revoked,
                at: now,
            };
            history.push(entry.clone());
            book.put(REVOCATIONS, &[&key], &history);
            Ok(entry)
        })
        .await
    }

    /// The sources that are revoked now.
    pub async fn revocations(&self, tenant: &Tenant, now: Timestamp) -> Result<Vec<Revocation>> {
        self.read(tenant, now, |book| {
            let rows = book.scan(REVOCATIONS, &[], None, Order::Ascending, usize::MAX)?;
            let latest = rows.into_iter().filter_map(|mut row| row.value.pop());
            Ok(latest.filter(|entry| entry.revoked).collect())
        })
        .await
    }

    /// Adds a ruling to a belief's history.
    pub async fn rule(&self, tenant: &Tenant, belief: String, ruling: Ruling) -> Result<Ruling> {
        check_text("reason", &ruling.reason)?;
        if !matches!(
            ruling.status,
            None | Some(Status::Paid | Status::Unpaid | Status::Refuted)
        ) {
            let message = "a ruling's status is \"paid\", \"unpaid\", \"refuted\" or null";
            return Err(LedgerError::Invalid(message.into()));
        }
        self.write(tenant, ruling.at, move |book| {
            let mut record = (book.get(BELIEFS, &[&belief])?)
                .ok_or_else(|| LedgerError::not_found("belief", &belief))?;
            let mut rulings = book.get_or_default(RULINGS, &[&belief])?;
            rulings.push(ruling.clone());
            book.put(RULINGS, &[&belief], &rulings);
            record.last.1 = book.restate(record.last.0)?.claim.status;
            book.save_belief(&record)?;
            Ok(ruling)
        })
        .await
    }
}

impl Book<'_> {
    pub(crate) fn expect_revocation(&mut self, source: Option<&str>) {
        if let Some(source) = source.filter(|_| self.tables.is_remote()) {
            self.expect(REVOCATIONS, &[&self.digester.digest([source])]);
        }
    }

    pub(crate) fn is_revoked(&mut self, source: Option<&str>) -> Result<bool> {
        let Some(source) = source else {
            return Ok(false);
        };
        let history = self.get_or_default(REVOCATIONS, &[&self.digester.digest([source])])?;
        Ok(history.last().is_some_and(|entry| entry.revoked))
    }

    /// The status that the belief is held to, and why.
    pub(crate) fn ruling_in_force(&mut self, belief: &str) -> Result<Option<(Status, String)>> {
        let latest = self.get_or_default(RULINGS, &[&belief])?.pop();
        Ok(latest.and_then(|ruling| Some((ruling.status?, ruling.reason))))
    }
}

fn check_text(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
        let message = format!("{field} must hold 1 to {MAX_TEXT_BYTES} bytes of text");
        return Err(LedgerError::Invalid(message));
    }
    Ok(())
}
