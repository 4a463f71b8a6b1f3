//! The judge of one premise and one claim.

use async_trait::async_trait;

/// How likely a premise is to support a claim, and to contradict it. The rest is "neither".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The probability that the premise supports the whole claim.
    pub supports: f64,
    /// The probability that the premise says otherwise, of the same subject.
    pub contradicts: f64,
}

/// Why a claim could not be checked. Each leaves it `unchecked`, and none pays.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError {
    /// The claim or its evidence is in a language that the verifier does not know.
    #[error("the verifier does not know this language")]
    Language,
    /// The claim does not fit the verifier's window, and a part of a claim is never judged.
    #[error("the claim is too long for the verifier")]
    TooLong,
    /// The verifier broke or could not be reached. Trying again may help.
    #[error("the verifier failed: {0}")]
    Failed(String),
}

/// Decides whether a short premise supports a claim.
///
/// [`Attributor`](crate::Attributor) chooses the premises, applies the thresholds and caches the
/// verdicts, so the same pair should always get the same verdict.
#[async_trait]
pub trait Verifier: Send + Sync + 'static {
    /// Names the model and its version. A verifier that judges differently needs another name.
    fn name(&self) -> &str;

    /// Judges one claim against one premise.
    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError>;

    /// Whether the verifier knows the language of this text. By default it knows them all.
    fn reads(&self, _text: &str) -> bool {
        true
    }
}
