use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{Policy, Status};

/// A rule that gives an audit probability.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Gate {
    /// `α` if no evidence has settled the belief, whatever the confidence.
    #[default]
    Attribution,
    /// `α · free / (paid + free)`, and `α` when nothing is paid.
    UnpaidShare,
    /// 1 if the confidence is under `θ`.
    Threshold,
    /// `α · (1 − confidence)`.
    Proportional,
    /// The proportional gate, but at least `q_min`.
    Floor,
    /// 1 if sampled answers disagree on the claim.
    Agreement,
    /// 1 if the turn brought no evidence at all.
    Activity,
    /// A constant.
    Uniform,
    /// 1 on every nth statement.
    Cadence,
}

/// All that a blind gate may read. Nothing here tells whether evidence landed on the belief.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signals {
    /// The model's confidence in the claim.
    pub confidence: Option<f64>,
    /// Whether all sampled answers agree with the claim.
    pub samples_agree: Option<bool>,
    /// Whether the turn brought any evidence, about anything.
    pub evidence_arrived: bool,
    /// How many turns have stated the belief, this one included.
    pub statements: u64,
}

/// What evidence has done for the belief.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    /// The belief's status.
    pub status: Status,
    /// The part of the confidence that evidence has paid for.
    pub paid: f64,
    /// The rest of the confidence.
    pub free: f64,
}

/// The function types hold each gate to its class: a blind one is never handed provenance.
enum Rule {
    Blind(fn(&Policy, &Signals) -> Option<f64>),
    Attributing(fn(&Policy, &Provenance) -> f64),
}

impl Gate {
    /// Every gate.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether the gate reads only [`Signals`].
    pub fn is_blind(self) -> bool {
        matches!(self.rule(), Rule::Blind(_))
    }

    /// The audit probability, or `None` when the gate's signal is missing.
    pub fn probability(
        self,
        policy: &Policy,
        signals: &Signals,
        provenance: &Provenance,
    ) -> Option<f64> {
        match self.rule() {
            Rule::Blind(rule) => rule(policy, signals),
            Rule::Attributing(rule) => Some(rule(policy, provenance)),
        }
    }

    fn rule(self) -> Rule {
        match self {
            Self::Attribution => Rule::Attributing(attribution),
            Self::UnpaidShare => Rule::Attributing(unpaid_share),
            Self::Threshold => {
                Rule::Blind(|policy, signals| Some((signals.confidence? < policy.theta).into()))
            }
            Self::Proportional => Rule::Blind(proportional),
            Self::Floor => Rule::Blind(|policy, signals| {
                Some(proportional(policy, signals)?.max(policy.q_min))
            }),
            Self::Agreement => Rule::Blind(|_, signals| Some((!signals.samples_agree?).into())),
            Self::Activity => Rule::Blind(|_, signals| Some((!signals.evidence_arrived).into())),
            Self::Uniform => Rule::Blind(|policy, _| Some(policy.uniform)),
            Self::Cadence => Rule::Blind(|policy, signals| {
                Some(signals.statements.is_multiple_of(policy.cadence).into())
            }),
        }
    }
}

fn attribution(policy: &Policy, provenance: &Provenance) -> f64 {
    match provenance.status {
        Status::Unpaid | Status::Unchecked => policy.alpha,
        Status::Paid | Status::Refuted | Status::Contested | Status::NotAClaim => 0.0,
    }
}

fn unpaid_share(policy: &Policy, &Provenance { paid, free, .. }: &Provenance) -> f64 {
    if paid > 0.0 {
        policy.alpha * free / (paid + free)
    } else {
        policy.alpha
    }
}

fn proportional(policy: &Policy, signals: &Signals) -> Option<f64> {
    Some(policy.alpha * (1.0 - signals.confidence?))
}
