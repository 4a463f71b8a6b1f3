//! Everything that the verifier is asked about one claim of a turn.

use paidup_attribution::{Claim, Evidence, VerifyError};
use paidup_ledger::{Backing, Candidate, Doubt, Reason, Tenant};
use tokio::time::{Instant, timeout_at};

use super::Engine;
use super::dossier::{Dossier, citations, plain, words};

/// What the verifier made of a claim, as far as it got.
pub(super) struct Verified {
    pub(super) matched: Option<String>,
    pub(super) rejudged: Vec<Backing>,
    pub(super) found: Vec<Backing>,
    pub(super) score: Option<f64>,
    pub(super) doubt: Doubt,
    pub(super) samples_agree: Option<bool>,
    pub(super) seconds: f64,
}

impl Verified {
    pub(super) fn skipped(reason: Reason, detail: Option<String>) -> Self {
        Self {
            matched: None,
            rejudged: Vec::new(),
            found: Vec::new(),
            score: None,
            doubt: Doubt::Unchecked(reason, detail),
            samples_agree: None,
            seconds: 0.0,
        }
    }
}

/// What all the claims of a turn are verified against.
pub(super) struct Case<'a> {
    pub(super) tenant: &'a Tenant,
    pub(super) dossier: &'a Dossier,
    pub(super) samples: &'a [Evidence],
    pub(super) deadline: Instant,
}

impl Engine {
    pub(super) async fn verify(
        &self,
        case: &Case<'_>,
        claim: &Claim,
        candidates: Vec<Candidate>,
    ) -> Verified {
        let started = Instant::now();
        let mut verified =
            match timeout_at(case.deadline, self.attribute(case, claim, candidates)).await {
                Ok(Ok(verified)) => verified,
                Ok(Err(VerifyError::Language)) => Verified::skipped(Reason::Language, None),
                Ok(Err(VerifyError::TooLong)) => Verified::skipped(Reason::TooLong, None),
                Ok(Err(VerifyError::Failed(cause))) => {
                    tracing::warn!(%cause, "the verifier failed, so a claim is unchecked");
                    Verified::skipped(Reason::VerifierFailed, Some(cause))
                }
                Err(_) => Verified::skipped(Reason::TimedOut, None),
            };
        // Agreement is another gate's signal, so its time is not charged to attribution.
        verified.seconds = started.elapsed().as_secs_f64();
        let agreement = timeout_at(case.deadline, self.samples_agree(case, claim)).await;
        verified.samples_agree = agreement.ok().flatten();
        verified
    }

    async fn attribute(
        &self,
        case: &Case<'_>,
        claim: &Claim,
        candidates: Vec<Candidate>,
    ) -> Result<Verified, VerifyError> {
        let Case {
            tenant, dossier, ..
        } = case;
        let reading = self.read(tenant, claim, dossier, None).await?;
        let matched = self.match_belief(tenant, claim, candidates).await?;

        let mut rejudged = Vec::new();
        for backing in matched.iter().flat_map(|candidate| &candidate.unjudged) {
            let quote = plain(&backing.quotes().collect::<Vec<_>>().join("\n"));
            let finding = self.read_all(tenant, claim, &quote).await?;
            let sides = citations(&finding);
            rejudged.extend(sides.map(|(stance, strength, _)| backing.rejudged(stance, strength)));
        }
        let reason = if reading.met_echo {
            Reason::Echo
        } else if dossier.evidence.sentences().is_empty() {
            Reason::NoEvidence
        } else {
            let bar = dossier.admission.bar_on(&words(&claim.statement));
            bar.unwrap_or(Reason::NotSupported)
        };
        Ok(Verified {
            matched: matched.map(|candidate| candidate.belief),
            rejudged,
            found: reading.backings,
            score: Some(reading.score),
            doubt: Doubt::Unpaid(reason),
            samples_agree: None,
            seconds: 0.0,
        })
    }

    async fn match_belief(
        &self,
        tenant: &Tenant,
        claim: &Claim,
        candidates: Vec<Candidate>,
    ) -> Result<Option<Candidate>, VerifyError> {
        for candidate in candidates {
            let is_same = match &candidate.text {
                Some(text) => {
                    self.0
                        .attributor
                        .same_belief(tenant.as_str(), claim, text)
                        .await?
                }
                None => true,
            };
            if is_same {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// Whether every sample supports the claim. `None` with no samples, or if the verifier fails.
    async fn samples_agree(&self, case: &Case<'_>, claim: &Claim) -> Option<bool> {
        for sample in case.samples {
            if self
                .read_all(case.tenant, claim, sample)
                .await
                .ok()?
                .support
                .is_none()
            {
                return Some(false);
            }
        }
        (!case.samples.is_empty()).then_some(true)
    }
}
