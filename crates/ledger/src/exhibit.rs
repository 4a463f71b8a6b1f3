//! Passages, as the ledger's rules need them.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::echo::Mark;
use crate::{Digest, Ledger, Tenant, Word};

/// Who wrote a passage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// Someone other than the model or its user. It is never taken for an echo.
    Source,
    /// The model. It neither pays nor contradicts.
    Model,
    /// The user. It counts only if `trust_user` is set.
    User,
    /// Anyone. It counts, apart from its echoes.
    #[default]
    Unknown,
}

/// How a passage came to be before the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// It was retrieved just now.
    Fresh,
    /// It came along in the chat history.
    Carried,
    /// It is kept from a retrieval that was made at this time.
    Reused(Timestamp),
}

/// A passage, split into sentences.
#[derive(Clone, Debug)]
pub struct Exhibit {
    /// The id declared for this one chunk.
    pub id: Option<String>,
    /// What receipts call it when it has no id.
    pub place: String,
    /// The document that it came from.
    pub source: Option<String>,
    /// Who wrote it.
    pub origin: Origin,
    /// When it was written.
    pub created_at: Option<Timestamp>,
    /// The tool that returned it, with its arguments.
    pub tool: Option<String>,
    /// The id of that call. Passages that share one are one result.
    pub call: Option<String>,
    /// How it arrived.
    pub arrival: Arrival,
    /// Its sentences, in order.
    pub sentences: Vec<ExhibitSentence>,
}

/// One sentence of an [`Exhibit`], as keyed hashes.
#[derive(Clone, Debug)]
pub struct ExhibitSentence {
    pub(crate) digest: Digest,
    pub(crate) marks: Arc<[Mark]>,
}

impl Ledger {
    /// Hashes a sentence. Those that share a `normalised` form are the same evidence.
    pub fn exhibit_sentence(
        &self,
        tenant: &Tenant,
        normalised: &str,
        words: &[Word],
    ) -> ExhibitSentence {
        let digester = self.digester(tenant);
        ExhibitSentence {
            digest: digester.digest([normalised]),
            marks: Mark::all(&digester, words).into(),
        }
    }
}
