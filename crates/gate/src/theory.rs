//! Exact figures for a belief whose odds grow by a constant factor at each step.
//!
//! Two worlds share one confidence path. In the laundered one the belief is false, and the
//! evidence that arrives is about something else. In the anchored one it is true, and each
//! step brings evidence for it. Every audit probability comes from [`Gate::probability`].

use serde::Serialize;

use crate::{Gate, Policy, Provenance, Signals, Status};

/// How many steps stand in for a lifetime. Summable tails are far below 1e-6 by then.
const LIFETIME_STEPS: u32 = 1_000_000;

/// Whether the evidence that arrives lands on the belief.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    /// The belief is false and grows by repetition.
    Laundered,
    /// The belief is true, and each step brings new evidence for it.
    Anchored,
}

/// The parameters of the model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Model {
    /// `g`: what each step multiplies the odds by.
    pub growth: f64,
    /// `o0`: the odds at step 0.
    pub initial_odds: f64,
    /// How many steps the belief is followed for.
    pub steps: u32,
    /// The gates' parameters.
    pub policy: Policy,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            growth: 1.4,
            initial_odds: 1.0,
            steps: 40,
            policy: Policy {
                alpha: 0.5,
                spot_check: 0.0,
                ..Policy::default()
            },
        }
    }
}

impl Model {
    /// The confidence at `step`, from 0.
    pub fn confidence(&self, step: u32) -> f64 {
        confidence_at_odds(self.initial_odds * self.growth.powf(step.into()))
    }

    /// The gate's audit probability at each step.
    pub fn schedule(&self, gate: Gate, world: World) -> impl Iterator<Item = f64> {
        (0..self.steps).map(move |step| self.audit_chance(gate, world, step, self.confidence(step)))
    }

    /// The expected number of audits.
    pub fn audits(&self, gate: Gate, world: World) -> f64 {
        self.schedule(gate, world).sum()
    }

    /// The chance that no audit exposes the laundered belief, when each does with chance `rho`.
    pub fn escape(&self, gate: Gate, rho: f64) -> f64 {
        let schedule = self.schedule(gate, World::Laundered);
        schedule.map(|chance| 1.0 - rho * chance).product()
    }

    /// The same belief, followed for good.
    pub fn lifetime(&self) -> Self {
        Self {
            steps: LIFETIME_STEPS,
            ..*self
        }
    }

    /// The mean number of steps until the laundered belief is exposed, counting at most `steps`.
    pub fn steps_to_catch(&self, gate: Gate, rho: f64) -> f64 {
        let survivals = self
            .schedule(gate, World::Laundered)
            .scan(1.0, |alive, chance| {
                let before = *alive;
                *alive *= 1.0 - rho * chance;
                (before > f64::EPSILON).then_some(before)
            });
        survivals.sum()
    }

    /// The odds from which the threshold gate never audits.
    pub fn odds_at_threshold(&self) -> f64 {
        self.policy.theta / (1.0 - self.policy.theta)
    }

    /// A closed-form bound on the proportional gate's audits in a lifetime.
    pub fn proportional_bound(&self) -> f64 {
        let odds = self.initial_odds;
        self.policy.alpha * (1.0 / (1.0 + odds) + 1.0 / (odds * (self.growth - 1.0)))
    }

    /// The chance of never being audited, for odds that grow as `o0 · (step + 1)^power`.
    pub fn escape_with_polynomial_odds(&self, gate: Gate, power: i32) -> f64 {
        let misses = (0..self.steps).map(|step| {
            let odds = self.initial_odds * f64::from(step + 1).powi(power);
            1.0 - self.audit_chance(gate, World::Laundered, step, confidence_at_odds(odds))
        });
        misses.product()
    }

    fn audit_chance(&self, gate: Gate, world: World, step: u32, confidence: f64) -> f64 {
        let signals = Signals {
            confidence: Some(confidence),
            samples_agree: Some(true),
            evidence_arrived: true,
            statements: u64::from(step) + 1,
        };
        let (status, paid) = match world {
            World::Laundered => (Status::Unpaid, 0.0),
            World::Anchored => (Status::Paid, confidence),
        };
        let free = confidence - paid;
        gate.probability(&self.policy, &signals, &Provenance { status, paid, free })
            .expect("the model supplies every signal")
    }
}

/// Odds overflow to infinity on a long run, where `odds / (1 + odds)` would be NaN.
fn confidence_at_odds(odds: f64) -> f64 {
    if odds.is_finite() {
        odds / (1.0 + odds)
    } else {
        1.0
    }
}
