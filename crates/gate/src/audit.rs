use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// Why an audit was called for.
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
pub enum Trigger {
    /// The live gate fired.
    Gate,
    /// A settled belief has leaned on one quote too often.
    SecondOpinion,
    /// A random sample of what the live gate skips.
    SpotCheck,
}

/// How an audit ended.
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
pub enum Outcome {
    /// It found support.
    Paid,
    /// It found a contradiction.
    Refuted,
    /// It left the belief both supported and contradicted.
    Contested,
    /// Nothing that it read decides the claim.
    NothingFound,
    /// The retriever or the verifier failed. The audit stays due.
    Failed,
    /// It has not run, for lack of budget or because it is under way. It stays due.
    Deferred,
    /// There is no retriever: the application is asked to retrieve.
    Requested,
}

impl Outcome {
    /// Whether the audit saw evidence and came to an end.
    pub fn is_complete(self) -> bool {
        !matches!(self, Self::Failed | Self::Deferred | Self::Requested)
    }
}
