//! When a belief is due an audit, and how far the search for it has gone.

use std::collections::BTreeSet;

use jiff::Timestamp;
use paidup_gate::{Outcome, Readings, Status, Trigger};
use serde::{Deserialize, Serialize};

use crate::account::{Part, Standing};
use crate::belief::Belief;
use crate::book::{Book, Shelf};
use crate::error::Result;
use crate::ledger::has_passed;
use crate::store::Table;
use crate::{Digest, Reason};

pub(crate) const TALLIES: Shelf<Tally> = Shelf::new(Table::Tallies);

/// How often a belief has leaned on one quote, across the tenant's scopes.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    statements: u64,
    /// The count at which the last second opinion was given.
    reviewed_at: u64,
    /// Whether an audit has found evidence for the other side.
    overturned: bool,
}

impl Tally {
    /// Due at `first` statements, and again each time that number doubles.
    fn has_reached_next_review(&self, first: u64) -> bool {
        let doublings = |count: u64| count.checked_div(first).and_then(u64::checked_ilog2);
        doublings(self.statements) > doublings(self.reviewed_at)
    }
}

/// The fruitless searches that have been made for a belief lately.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Search {
    rounds: u32,
    /// The ids of the passages that they read.
    read: Vec<String>,
    revision: u64,
    at: Timestamp,
}

impl Search {
    pub(crate) fn round(&self) -> (u32, u64) {
        (self.rounds, self.revision)
    }
}

/// An audit that the ledger calls for.
#[derive(Clone, Debug)]
pub struct AuditOrder {
    /// The claim's place among its turn's claims.
    pub claim: usize,
    /// The claim, made self-contained where it could be.
    pub statement: String,
    /// The belief's id.
    pub belief: String,
    /// Why it is called for.
    pub trigger: Trigger,
    /// The ids of passages to look past.
    pub exclude: Vec<String>,
    /// Since when the belief has waited, if an earlier statement left it waiting.
    pub due_since: Option<Timestamp>,
    /// Whether the quote that it leans on is known to be disputed. No budget holds that back.
    pub disputed: bool,
    /// The sentences that the belief has already, if the audit looks past them.
    pub(crate) held: Vec<Digest>,
    /// The search that this audit continues, as its round and revision.
    pub(crate) round: Option<(u32, u64)>,
}

/// Says whether there is budget for an audit now, and if so spends it.
pub type Allowance = Box<dyn FnMut(&AuditOrder) -> bool + Send>;

/// Why a statement is due an audit.
pub(crate) struct Due {
    pub(crate) trigger: Trigger,
    pub(crate) disputed: bool,
    /// Whether the point is to look past the belief's own receipts.
    pub(crate) review: bool,
}

impl Book<'_> {
    /// Counts the statement against its quote, and says whether it is due an audit.
    pub(crate) fn due(
        &mut self,
        belief: &Belief,
        standing: &Standing,
        readings: &Readings,
        repeat: bool,
    ) -> Result<Option<Due>> {
        let (mut review, mut disputed) = (false, false);
        let first = self.rules.second_opinion_after;
        if let Some(quote) = standing.quote.filter(|_| first > 0) {
            let mut tally = self.get_or_default(TALLIES, &[&belief.id, &quote])?;
            tally.statements += u64::from(!repeat);
            self.put(TALLIES, &[&belief.id, &quote], &tally);
            disputed = tally.overturned && standing.status != Status::Contested;
            review = disputed || tally.has_reached_next_review(first);
        }
        let left_waiting = belief.due_since.is_some()
            && !standing.status.is_settled()
            && standing.reason != Reason::Ruling;
        let trigger = if readings.gate.fired || left_waiting {
            Trigger::Gate
        } else if review {
            Trigger::SecondOpinion
        } else if readings.spot_check {
            Trigger::SpotCheck
        } else {
            return Ok(None);
        };
        let review = review || trigger == Trigger::SpotCheck;
        Ok(Some(Due {
            trigger,
            disputed,
            review,
        }))
    }

    /// Records that an audit of a belief that leaned on `quote` has been made or handed over.
    pub(crate) fn review(&mut self, belief: &str, quote: Digest, overturned: bool) -> Result<()> {
        let mut tally = self.get_or_default(TALLIES, &[&belief, &quote])?;
        tally.reviewed_at = tally.statements;
        tally.overturned |= overturned;
        self.put(TALLIES, &[&belief, &quote], &tally);
        Ok(())
    }

    /// Aims `order` past what the belief has, or past what its recent searches have read.
    /// Returns `false` if those have gone deep enough for their outcome to be reused.
    pub(crate) fn aim(
        &mut self,
        order: &mut AuditOrder,
        belief: &Belief,
        standing: &Standing,
        due: &Due,
        retriever_revision: u64,
    ) -> Result<bool> {
        if standing.status.is_settled() {
            if due.review {
                let ids = standing.parts().filter_map(Part::id).map(str::to_owned);
                order.exclude = ids.collect::<BTreeSet<_>>().into_iter().collect();
                order.held = standing.parts().map(|part| part.sentence).collect();
            }
            return Ok(true);
        }
        let search = self.search_for(belief, retriever_revision)?;
        order.round = Some(search.round());
        order.exclude = search.read;
        Ok(search.rounds < self.rules.search_depth)
    }

    /// Takes an audit's `outcome` into its belief's waiting time and search.
    pub(crate) fn note_outcome(
        &self,
        belief: &mut Belief,
        order: &AuditOrder,
        outcome: Outcome,
        read: &[String],
    ) {
        if outcome.is_complete() {
            belief.audits += 1;
            belief.due_since = None;
        } else if order.trigger != Trigger::SpotCheck {
            belief.due_since.get_or_insert(self.now);
        }
        if let (Outcome::NothingFound, Some((round, revision))) = (outcome, order.round) {
            let mut search = self.recent_search(belief, revision);
            // Audits that ran side by side are one round.
            if search.rounds == round {
                search.rounds += 1;
                search.read.extend_from_slice(read);
                search.at = self.now;
                belief.search = Some(search);
            }
        }
    }

    pub(crate) fn search_for(
        &mut self,
        belief: &Belief,
        retriever_revision: u64,
    ) -> Result<Search> {
        let revision = retriever_revision.wrapping_add(self.counters()?.reinstatements);
        Ok(self.recent_search(belief, revision))
    }

    fn recent_search(&self, belief: &Belief, revision: u64) -> Search {
        let recent = belief.search.clone().filter(|search| {
            search.revision == revision && !has_passed(self.rules.reuse_for, search.at, self.now)
        });
        recent.unwrap_or(Search {
            rounds: 0,
            read: Vec::new(),
            revision,
            at: self.now,
        })
    }
}
