//! What a tenant knows about a belief across its scopes.

use jiff::Timestamp;
use paidup_gate::Status;
use serde::{Deserialize, Serialize};

use crate::account::ACCOUNTS;
use crate::book::{Book, Key, Shelf, Sortable};
use crate::error::Result;
use crate::oversight::RULINGS;
use crate::rollup::NEGLECT;
use crate::schedule::{Search, TALLIES};
use crate::store::Table;
use crate::{Digest, Wording};

pub(crate) const BELIEFS: Shelf<Belief> = Shelf::new(Table::Beliefs);
pub(crate) const URGENCY: Shelf<String> = Shelf::new(Table::Urgency);
const ALIASES: Shelf<String> = Shelf::new(Table::Aliases);
const NEIGHBOURS: Shelf<Vec<String>> = Shelf::new(Table::Neighbours);

/// Keeps the cost of matching a paraphrase constant, however many beliefs there are.
const BELIEFS_PER_NEIGHBOURHOOD: usize = 4;
/// An older wording is matched afresh if it returns.
const ALIASES_PER_BELIEF: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Belief {
    pub(crate) id: String,
    /// Its earliest statement that has not been erased.
    pub(crate) text: String,
    pub(crate) first_stated_at: Timestamp,
    pub(crate) statements: u64,
    /// Audits that came to an end.
    pub(crate) audits: u64,
    /// The position of its last decision, and the status there.
    pub(crate) last: (u64, Status),
    /// Since when an audit of it has been waiting.
    pub(crate) due_since: Option<Timestamp>,
    pub(crate) search: Option<Search>,
    /// The neighbourhoods that it joined, and the other wordings that lead to it, newest first.
    pub(crate) neighbourhoods: Vec<Digest>,
    pub(crate) aliases: Vec<Digest>,
}

/// The id that a wording has unless it was matched to an earlier belief.
pub(crate) fn own_id(wording: Digest) -> String {
    format!("b_{:020x}", wording.0 >> 48)
}

/// Sorts statuses by how much they need a person's attention.
pub(crate) fn urgency(status: Status) -> u8 {
    match status {
        Status::Refuted => 0,
        Status::Contested => 1,
        Status::Unpaid => 2,
        Status::Unchecked => 3,
        Status::Paid | Status::NotAClaim => 4,
    }
}

impl Book<'_> {
    /// The belief that this exact wording has stated before.
    pub(crate) fn belief_worded(&mut self, wording: Digest) -> Result<Option<Belief>> {
        if let Some(belief) = self.get(BELIEFS, &[&own_id(wording)])? {
            return Ok(Some(belief));
        }
        match self.get(ALIASES, &[&wording])? {
            Some(id) => self.get(BELIEFS, &[&id]),
            None => Ok(None),
        }
    }

    pub(crate) fn alias(&mut self, wording: Digest, belief: &mut Belief) {
        self.put(ALIASES, &[&wording], &belief.id);
        belief.aliases.insert(0, wording);
        for oldest in belief
            .aliases
            .drain(belief.aliases.len().min(ALIASES_PER_BELIEF)..)
        {
            self.delete(ALIASES, &[&oldest]);
        }
    }

    /// Saves round trips for the rows that a claim in this wording is likely to need.
    pub(crate) fn expect_belief(&mut self, scope: &str, wording: &Wording) {
        if self.tables.is_remote() {
            let id = own_id(wording.digest);
            self.expect(BELIEFS, &[&id]);
            self.expect(ALIASES, &[&wording.digest]);
            self.expect(ACCOUNTS, &[&scope, &id]);
            self.expect(RULINGS, &[&id]);
            self.expect(NEGLECT, &[&id]);
            for neighbourhood in &wording.neighbourhoods {
                self.expect(NEIGHBOURS, &[neighbourhood]);
            }
        }
    }

    pub(crate) fn neighbours(&mut self, neighbourhoods: &[Digest]) -> Result<Vec<Belief>> {
        let mut beliefs: Vec<Belief> = Vec::new();
        for neighbourhood in neighbourhoods {
            for id in self.get_or_default(NEIGHBOURS, &[neighbourhood])? {
                if beliefs.iter().all(|belief| belief.id != id) {
                    beliefs.extend(self.get(BELIEFS, &[&id])?);
                }
            }
        }
        Ok(beliefs)
    }

    pub(crate) fn join_neighbourhoods(
        &mut self,
        id: &str,
        neighbourhoods: &[Digest],
    ) -> Result<()> {
        for neighbourhood in neighbourhoods {
            let mut ids = self.get_or_default(NEIGHBOURS, &[neighbourhood])?;
            ids.insert(0, id.to_owned());
            ids.truncate(BELIEFS_PER_NEIGHBOURHOOD);
            self.put(NEIGHBOURS, &[neighbourhood], &ids);
        }
        Ok(())
    }

    pub(crate) fn save_belief(&mut self, belief: &Belief) -> Result<()> {
        if let Some(before) = self.get(BELIEFS, &[&belief.id])? {
            self.rank(&before, false);
        }
        self.rank(belief, true);
        self.put(BELIEFS, &[&belief.id], belief);
        Ok(())
    }

    /// Changes a belief that is known to exist.
    pub(crate) fn amend_belief(
        &mut self,
        id: &str,
        change: impl FnOnce(&mut Belief),
    ) -> Result<()> {
        let mut belief = self.follow(BELIEFS, &[&id])?;
        change(&mut belief);
        self.save_belief(&belief)
    }

    pub(crate) fn delete_belief(&mut self, id: &str) -> Result<()> {
        let belief = self.follow(BELIEFS, &[&id])?;
        self.rank(&belief, false);
        for wording in &belief.aliases {
            self.delete(ALIASES, &[wording]);
        }
        for neighbourhood in &belief.neighbourhoods {
            let mut ids = self.get_or_default(NEIGHBOURS, &[neighbourhood])?;
            ids.retain(|other| other != id);
            self.put_list(NEIGHBOURS, &[neighbourhood], &ids);
        }
        self.drain(TALLIES, &[&id])?;
        self.delete(BELIEFS, &[&id]);
        Ok(())
    }

    fn rank(&mut self, belief: &Belief, listed: bool) {
        // One part, so that a page's cursor holds no separator.
        let most_stated_first = Sortable(!belief.statements);
        let rank = format!("{}{most_stated_first}{}", urgency(belief.last.1), belief.id);
        let key: Key = &[&rank];
        if listed {
            self.put(URGENCY, key, &belief.id);
        } else {
            self.delete(URGENCY, key);
        }
    }
}
