use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Draw, Gate, Provenance, Signals};

/// Which gate is live, and the parameters of them all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The gate that triggers audits. All the others are shadows.
    pub live: Gate,
    /// `α`: scales the attribution, unpaid-share, proportional and floor gates.
    pub alpha: f64,
    /// `θ`: the threshold gate audits confidence under this.
    pub theta: f64,
    /// The floor gate's least probability.
    pub q_min: f64,
    /// The uniform gate's probability.
    pub uniform: f64,
    /// The cadence gate audits every this many statements.
    pub cadence: u64,
    /// The share of decisions that are audited although the live gate did not fire.
    pub spot_check: f64,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            live: Gate::Attribution,
            alpha: 1.0,
            theta: 0.9,
            q_min: 0.05,
            uniform: 0.25,
            cadence: 5,
            spot_check: 0.01,
        }
    }
}

/// What a shadow would have done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// Its audit probability.
    pub probability: f64,
    /// Whether the shared draw fell under that.
    pub fired: bool,
}

/// What the live gate did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LiveReading {
    /// The gate.
    pub name: Gate,
    /// Its audit probability, or `None` if its signal was missing. It then does not fire.
    pub probability: Option<f64>,
    /// Whether it called for an audit.
    pub fired: bool,
}

/// Every gate's answer to one statement of a belief.
#[derive(Clone, Debug, PartialEq)]
pub struct Readings {
    /// The live gate.
    pub gate: LiveReading,
    /// The other gates. One whose signal is missing is `None`.
    pub shadows: BTreeMap<Gate, Option<Reading>>,
    /// Whether the live gate did not fire and the decision was sampled for a spot check.
    pub spot_check: bool,
}

impl Policy {
    /// Reads all gates against one draw.
    pub fn decide(&self, signals: &Signals, provenance: &Provenance, draw: Draw) -> Readings {
        let read = |gate: Gate| {
            let probability = gate.probability(self, signals, provenance)?;
            let fired = draw.fires(probability);
            Some(Reading { probability, fired })
        };
        let live = read(self.live);
        let fired = live.is_some_and(|reading| reading.fired);
        let shadows = Gate::ALL.iter().filter(|&&gate| gate != self.live);
        Readings {
            gate: LiveReading {
                name: self.live,
                probability: live.map(|reading| reading.probability),
                fired,
            },
            shadows: shadows.map(|&gate| (gate, read(gate))).collect(),
            spot_check: !fired && draw.is_sampled(self.spot_check),
        }
    }

    /// Names every parameter that is out of range.
    pub fn mistakes(&self) -> Vec<String> {
        let probabilities = [
            ("alpha", self.alpha),
            ("theta", self.theta),
            ("q_min", self.q_min),
            ("uniform", self.uniform),
            ("spot_check", self.spot_check),
        ];
        let mut mistakes: Vec<String> = probabilities
            .into_iter()
            .filter(|(_, value)| !(0.0..=1.0).contains(value))
            .map(|(name, value)| format!("{name} must be between 0 and 1, not {value}"))
            .collect();
        if self.cadence == 0 {
            mistakes.push("cadence must be at least 1".into());
        }
        mistakes
    }
}
