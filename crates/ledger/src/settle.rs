//! A turn's last transaction: file what its audits found.

use jiff::Timestamp;
use paidup_gate::{Outcome, Status};

use crate::account::ACCOUNTS;
use crate::belief::BELIEFS;
use crate::book::Book;
use crate::error::Result;
use crate::turn::{Line, Stated, TurnRecord};
use crate::{
    Audit, AuditOrder, Backing, ClaimResult, Decision, Doubt, Ledger, Reason, Tenant, Ticket,
};

/// How one audit went.
pub struct AuditReport {
    /// The audit.
    pub order: AuditOrder,
    /// What it found, or why it failed.
    pub found: std::result::Result<Found, String>,
    /// Whether it read the passages of an earlier retrieval.
    pub reused: bool,
    /// Time spent waiting for the verifier.
    pub verifier_seconds: f64,
}

/// What an audit found in the passages that it read.
#[derive(Default)]
pub struct Found {
    /// The support and the contradiction.
    pub backings: Vec<Backing>,
    /// Why a passage that repeats the claim did not count.
    pub bar: Option<Reason>,
    /// The ids of those passages.
    pub read: Vec<String>,
}

impl Ledger {
    /// The audits that a turn has asked the application for, and not yet been answered on.
    pub async fn requested_audits(
        &self,
        tenant: &Tenant,
        turn: &str,
        now: Timestamp,
    ) -> Result<(Ticket, Vec<AuditOrder>)> {
        let ticket = self.ticket(tenant, turn.to_owned(), String::new());
        self.read(tenant, now, move |book| {
            let turn = book.turn(&ticket.turn)?;
            let mut orders = Vec::new();
            for (claim, line) in turn.lines.iter().enumerate() {
                if let Line::Claim(stated) = line {
                    orders.extend(book.requested_audit(claim, stated)?);
                }
            }
            let TurnRecord {
                scope, sequence, ..
            } = turn;
            Ok((
                Ticket {
                    scope,
                    sequence,
                    ..ticket
                },
                orders,
            ))
        })
        .await
    }

    /// Files the reports, and returns each audited claim's place and result.
    /// Any revocation or erasure since the decision is honoured.
    pub async fn settle(
        &self,
        ticket: &Ticket,
        reports: Vec<AuditReport>,
        now: Timestamp,
    ) -> Result<Vec<(usize, ClaimResult)>> {
        let owned = ticket.clone();
        self.write(&ticket.tenant, now, move |book| {
            book.honour_erasures(&owned)?;
            let turn = book.turn(&owned.turn)?;
            let mut results = Vec::new();
            for report in reports {
                let place = report.order.claim;
                if let Some(Line::Claim(stated)) = turn.lines.get(place) {
                    results.push((place, book.settle(&turn, stated, report)?));
                }
            }
            Ok(results)
        })
        .await
    }
}

impl Book<'_> {
    fn requested_audit(&mut self, claim: usize, stated: &Stated) -> Result<Option<AuditOrder>> {
        let decision = self.decision(stated.position)?;
        // A query is set only on a request. It stays while the answers to it fail.
        let Some(Audit {
            trigger,
            query: Some(_),
            ..
        }) = decision.claim.audit
        else {
            return Ok(None);
        };
        Ok(Some(AuditOrder {
            claim,
            statement: decision.statement,
            belief: stated.belief.clone(),
            trigger,
            exclude: Vec::new(),
            due_since: None,
            disputed: false,
            held: Vec::new(),
            round: match decision.claim.status.is_settled() {
                true => None,
                false => {
                    let belief = self.follow(BELIEFS, &[&stated.belief])?;
                    Some(self.search_for(&belief, 0)?.round())
                }
            },
        }))
    }

    fn settle(
        &mut self,
        turn: &TurnRecord,
        stated: &Stated,
        report: AuditReport,
    ) -> Result<ClaimResult> {
        let before = self.decision(stated.position)?;
        let mut decision = before.clone();
        let mut audit = Audit {
            trigger: report.order.trigger,
            outcome: Outcome::Failed,
            reused: report.reused,
            query: None,
            error: None,
        };
        let mut read = Vec::new();
        match report.found {
            Ok(mut found) => {
                read = std::mem::take(&mut found.read);
                audit.outcome = self.file_findings(turn, &mut decision, found)?;
                let overturned = audit.outcome == Outcome::Contested;
                if let Some(quote) = stated.quote
                    && (overturned || !report.order.held.is_empty())
                {
                    self.review(&stated.belief, quote, overturned)?;
                }
            }
            Err(error) => {
                audit.error = Some(error);
                audit.query = before.claim.audit.clone().and_then(|audit| audit.query);
            }
        }
        let mut belief = self.follow(BELIEFS, &[&stated.belief])?;
        self.note_outcome(&mut belief, &report.order, audit.outcome, &read);
        if belief.last.0 == decision.position {
            belief.last.1 = decision.claim.status;
        }
        self.save_belief(&belief)?;

        decision.claim.audit = Some(audit);
        decision.verifier_seconds += report.verifier_seconds;
        decision.audit_verifier_seconds += report.verifier_seconds;
        self.write_decision(Some(&before), &decision)?;
        Ok(decision.claim)
    }

    fn file_findings(
        &mut self,
        turn: &TurnRecord,
        decision: &mut Decision,
        found: Found,
    ) -> Result<Outcome> {
        let belief = decision.belief().to_owned();
        let mut account = self.get_or_default(ACCOUNTS, &[&turn.scope, &belief])?;
        let quotes: Vec<_> = found.backings.iter().map(|backing| backing.quote).collect();
        for backing in found.backings {
            account.file(backing, decision.wording, turn.sequence);
        }
        self.put(ACCOUNTS, &[&turn.scope, &belief], &account);

        let standing = self.standing(&belief, &account, decision.wording, Some(turn.sequence))?;
        // A source that was revoked during the audit leaves it with nothing.
        let fruitful = standing
            .live
            .iter()
            .any(|backing| quotes.contains(&backing.quote));
        let claim = &mut decision.claim;
        if fruitful {
            claim.score.get_or_insert(0.0);
            standing.apply_to(claim);
        } else {
            let doubt = match Doubt::left_on(claim) {
                Doubt::Unpaid(reason) => Doubt::Unpaid(found.bar.unwrap_or(reason)),
                unchecked @ Doubt::Unchecked(..) => unchecked,
            };
            standing.or_because(doubt).apply_to(claim);
        }
        Ok(match claim.status {
            Status::Paid if fruitful => Outcome::Paid,
            Status::Refuted if fruitful => Outcome::Refuted,
            Status::Contested if fruitful => Outcome::Contested,
            _ => Outcome::NothingFound,
        })
    }
}
