//! What a caller is told about a turn.

use std::collections::BTreeMap;

use paidup_gate::{Gate, LiveReading, Outcome, Reading, Status, Trigger};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// The result of checking one turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurnResult {
    /// The turn's id.
    pub id: String,
    /// Its scope.
    pub scope: String,
    /// Its claims, in the order of the answer.
    pub claims: Vec<ClaimResult>,
}

/// The result for one claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClaimResult {
    /// The claim, as the answer words it.
    pub text: String,
    /// Where it starts in the answer, in code points.
    pub start: usize,
    /// Where it ends, exclusive.
    pub end: usize,
    /// The belief that it states. `None` if it is not a claim.
    pub belief: Option<String>,
    /// Its status after any audit.
    pub status: Status,
    /// The status that the gates saw.
    pub status_before_audit: Status,
    /// Why it has its status.
    pub reason: Reason,
    /// The cause in words, and what can be done about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The verifier's probability that the evidence supports it. `None` if it was not checked.
    pub score: Option<f64>,
    /// The model's confidence, if it gave a signal.
    pub confidence: Option<f64>,
    /// The part of the confidence that evidence has paid for.
    pub paid: f64,
    /// The rest of the confidence, which is taken as 1 when there is no signal.
    pub free: f64,
    /// The live receipts, strongest first.
    pub receipts: Vec<Receipt>,
    /// What the live gate did.
    pub gate: Option<LiveReading>,
    /// What the other gates would have done. One whose signal is missing is `None`.
    pub shadows: BTreeMap<Gate, Option<Reading>>,
    /// The audit, if one was called for.
    pub audit: Option<Audit>,
}

impl ClaimResult {
    /// A stretch of an answer on which nothing has been decided.
    pub fn not_a_claim(text: String, start: usize, end: usize) -> Self {
        Self {
            text,
            start,
            end,
            belief: None,
            status: Status::NotAClaim,
            status_before_audit: Status::NotAClaim,
            reason: Reason::NotAClaim,
            detail: None,
            score: None,
            confidence: None,
            paid: 0.0,
            free: 0.0,
            receipts: Vec::new(),
            gate: None,
            shadows: BTreeMap::new(),
            audit: None,
        }
    }
}

/// Which way a quote bears on a belief.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stance {
    /// For it.
    Supports,
    /// Against it.
    Contradicts,
}

/// A record that a quoted part of the evidence supports a belief, or contradicts it.
///
/// When several sentences decide a claim together, each has a receipt of their joint strength.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// Which way it bears.
    pub stance: Stance,
    /// The passage's id, or else its place in its turn or audit, such as `evidence[0]`.
    pub passage: String,
    /// The passage's source.
    pub source: Option<String>,
    /// The words that decide it.
    pub quote: String,
    /// The verifier's probability for the stance.
    pub strength: f64,
    /// Whether this turn is the first in its scope to bring this quote for this belief.
    pub new: bool,
}

/// An audit that was called for, and how it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    /// Why it was called for.
    pub trigger: Trigger,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether an earlier retrieval, or its outcome, served in place of a new one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    /// What the application should retrieve, when the outcome is `requested`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// What went wrong, when the outcome is `failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Why a claim has its status.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// Paid: evidence supports it.
    Supported,
    /// Refuted: evidence contradicts it.
    Contradicted,
    /// Contested: evidence does both.
    Conflicting,
    /// An administrator ruled on the belief.
    Ruling,
    /// Unpaid: the turn brought no evidence.
    NoEvidence,
    /// Unpaid: the evidence does not decide it.
    NotSupported,
    /// Unpaid: the evidence only repeats what the model said.
    Echo,
    /// Unpaid: only the user says so.
    UserSaid,
    /// Unpaid: its source is revoked.
    Revoked,
    /// Unpaid: its receipt is too old.
    Expired,
    /// Unpaid: its passage has changed since.
    Superseded,
    /// Unchecked: the verifier does not know the language.
    Language,
    /// Unchecked: the claim or its turn is past a size limit.
    TooLong,
    /// Unchecked: the verifier failed.
    VerifierFailed,
    /// Unchecked: the verifier ran late.
    TimedOut,
    /// Unchecked: the turn was shed under load.
    Overloaded,
    /// There is nothing to check.
    NotAClaim,
}

impl Reason {
    pub(crate) fn advice(self) -> Option<&'static str> {
        match self {
            Self::Echo => Some(
                "The evidence repeats the model's own earlier words. If it is independent, give \
                 it origin \"source\": on the passage, or in the settings of its tool, fence or \
                 retriever.",
            ),
            Self::UserSaid => Some("Only the user says so. Set trust_user to let that pay."),
            _ => None,
        }
    }
}
