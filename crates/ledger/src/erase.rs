//! Erasure of a scope or a turn. Text goes; keyed fingerprints of self-contained claims stay.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::account::ACCOUNTS;
use crate::admission::RETRIEVALS;
use crate::book::{Book, Shelf, Sortable};
use crate::echo::SCOPE_FINGERPRINTS;
use crate::error::Result;
use crate::log::{ACCOUNT_DECISIONS, BELIEF_DECISIONS};
use crate::store::{Order, Table};
use crate::turn::{SCOPE_TURNS, TURN_ORDER, TURNS, TurnRecord};
use crate::{Digest, Ledger, LedgerError, Tenant, Ticket, check_name};

/// The sequence and the time of each erasure.
pub(crate) const ERASURES: Shelf<(u64, Timestamp)> = Shelf::new(Table::Erasures);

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
            book.erase_scope_traces(&scope)?;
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
            book.erase_alone(&turn)?;
            Ok(1)
        };
        let turns = self.write(tenant, now, erase).await?;
        self.scrub().await.map(|()| turns)
    }
}

impl Book<'_> {
    /// Fails if the ticket's turn or scope was erased after its intake.
    pub(crate) fn honour_erasures(&mut self, ticket: &Ticket) -> Result<()> {
        for erased in self.erasable_as(ticket) {
            let erasure = self.get(ERASURES, &[&erased])?;
            if erasure.is_some_and(|(sequence, _)| sequence > ticket.sequence) {
                return Err(LedgerError::Erased(ticket.turn.clone()));
            }
        }
        Ok(())
    }

    pub(crate) fn erasable_as(&self, ticket: &Ticket) -> [Digest; 2] {
        [ticket.turn_digest, self.scope_digest(&ticket.scope)]
    }

    /// Deletes a turn whose scope goes on.
    pub(crate) fn erase_alone(&mut self, turn: &TurnRecord) -> Result<()> {
        self.delete(SCOPE_TURNS, &[&turn.scope, &Sortable(turn.sequence)]);
        for belief in self.erase_turn(turn)? {
            self.rebuild_account(turn, &belief)?;
            self.rebuild_belief(&belief)?;
        }
        Ok(())
    }

    pub(crate) fn erase_scope_traces(&mut self, scope: &str) -> Result<()> {
        self.delete(SCOPE_FINGERPRINTS, &[&scope]);
        self.drain(RETRIEVALS, &[&scope]).map(drop)
    }

    fn scope_digest(&self, scope: &str) -> Digest {
        self.digester.digest(["scope", scope])
    }

    fn mark_erased(&mut self, erased: Digest) -> Result<()> {
        let sequence = self.count(|counters| &mut counters.sequence)?;
        self.put(ERASURES, &[&erased], &(sequence, self.now));
        Ok(())
    }

    /// Deletes a turn and its decisions, and returns the beliefs that it stated.
    fn erase_turn(&mut self, turn: &TurnRecord) -> Result<BTreeSet<String>> {
        for stated in turn.stated() {
            let decision = self.decision(stated.position)?;
            self.erase_decision(&decision)?;
        }
        self.delete(TURNS, &[&turn.id]);
        self.delete(TURN_ORDER, &[&Sortable(turn.sequence)]);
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
            self.delete(ACCOUNTS, &[&erased.scope, &belief]);
            return Ok(());
        }
        self.put(ACCOUNTS, &[&erased.scope, &belief], &account);
        Ok(())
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
