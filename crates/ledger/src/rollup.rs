//! Running sums of the decision log, so that a comparison need not read it.
//!
//! Each decision is counted in two rollups: the tenant's and its scope's. A rollup covers one
//! model, within one hour and one block of positions. So a long log has few rollups, and one that
//! a filter cuts through has few decisions to read again.

use jiff::Timestamp;
use paidup_gate::comparison::{Neglect, Observation, Tally};
use serde::{Deserialize, Serialize};

use crate::Decision;
use crate::book::{Book, Shelf, Sortable};
use crate::error::Result;
use crate::log::BELIEF_DECISIONS;
use crate::store::{Order, Table};

pub(crate) const ROLLUPS: Shelf<Rollup> = Shelf::new(Table::Rollups);
pub(crate) const NEGLECT: Shelf<(u64, Neglect)> = Shelf::new(Table::Neglect);

/// Stands for every scope. No scope's name is empty.
pub(crate) const ALL_SCOPES: &str = "";
pub(crate) const HOUR_SECONDS: i64 = 3600;
pub(crate) const BLOCK_POSITIONS: u64 = 1024;

#[derive(Serialize, Deserialize)]
pub(crate) struct Rollup {
    pub(crate) model: Option<String>,
    pub(crate) block: u64,
    /// Bounds on its decisions' times. Erasure does not narrow them.
    pub(crate) times: (Timestamp, Timestamp),
    pub(crate) tally: Tally,
}

impl Rollup {
    /// Whether a decision of its block is one of those that this rollup counts.
    pub(crate) fn counts(&self, decision: &Decision) -> bool {
        self.model == decision.model && hour(self.times.0).0 == hour(decision.at).0
    }
}

/// Starts the keys of the rollups of the hour that `at` is in.
pub(crate) fn hour(at: Timestamp) -> Sortable {
    Sortable(at.as_second().max(0) as u64 / HOUR_SECONDS as u64)
}

impl Decision {
    /// What a comparison sees of it. `None` only for a row that is not a claim, and so not ours.
    pub fn observation(&self) -> Option<Observation<'_>> {
        let (claim, audit) = (&self.claim, self.claim.audit.as_ref());
        Some(Observation {
            gate: claim.gate?,
            shadows: &claim.shadows,
            status_before_audit: claim.status_before_audit,
            status: claim.status,
            audit: audit.map(|audit| (audit.trigger, audit.outcome)),
            reused: audit.is_some_and(|audit| audit.reused),
            spot_check_rate: self.inputs.policy.spot_check,
            attribution_seconds: self.verifier_seconds - self.audit_verifier_seconds,
            audit_seconds: self.audit_verifier_seconds,
        })
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.observation().inspect(|seen| tally.count(seen));
        tally
    }
}

impl Book<'_> {
    /// Counts a decision that is new, or that replaces `before`.
    pub(crate) fn roll_up(&mut self, before: Option<&Decision>, decision: &Decision) -> Result<()> {
        let mut change = decision.tally();
        match before {
            Some(before) => change.subtract(&before.tally()),
            None => change.count_starved(self.pass_on_neglect(decision)?),
        }
        self.amend_rollups(decision, |tally| tally.add(&change))
    }

    /// Uncounts a decision that has left the log's indexes.
    pub(crate) fn roll_back(&mut self, decision: &Decision) -> Result<()> {
        let (counted, belief) = (self.counted_for(decision)?, decision.belief());
        self.amend_rollups(decision, |tally| tally.subtract(&counted))?;
        if self
            .first(BELIEF_DECISIONS, &[&belief], Order::Ascending)?
            .is_none()
        {
            self.delete(NEGLECT, &[&belief]);
            return Ok(());
        }
        if let Some((latest, neglect)) = self.get(NEGLECT, &[&belief])?
            && latest == decision.position
        {
            self.put(NEGLECT, &[&belief], &(latest, neglect.without_latest()));
        }
        Ok(())
    }

    /// What a decision adds to its rollups. A starved belief is counted at its latest decision.
    pub(crate) fn counted_for(&mut self, decision: &Decision) -> Result<Tally> {
        let mut tally = decision.tally();
        let (latest, neglect) = self.get_or_default(NEGLECT, &[&decision.belief()])?;
        if latest == decision.position {
            tally.count_starved(neglect);
        }
        Ok(tally)
    }

    /// Makes `decision` its belief's latest, and takes the belief's starvation off the one before.
    fn pass_on_neglect(&mut self, decision: &Decision) -> Result<Neglect> {
        let (latest, neglect) = self.get_or_default(NEGLECT, &[&decision.belief()])?;
        if neglect.starved_by().next().is_some() {
            let mut starved = Tally::default();
            starved.count_starved(neglect);
            let latest = self.decision(latest)?;
            self.amend_rollups(&latest, |tally| tally.subtract(&starved))?;
        }
        let statements = decision.inputs.signals.statements;
        let seen = decision.observation();
        let neglect = seen.map_or(neglect, |seen| neglect.after(&seen, statements));
        self.put(
            NEGLECT,
            &[&decision.belief()],
            &(decision.position, neglect),
        );
        Ok(neglect)
    }

    fn amend_rollups(&mut self, decision: &Decision, change: impl Fn(&mut Tally)) -> Result<()> {
        let (at, block) = (decision.at, decision.position / BLOCK_POSITIONS);
        let model = self.digester.digest(&decision.model);
        let place = format!("{}{}{model}", hour(at), Sortable(block));
        self.expect(ROLLUPS, &[&decision.scope, &place]);
        for scope in [ALL_SCOPES, &decision.scope] {
            let mut rollup = self
                .get(ROLLUPS, &[&scope, &place])?
                .unwrap_or_else(|| Rollup {
                    model: decision.model.clone(),
                    times: (at, at),
                    block,
                    tally: Tally::default(),
                });
            rollup.times = (rollup.times.0.min(at), rollup.times.1.max(at));
            change(&mut rollup.tally);
            match rollup.tally.decisions() {
                0 => self.delete(ROLLUPS, &[&scope, &place]),
                _ => self.put(ROLLUPS, &[&scope, &place], &rollup),
            }
        }
        Ok(())
    }
}
