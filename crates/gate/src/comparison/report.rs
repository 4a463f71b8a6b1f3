use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::tally::{PerGate, Total};
use super::{Estimate, MILLION, Tally};
use crate::{Gate, Outcome, Status, Trigger};

/// What happened to a set of decisions, and what each gate made of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// How many decisions: one for each claim.
    pub decisions: u64,
    /// Their statuses after any audit.
    pub statuses: BTreeMap<Status, u64>,
    /// The audits that were called for, by trigger and outcome.
    pub audits: BTreeMap<Trigger, BTreeMap<Outcome, u64>>,
    /// What was really spent, for all triggers.
    pub cost: Cost,
    /// Each gate's figures. A gate that never had its signal is `None`.
    pub gates: BTreeMap<Gate, Option<GateReport>>,
}

/// One gate, on the decisions where it had its signal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateReport {
    /// Whether it was the live gate for any decision.
    pub live: bool,
    /// Whether it cannot see attribution.
    pub blind: bool,
    /// The share of all decisions on which it had its signal.
    pub coverage: f64,
    /// How often it fired.
    pub audits: u64,
    /// The sum of its probabilities: `audits` without the luck of the draw.
    pub expected_audits: f64,
    /// How often it fired on a belief that was already paid.
    pub audits_of_paid: u64,
    /// Contradictions that an audit finds where it fired.
    pub refutations_caught: Estimate,
    /// Contradictions that an audit finds where it did not.
    pub refutations_missed: Estimate,
    /// Beliefs that were unpaid when last restated, and on which it has never fired.
    pub starved_beliefs: u64,
    /// How it differs from the live gate.
    pub disagreement: Disagreement,
    /// What it would cost alone.
    pub cost: Cost,
}

/// Which of two gates fired, on the decisions where both had their signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Disagreement {
    /// Both.
    pub both: u64,
    /// The live gate alone.
    pub only_live: u64,
    /// This gate alone.
    pub only_this: u64,
    /// Neither.
    pub neither: u64,
}

/// What auditing costs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// Audits that no earlier retrieval could serve.
    pub retrievals: u64,
    /// The verifier's time on those, and on every claim for a gate that reads attribution.
    pub verifier_seconds: f64,
}

impl Tally {
    /// Reads the tally.
    pub fn comparison(&self) -> Comparison {
        let by_outcome = self.audits.iter().map(|row| named(Outcome::VARIANTS, row));
        let verifier_micros = self.total(Total::AttributionMicros) + self.total(Total::AuditMicros);
        Comparison {
            decisions: self.decisions(),
            statuses: self.statuses(),
            audits: Trigger::VARIANTS.iter().copied().zip(by_outcome).collect(),
            cost: Cost {
                retrievals: self.total(Total::Retrievals),
                verifier_seconds: verifier_micros as f64 / MILLION,
            },
            gates: Gate::ALL.iter().map(|&it| (it, self.report(it))).collect(),
        }
    }

    /// How many decisions ended in each status.
    pub fn statuses(&self) -> BTreeMap<Status, u64> {
        let mut statuses = named(Status::VARIANTS, &self.statuses);
        statuses.remove(&Status::NotAClaim);
        statuses
    }

    /// How many audits each trigger called for.
    pub fn audits(&self) -> BTreeMap<Trigger, u64> {
        named(Trigger::VARIANTS, &self.audits.map(|row| row.iter().sum()))
    }

    fn report(&self, gate: Gate) -> Option<GateReport> {
        let tally = &self.gates[gate as usize];
        let retrievals = tally.get(PerGate::Fired) - tally.get(PerGate::FiredOnReuse);
        let micros_per_retrieval =
            self.total(Total::AuditMicros) as f64 / self.total(Total::Retrievals).max(1) as f64;
        let mut micros = retrievals as f64 * micros_per_retrieval;
        if !gate.is_blind() {
            micros += self.total(Total::AttributionMicros) as f64;
        }
        (tally.get(PerGate::HadSignal) > 0).then(|| GateReport {
            live: tally.get(PerGate::Live) > 0,
            blind: gate.is_blind(),
            coverage: tally.get(PerGate::HadSignal) as f64 / self.decisions() as f64,
            audits: tally.get(PerGate::Fired),
            expected_audits: tally.get(PerGate::ProbabilityMillionths) as f64 / MILLION,
            audits_of_paid: tally.get(PerGate::FiredOnPaid),
            refutations_caught: tally.1.estimate(),
            refutations_missed: tally.2.estimate(),
            starved_beliefs: tally.get(PerGate::Starved),
            disagreement: Disagreement {
                both: tally.get(PerGate::Both),
                only_live: tally.get(PerGate::OnlyLive),
                only_this: tally.get(PerGate::OnlyThis),
                neither: tally.get(PerGate::Neither),
            },
            cost: Cost {
                retrievals,
                verifier_seconds: micros.round() / MILLION,
            },
        })
    }
}

fn named<K: Copy + Ord>(names: &[K], counts: &[i64]) -> BTreeMap<K, u64> {
    let counts = counts.iter().map(|&count| count as u64);
    names.iter().copied().zip(counts).collect()
}
