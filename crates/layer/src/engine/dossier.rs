//! Evidence that has been split for the verifier and screened by the ledger.

use std::sync::Arc;

use paidup_attribution::{
    Claim, ClaimKind, Evidence, Finding, PassageText, Standard, Term, TermKind, VerifyError, terms,
};
use paidup_ledger::{Admission, AuditOrder, Backing, Stance, Tenant, Word, WordKind};

use super::Engine;

/// A near repeat of the model's words is an echo if it supports them even this weakly.
const ECHO_SCORE: f64 = 0.25;

pub(super) struct Dossier {
    pub(super) evidence: Arc<Evidence>,
    pub(super) admission: Admission,
}

/// What a dossier says about one claim.
pub(super) struct Reading {
    pub(super) score: f64,
    pub(super) backings: Vec<Backing>,
    /// Whether a passage that would have decided it turned out to hold an echo.
    pub(super) met_echo: bool,
}

/// One untitled text, as evidence.
pub(super) fn plain(text: &str) -> Evidence {
    Evidence::new([PassageText { title: None, text }])
}

pub(super) fn words(text: &str) -> Vec<Word> {
    terms(text).into_iter().map(word).collect()
}

pub(super) fn word(term: Term) -> Word {
    Word {
        stem: term.stem,
        kind: match term.kind {
            TermKind::Word | TermKind::Name => WordKind::Plain,
            TermKind::Number => WordKind::Number,
            TermKind::Negation => WordKind::Negation,
        },
    }
}

/// A statement from the ledger, as a claim for the verifier.
pub(super) fn claim_of(statement: &str) -> Claim {
    Claim {
        text: statement.to_owned(),
        bytes: 0..statement.len(),
        statement: statement.to_owned(),
        kind: ClaimKind::SelfContained,
    }
}

/// A finding's support and contradiction, as stance, strength and sentences.
pub(super) fn citations(finding: &Finding) -> impl Iterator<Item = (Stance, f64, &[usize])> {
    let sides = [
        (Stance::Supports, &finding.support),
        (Stance::Contradicts, &finding.contradiction),
    ];
    sides.into_iter().filter_map(|(stance, citation)| {
        citation
            .as_ref()
            .map(|citation| (stance, citation.strength, &citation.sentences[..]))
    })
}

impl Engine {
    /// Reads a dossier for one claim, in its own turn or in an `audit`.
    ///
    /// Suspected echoes cost a verdict each, so only those in the deciding passages are tried.
    pub(super) async fn read(
        &self,
        tenant: &Tenant,
        claim: &Claim,
        dossier: &Dossier,
        audit: Option<&AuditOrder>,
    ) -> Result<Reading, VerifyError> {
        let Dossier {
            evidence,
            admission,
        } = dossier;
        let standard = if audit.is_some() {
            Standard::Audit
        } else {
            Standard::Turn
        };
        let mut usable = admission.usable(audit);
        let mut met_echo = false;
        let finding = loop {
            let attributor = &self.0.attributor;
            let finding = attributor
                .attribute(tenant.as_str(), claim, evidence, &usable, standard)
                .await?;
            let sentences = evidence.sentences();
            let cited = citations(&finding).flat_map(|(.., cited)| cited);
            let passages: Vec<usize> = cited.map(|&index| sentences[index].passage).collect();
            let mut echoes = Vec::new();
            for (index, sentence) in sentences.iter().enumerate() {
                if usable[index]
                    && passages.contains(&sentence.passage)
                    && self.is_echo(tenant, dossier, &usable, index).await?
                {
                    echoes.push(index);
                }
            }
            if echoes.is_empty() {
                break finding;
            }
            met_echo = true;
            echoes.into_iter().for_each(|index| usable[index] = false);
        };
        let backings = citations(&finding).map(|(stance, strength, cited)| {
            let quotes = cited
                .iter()
                .map(|&index| (index, evidence.sentences()[index].text.as_str()));
            admission.cite(stance, strength, quotes)
        });
        Ok(Reading {
            score: finding.score,
            backings: backings.collect(),
            met_echo,
        })
    }

    /// Whether a sentence makes one of the earlier claims that it resembles. The sentence before
    /// it is read too, since a bare answer means nothing without its question.
    async fn is_echo(
        &self,
        tenant: &Tenant,
        dossier: &Dossier,
        usable: &[bool],
        sentence: usize,
    ) -> Result<bool, VerifyError> {
        let sentences = dossier.evidence.sentences();
        for earlier in dossier.admission.suspected_of(sentence) {
            let earlier = claim_of(earlier);
            let mut read = vec![false; sentences.len()];
            if let Some(before) = sentence.checked_sub(1) {
                read[before] =
                    usable[before] && sentences[before].passage == sentences[sentence].passage;
            }
            read[sentence] = true;
            let (attributor, evidence) = (&self.0.attributor, &dossier.evidence);
            let finding =
                attributor.attribute(tenant.as_str(), &earlier, evidence, &read, Standard::Turn);
            if finding.await?.score >= ECHO_SCORE {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What `evidence` says about a claim, with no ledger rule applied.
    pub(super) async fn read_all(
        &self,
        tenant: &Tenant,
        claim: &Claim,
        evidence: &Evidence,
    ) -> Result<Finding, VerifyError> {
        let usable = vec![true; evidence.sentences().len()];
        self.0
            .attributor
            .attribute(tenant.as_str(), claim, evidence, &usable, Standard::Turn)
            .await
    }
}
