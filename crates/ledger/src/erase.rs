//! Erasure of a scope or a turn. Text goes; keyed fingerprints of self-contained claims stay.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::account::ACCOUNTS;
use crate::admission::RETRIEVALS;
use crate::book::{Book, Shelf, Sortable};
use crate::error::Result;
use crate::log::{ACCOUNT_DECISIONS, BELIEF_DECISIONS};
use crate::store::{Order, Table};
use crate::turn::{SCOPE_TURNS, TURNS, TurnRecord};
use crate::{Digest, Ledger, LedgerError, Tenant, Ticket, check_name};

const ERASURES: Shelf<u64> = Shelf::new(Table::Erasures);

impl Ledger {
    /// Erases a scope, along with its turns that are still being checked.
    /// Returns how many stored turns it had.
    pub async fn erase_scope(&self, tenant: &Tenant, scope: &str, now: Timestamp) -> Result<usize> {
        check_name("the scope", scope)?;
        let scope = scope.to_owned();
        let erase = move |book: &mut Book| {
            book.mark_erased(book.scope_digest(&scope))?;
            let mut beliefs = BTreeSet::new();
            let ids = book.drain(SCOPE_TURNS, &[&scope])?;
            for id in &ids {
                let turn = book.follow(TURNS, &[id])?;
                beliefs.extend(book.erase_turn(&turn)?);
            }
            book.drain(ACCOUNTS, &[&scope])?;
            book.drain(RETRIEVALS, &[&scope])?;
            book.erase_scope_fingerprints(&scope)?;
            beliefs
                .iter()
                .try_for_each(|belief| book.rebuild_belief(belief))?;
            Ok(ids.len())
        };
        let turns = self.write(tenant, now, erase).await?;
        self.scrub().await.map(|()| turns)
    }

    /// Erases a turn and the receipts that it brought, even if it is still being checked.
    /// Returns how many stored turns that was: 1 or 0.
    pub async fn erase_turn(&self, tenant: &Tenant, id: &str, now: Timestamp) -> Result<usize> {
        check_name("the turn id", id)?;
        let (digest, id) = (self.turn_digest(tenant, id), id.to_owned());
        let erase = move |book: &mut Book| {
            book.mark_erased(digest)?;
            let Some(turn) = book.get(TURNS, &[&id])? else {
                return Ok(0);
            };
            book.delete(SCOPE_TURNS, &[&turn.scope, &Sortable(turn.sequence)])?;
            for belief in book.erase_turn(&turn)? {
                book.rebuild_account(&turn, &belief)?;
                book.rebuild_belief(&belief)?;
            }
            Ok(1)
        };
        let turns = self.write(tenant, now, erase).await?;
        self.scrub().await.map(|()| turns)
    }
}

impl Book<'_> {
    /// Fails if the ticket's turn or scope was erased after its intake.
    pub(crate) fn honour_erasures(&mut self, ticket: &Ticket) -> Result<()> {
        for erased in [ticket.turn_digest, self.scope_digest(&ticket.scope)] {
            if self.get(ERASURES, &[&erased])? > Some(ticket.sequence) {
                return Err(LedgerError::Erased(ticket.turn.clone()));
            }
        }
        Ok(())
    }

    fn scope_digest(&self, scope: &str) -> Digest {
        self.digester.digest(["scope", scope])
    }

    fn mark_erased(&mut self, erased: Digest) -> Result<()> {
        let sequence = self.count(|counters| &mut counters.sequence)?;
        self.put(ERASURES, &[&erased], &sequence)
    }

    /// Deletes a turn and its decisions, and returns the beliefs that it stated.
    fn erase_turn(&mut self, turn: &TurnRecord) -> Result<BTreeSet<String>> {
        for stated in turn.stated() {
            let decision = self.decision(stated.position)?;
            self.erase_decision(&decision)?;
        }
        self.delete(TURNS, &[&turn.id])?;
        Ok(turn.stated().map(|stated| stated.belief.clone()).collect())
    }

    fn rebuild_account(&mut self, erased: &TurnRecord, belief: &str) -> Result<()> {
        let mut account = self.follow(ACCOUNTS, &[&erased.scope, &belief])?;
        account.forget_turn(erased.sequence);
        if self
            .first(
                ACCOUNT_DECISIONS,
                &[&erased.scope, &belief],
                Order::Ascending,
            )?
            .is_none()
        {
            return self.delete(ACCOUNTS, &[&erased.scope, &belief]);
        }
        self.put(ACCOUNTS, &[&erased.scope, &belief], &account)
    }

    /// Takes a belief's text and status from the decisions that are left, if any are.
    fn rebuild_belief(&mut self, id: &str) -> Result<()> {
        let oldest = self.first(BELIEF_DECISIONS, &[&id], Order::Ascending)?;
        let newest = self.first(BELIEF_DECISIONS, &[&id], Order::Descending)?;
        let (Some(oldest), Some(newest)) = (oldest, newest) else {
            return self.delete_belief(id);
        };
        let (oldest, newest) = (self.decision(oldest)?, self.decision(newest)?);
        self.amend_belief(id, |belief| {
            belief.text = oldest.statement;
            belief.last = (newest.position, newest.claim.status);
            belief.search = None;
        })
    }
}
