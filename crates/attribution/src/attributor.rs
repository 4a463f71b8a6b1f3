//! Decides which evidence, if any, pays for a claim.

use std::sync::Arc;

use quick_cache::sync::Cache;

use crate::claims::Claim;
use crate::evidence::Evidence;
use crate::identity::{could_be_same, wording};
use crate::selection::{Reading, Selector};
use crate::text::word_count;
use crate::thresholds::Thresholds;
use crate::verifier::{Verdict, Verifier, VerifyError};

/// About 10 MB of digests and scores.
const CACHED_VERDICTS: usize = 100_000;
/// No verifier is asked about a claim of more words than this.
const LONGEST_CLAIM: usize = 400;
/// How many documents an audit reads, each alone.
const AUDITED_DOCUMENTS: usize = 5;

/// How much it takes to pay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    /// The evidence came with the turn. Support may be spread over several passages.
    Turn,
    /// The evidence was searched for. One document must pay alone, and with a higher score.
    /// Passages with one title are one document.
    Audit,
}

/// The sentences behind a verdict.
#[derive(Clone, Debug, PartialEq)]
pub struct Citation {
    /// Indexes into [`Evidence::sentences`], most important first.
    pub sentences: Vec<usize>,
    /// The verifier's probability.
    pub strength: f64,
}

/// What the evidence says of a claim. With both citations the claim is contested.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    /// The verifier's highest probability that the evidence supports the claim.
    pub score: f64,
    /// What supports the claim, if anything reaches the threshold.
    pub support: Option<Citation>,
    /// What contradicts the claim, if anything reaches the threshold.
    pub contradiction: Option<Citation>,
}

/// Selects evidence for claims, asks a [`Verifier`], and remembers its verdicts.
pub struct Attributor {
    verifier: Arc<dyn Verifier>,
    thresholds: Thresholds,
    /// Keyed by digest, so that it holds no tenant's text.
    verdicts: Cache<blake3::Hash, Verdict>,
}

impl Attributor {
    /// An attributor with an empty cache.
    pub fn new(verifier: Arc<dyn Verifier>, thresholds: Thresholds) -> Self {
        Self {
            verifier,
            thresholds,
            verdicts: Cache::new(CACHED_VERDICTS),
        }
    }

    /// The verifier that it asks.
    pub fn verifier(&self) -> &dyn Verifier {
        self.verifier.as_ref()
    }

    /// Finds what supports and what contradicts a claim, among the sentences marked `usable`.
    ///
    /// Most claims take one call to the verifier, and none takes more than a dozen.
    pub async fn attribute(
        &self,
        tenant: &str,
        claim: &Claim,
        evidence: &Evidence,
        usable: &[bool],
        standard: Standard,
    ) -> Result<Finding, VerifyError> {
        if word_count(&claim.statement) > LONGEST_CLAIM {
            return Err(VerifyError::TooLong);
        }
        if !self.verifier.reads(&claim.statement) {
            return Err(VerifyError::Language);
        }
        let limits = &self.thresholds;
        let (pay, refute) = match standard {
            Standard::Turn => (limits.pay, limits.refute),
            Standard::Audit => (limits.audit_pay.max(limits.pay), limits.audit_refute),
        };
        let mut inquiry = Inquiry {
            attributor: self,
            tenant,
            statement: &claim.statement,
            selector: Selector::new(&claim.statement, evidence, usable, standard),
            pay,
            refute,
            finding: Finding::default(),
            unreadable: false,
        };
        match standard {
            Standard::Turn => inquiry.read_together().await?,
            Standard::Audit => inquiry.read_apart(0.2, AUDITED_DOCUMENTS).await?,
        }
        inquiry.seek_dissent().await?;
        let Inquiry {
            finding,
            unreadable,
            ..
        } = inquiry;
        if unreadable && finding.support.is_none() && finding.contradiction.is_none() {
            return Err(VerifyError::Language);
        }
        Ok(finding)
    }

    /// Whether a claim and another statement are one belief: the same numbers, names and negations,
    /// and each supports the other. When unsure, they are not.
    pub async fn same_belief(
        &self,
        tenant: &str,
        claim: &Claim,
        other_statement: &str,
    ) -> Result<bool, VerifyError> {
        let statement = claim.statement.as_str();
        if wording(statement) == wording(other_statement) {
            return Ok(true);
        }
        if !could_be_same(statement, other_statement) || !self.verifier.reads(statement) {
            return Ok(false);
        }
        for (premise, claim) in [(other_statement, statement), (statement, other_statement)] {
            if self.verdict(tenant, premise, claim).await?.supports < self.thresholds.same_belief {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn verdict(
        &self,
        tenant: &str,
        premise: &str,
        claim: &str,
    ) -> Result<Verdict, VerifyError> {
        let mut digest = blake3::Hasher::new();
        for part in [tenant, self.verifier.name(), premise, claim] {
            digest
                .update(&part.len().to_le_bytes())
                .update(part.as_bytes());
        }
        let ask = async {
            let verdict = self.verifier.judge(premise, claim).await?;
            if [verdict.supports, verdict.contradicts]
                .iter()
                .all(|p| (0.0..=1.0).contains(p))
            {
                Ok(verdict)
            } else {
                Err(VerifyError::Failed(format!(
                    "{verdict:?} is not a pair of probabilities"
                )))
            }
        };
        self.verdicts
            .get_or_insert_async(&digest.finalize(), ask)
            .await
    }
}

/// The attribution of one claim, as it proceeds.
struct Inquiry<'a> {
    attributor: &'a Attributor,
    tenant: &'a str,
    statement: &'a str,
    selector: Selector<'a>,
    pay: f64,
    refute: f64,
    finding: Finding,
    /// Whether something that looked relevant was in a language that the verifier does not know.
    unreadable: bool,
}

impl Inquiry<'_> {
    async fn read_together(&mut self) -> Result<(), VerifyError> {
        let Some(combined) = self.selector.combined() else {
            return Ok(());
        };
        self.read(&combined).await?;
        // Passages that disagree confuse a joint reading, and the likest is not always the right one.
        self.read_apart(0.55, 2).await
    }

    async fn read_apart(&mut self, least_share: f64, most: usize) -> Result<(), VerifyError> {
        for reading in self.selector.by_passage(least_share, most) {
            if self.finding.support.is_none() {
                self.read(&reading).await?;
            }
        }
        Ok(())
    }

    /// A supported claim is still contested if a rival sentence contradicts it.
    async fn seek_dissent(&mut self) -> Result<(), VerifyError> {
        let Some(support) = self.finding.support.clone() else {
            return Ok(());
        };
        for rival in self.selector.rivals(support.sentences[0], 2) {
            if self.finding.contradiction.is_none() && !support.sentences.contains(&rival) {
                let reading = Reading::single(rival);
                let verdict = self.ask(&reading).await?;
                keep_stronger(
                    &mut self.finding.contradiction,
                    &reading,
                    verdict.contradicts,
                    self.refute,
                );
            }
        }
        Ok(())
    }

    async fn read(&mut self, reading: &Reading) -> Result<(), VerifyError> {
        let verdict = self.ask(reading).await?;
        self.finding.score = self.finding.score.max(verdict.supports);
        keep_stronger(
            &mut self.finding.support,
            reading,
            verdict.supports,
            self.pay,
        );
        let known = self
            .finding
            .contradiction
            .as_ref()
            .map_or(0.0, |known| known.strength);
        if verdict.contradicts >= self.refute && verdict.contradicts > known {
            let culprit = self.culprit(reading).await?;
            keep_stronger(
                &mut self.finding.contradiction,
                &culprit,
                verdict.contradicts,
                self.refute,
            );
        }
        Ok(())
    }

    /// The sentence that contradicts need not be the one that shares the most words, so ask.
    async fn culprit(&mut self, reading: &Reading) -> Result<Reading, VerifyError> {
        for &sentence in reading.read.iter().take(3) {
            let alone = Reading::single(sentence);
            if self.ask(&alone).await?.contradicts >= 0.5 {
                return Ok(alone);
            }
        }
        Ok(reading.clone())
    }

    async fn ask(&mut self, reading: &Reading) -> Result<Verdict, VerifyError> {
        let premise = self.selector.premise(reading);
        if !self.attributor.verifier.reads(&premise) {
            self.unreadable = true;
            return Ok(Verdict::default());
        }
        self.attributor
            .verdict(self.tenant, &premise, self.statement)
            .await
    }
}

fn keep_stronger(kept: &mut Option<Citation>, reading: &Reading, strength: f64, threshold: f64) {
    if strength >= threshold && kept.as_ref().is_none_or(|kept| strength > kept.strength) {
        *kept = Some(Citation {
            sentences: reading.cited.clone(),
            strength,
        });
    }
}
