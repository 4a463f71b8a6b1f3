use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// What the evidence says about a claim.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Supported.
    Paid,
    /// Nothing decides it.
    Unpaid,
    /// It could not be checked.
    Unchecked,
    /// Contradicted.
    Refuted,
    /// Supported and contradicted.
    Contested,
    /// A greeting, refusal, question, hand-off or code.
    NotAClaim,
}

impl Status {
    /// Whether evidence has spoken, either way.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Paid | Self::Refuted | Self::Contested)
    }
}
