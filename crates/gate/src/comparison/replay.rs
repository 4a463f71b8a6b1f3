use std::collections::HashMap;

use serde::Serialize;

use super::catches::Catches;
use super::{Comparison, Estimate, Neglect, Observation, Tally};
use crate::{Draw, Gate, Policy, Provenance, Signals};

/// Confidence crowds towards 1, so the thresholds do too.
const THETAS: [f64; 16] = [
    0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.999, 1.0,
];

/// The threshold gate at one `θ`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SweepPoint {
    /// The threshold.
    pub theta: f64,
    /// How often it would fire.
    pub audits: u64,
    /// Contradictions that an audit finds where it would.
    pub refutations_caught: Estimate,
}

/// Reads logged decisions again, under other settings.
///
/// The gates are read afresh, from the logged signals and draws. Statuses and audits stay as
/// they were: another live gate would have led to another history, which no log can know.
#[derive(Debug, Default)]
pub struct Replay {
    tally: Tally,
    beliefs: HashMap<String, Neglect>,
    sweep: [(u64, Catches); THETAS.len()],
    changed: u64,
}

impl Replay {
    /// Decides one logged decision under `policy`. Decisions must come in the log's order.
    pub fn decide(
        &mut self,
        policy: &Policy,
        (signals, provenance, draw): (&Signals, &Provenance, Draw),
        belief: &str,
        logged: &Observation,
    ) {
        let readings = policy.decide(signals, provenance, draw);
        let seen = Observation {
            gate: readings.gate,
            shadows: &readings.shadows,
            ..*logged
        };
        self.changed += u64::from(seen.gate != logged.gate || seen.shadows != logged.shadows);
        self.tally.count(&seen);
        let neglect = self.beliefs.entry(belief.to_owned()).or_default();
        *neglect = neglect.after(&seen, signals.statements);

        let catches = Catches::of(logged);
        for ((audits, caught), theta) in self.sweep.iter_mut().zip(THETAS) {
            let policy = Policy { theta, ..*policy };
            let probability = Gate::Threshold.probability(&policy, signals, provenance);
            if probability.is_some_and(|probability| draw.fires(probability)) {
                *audits += 1;
                caught.add(&catches, 1);
            }
        }
    }

    /// On how many decisions any gate's reading differs from the logged one.
    pub fn changed(&self) -> u64 {
        self.changed
    }

    /// The gates side by side, as replayed.
    pub fn comparison(&self) -> Comparison {
        let mut tally = self.tally.clone();
        for &neglect in self.beliefs.values() {
            tally.count_starved(neglect);
        }
        tally.comparison()
    }

    /// The threshold gate's catches against its audits, as `θ` rises.
    pub fn sweep(&self) -> Vec<SweepPoint> {
        let point = |(&(audits, caught), theta): (&(u64, Catches), f64)| SweepPoint {
            theta,
            audits,
            refutations_caught: caught.estimate(),
        };
        self.sweep.iter().zip(THETAS).map(point).collect()
    }
}
