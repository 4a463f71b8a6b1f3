//! The live gate beside its shadows.
//!
//! Each decision becomes an [`Observation`]. A [`Tally`] adds them up, in whole numbers, so that
//! tallies can be stored, merged and exactly undone. [`Tally::comparison`] reads the result.

mod catches;
mod replay;
mod report;
mod starvation;
mod tally;

use std::collections::BTreeMap;

use crate::{Gate, LiveReading, Outcome, Reading, Status, Trigger};

pub use catches::{Estimate, wilson};
pub use replay::{Replay, SweepPoint};
pub use report::{Comparison, Cost, Disagreement, GateReport};
pub use starvation::Neglect;
pub use tally::Tally;

/// What a comparison needs to know about one decision.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    /// The live gate.
    pub gate: LiveReading,
    /// The other gates.
    pub shadows: &'a BTreeMap<Gate, Option<Reading>>,
    /// The status that the gates saw.
    pub status_before_audit: Status,
    /// The status after any audit.
    pub status: Status,
    /// The audit that was called for, whichever gate was live at the time.
    pub audit: Option<(Trigger, Outcome)>,
    /// Whether an earlier retrieval served that audit.
    pub reused: bool,
    /// The chance that a decision with no other audit had of a spot check.
    pub spot_check_rate: f64,
    /// Verifier time spent on the turn's own evidence.
    pub attribution_seconds: f64,
    /// Verifier time spent on what the audit retrieved.
    pub audit_seconds: f64,
}

impl Observation<'_> {
    /// What `gate` did or would have done. `None` if its signal was missing.
    pub fn reading(&self, gate: Gate) -> Option<Reading> {
        if gate != self.gate.name {
            return *self.shadows.get(&gate)?;
        }
        Some(Reading {
            probability: self.gate.probability?,
            fired: self.gate.fired,
        })
    }
}

/// Fractions are counted in millionths.
const MILLION: f64 = 1e6;

fn millionths(value: f64) -> i64 {
    (value * MILLION).round() as i64
}

/// Sums wrap, so that subtraction undoes addition whatever the totals were in between.
fn add_scaled(sums: &mut [i64], terms: &[i64], sign: i64) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = sum.wrapping_add(term.wrapping_mul(sign));
    }
}
