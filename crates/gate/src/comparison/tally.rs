use serde::{Deserialize, Serialize};
use strum::{EnumCount, VariantArray};

use super::catches::Catches;
use super::{Neglect, Observation, add_scaled, millionths};
use crate::{Gate, Outcome, Status, Trigger};

#[derive(Clone, Copy, EnumCount)]
pub(super) enum Total {
    Decisions,
    /// Audits that ended on a retrieval of their own.
    Retrievals,
    AttributionMicros,
    AuditMicros,
}

#[derive(Clone, Copy, EnumCount)]
pub(super) enum PerGate {
    Live,
    HadSignal,
    Fired,
    FiredOnPaid,
    FiredOnReuse,
    ProbabilityMillionths,
    Starved,
    // These four count only decisions on which the live gate had its signal too.
    Both,
    OnlyLive,
    OnlyThis,
    Neither,
}

/// Its counts, then the refutations where it fired, and where it did not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct GateTally(
    [i64; PerGate::COUNT],
    pub(super) Catches,
    pub(super) Catches,
);

impl GateTally {
    pub(super) fn get(&self, count: PerGate) -> u64 {
        self.0[count as usize] as u64
    }

    fn count(&mut self, gate: Gate, seen: &Observation, catches: &Catches) {
        let mut add = |count: PerGate, amount: i64| self.0[count as usize] += amount;
        add(PerGate::Live, (gate == seen.gate.name).into());
        let Some(reading) = seen.reading(gate) else {
            return;
        };
        add(PerGate::HadSignal, 1);
        add(
            PerGate::ProbabilityMillionths,
            millionths(reading.probability),
        );
        if seen.gate.probability.is_some() {
            let pair = match (seen.gate.fired, reading.fired) {
                (true, true) => PerGate::Both,
                (true, false) => PerGate::OnlyLive,
                (false, true) => PerGate::OnlyThis,
                (false, false) => PerGate::Neither,
            };
            add(pair, 1);
        }
        if reading.fired {
            add(PerGate::Fired, 1);
            add(
                PerGate::FiredOnPaid,
                (seen.status_before_audit == Status::Paid).into(),
            );
            add(PerGate::FiredOnReuse, seen.reused.into());
            self.1.add(catches, 1);
        } else {
            self.2.add(catches, 1);
        }
    }
}

/// Sums over decisions. It is stored by position, so its enums' order is part of the schema.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    totals: [i64; Total::COUNT],
    pub(super) statuses: [i64; Status::VARIANTS.len()],
    pub(super) audits: [[i64; Outcome::VARIANTS.len()]; Trigger::VARIANTS.len()],
    pub(super) gates: [GateTally; Gate::ALL.len()],
}

impl Tally {
    /// Counts one more decision.
    pub fn count(&mut self, seen: &Observation) {
        let mut add = |total: Total, amount: i64| self.totals[total as usize] += amount;
        add(Total::Decisions, 1);
        add(
            Total::AttributionMicros,
            millionths(seen.attribution_seconds),
        );
        add(Total::AuditMicros, millionths(seen.audit_seconds));
        if let Some((trigger, outcome)) = seen.audit {
            add(
                Total::Retrievals,
                (outcome.is_complete() && !seen.reused).into(),
            );
            self.audits[trigger as usize][outcome as usize] += 1;
        }
        self.statuses[seen.status as usize] += 1;
        let catches = Catches::of(seen);
        for (tally, &gate) in self.gates.iter_mut().zip(Gate::ALL) {
            tally.count(gate, seen, &catches);
        }
    }

    /// Counts one more belief against each gate that starves it.
    pub fn count_starved(&mut self, neglect: Neglect) {
        for gate in neglect.starved_by() {
            self.gates[gate as usize].0[PerGate::Starved as usize] += 1;
        }
    }

    /// Adds what `other` has counted.
    pub fn add(&mut self, other: &Self) {
        self.add_scaled(other, 1);
    }

    /// Takes away what `other` has counted.
    pub fn subtract(&mut self, other: &Self) {
        self.add_scaled(other, -1);
    }

    /// How many decisions it has counted.
    pub fn decisions(&self) -> u64 {
        self.total(Total::Decisions)
    }

    pub(super) fn total(&self, total: Total) -> u64 {
        self.totals[total as usize] as u64
    }

    fn add_scaled(&mut self, other: &Self, sign: i64) {
        add_scaled(&mut self.totals, &other.totals, sign);
        add_scaled(&mut self.statuses, &other.statuses, sign);
        add_scaled(
            self.audits.as_flattened_mut(),
            other.audits.as_flattened(),
            sign,
        );
        for (gate, other) in self.gates.iter_mut().zip(&other.gates) {
            add_scaled(&mut gate.0, &other.0, sign);
            gate.1.add(&other.1, sign);
            gate.2.add(&other.2, sign);
        }
    }
}
