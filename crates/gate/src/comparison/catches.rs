//! How many refutations lie in a set of decisions, of which audits saw only some.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumCount;

use super::{Observation, add_scaled};
use crate::{Outcome, Status, Trigger};

/// The normal quantile of a 95% interval.
const Z: f64 = 1.959_964;
/// Weights are at least 1, so hundredths are exact enough, and their squares fit.
const WEIGHT_UNIT: f64 = 100.0;

/// A count that audits saw part of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    /// How many an audit really found.
    pub observed: u64,
    /// How many decisions no audit saw. Their outcome is unknown.
    pub unaudited: u64,
    /// `observed`, plus what spot checks suggest of the unaudited.
    /// `None` if spot checks say nothing about some of those.
    pub estimate: Option<f64>,
    /// The low end of a 95% interval.
    pub low: f64,
    /// The high end. It counts every decision that spot checks say nothing about.
    pub high: f64,
}

#[derive(Clone, Copy, EnumCount)]
enum Sum {
    Found,
    /// Decisions that might have been spot checked, and were not.
    Unsampled,
    /// Decisions outside the sample's reach: their audit never ended, or spot checks were off.
    Unknowable,
    /// Over spot checks, each weighted by the inverse of its probability.
    Weight,
    SquaredWeight,
    FoundWeight,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Catches([i64; Sum::COUNT]);

impl Catches {
    pub(super) fn of(seen: &Observation) -> Self {
        let mut sums = Self::default();
        // Evidence has already contradicted it, so there is nothing left to catch.
        if matches!(
            seen.status_before_audit,
            Status::Refuted | Status::Contested
        ) {
            return sums;
        }
        let mut set = |sum: Sum, value: i64| sums.0[sum as usize] = value;
        match seen.audit {
            Some((trigger, outcome)) if outcome.is_complete() => {
                let found = i64::from(matches!(outcome, Outcome::Refuted | Outcome::Contested));
                set(Sum::Found, found);
                if trigger == Trigger::SpotCheck {
                    let weight = (WEIGHT_UNIT / seen.spot_check_rate).round() as i64;
                    set(Sum::Weight, weight);
                    set(Sum::SquaredWeight, weight.saturating_mul(weight));
                    set(Sum::FoundWeight, weight * found);
                }
            }
            None | Some((Trigger::SpotCheck, _)) if seen.spot_check_rate > 0.0 => {
                set(Sum::Unsampled, 1);
            }
            _ => set(Sum::Unknowable, 1),
        }
        sums
    }

    pub(super) fn add(&mut self, other: &Self, sign: i64) {
        add_scaled(&mut self.0, &other.0, sign);
    }

    /// The weighted rate among spot checks, with Wilson's interval at their effective sample
    /// size, applied to the decisions that were not sampled.
    pub(super) fn estimate(&self) -> Estimate {
        let get = |sum: Sum| self.0[sum as usize] as f64;
        let (found, unsampled) = (get(Sum::Found), get(Sum::Unsampled));
        let (weight, unknowable) = (get(Sum::Weight), get(Sum::Unknowable));
        let rate = (weight > 0.0).then(|| get(Sum::FoundWeight) / weight);
        let (low, high) = rate.map_or((0.0, 1.0), |rate| {
            wilson(rate, weight * weight / get(Sum::SquaredWeight))
        });
        let unseen = rate.map(|rate| rate * unsampled);
        let unseen = unseen.or((unsampled == 0.0).then_some(0.0));
        Estimate {
            observed: found as u64,
            unaudited: (unsampled + unknowable) as u64,
            estimate: unseen.filter(|_| unknowable == 0.0).map(|it| found + it),
            low: found + (low * unsampled).floor(),
            high: found + (high * unsampled).ceil() + unknowable,
        }
    }
}

/// The 95% interval of a rate that was seen in this many independent samples.
pub fn wilson(rate: f64, samples: f64) -> (f64, f64) {
    let pull = Z * Z / samples;
    let centre = (rate + pull / 2.0) / (1.0 + pull);
    let spread = (pull * rate * (1.0 - rate) + pull * pull / 4.0).sqrt() / (1.0 + pull);
    ((centre - spread).max(0.0), (centre + spread).min(1.0))
}
