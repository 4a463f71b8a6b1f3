//! Selection, citation and caching, with a verifier whose verdicts are known.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use paidup_attribution::{
    Attributor, Evidence, Finding, Standard, Thresholds, Verdict, Verifier, VerifyError,
};

use crate::{attribute, claim, evidence, status};

/// Supports a claim when the premise has every phrase of `needs`, else contradicts it on `denies`.
struct Scripted {
    needs: &'static [&'static str],
    denies: &'static str,
    strength: f64,
    premises: Mutex<Vec<String>>,
}

#[async_trait]
impl Verifier for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn judge(&self, premise: &str, _: &str) -> Result<Verdict, VerifyError> {
        self.premises.lock().unwrap().push(premise.to_owned());
        let supported = self.needs.iter().all(|phrase| premise.contains(phrase));
        let score = |holds| if holds { self.strength } else { 0.0 };
        Ok(Verdict {
            supports: score(supported),
            contradicts: score(!supported && premise.contains(self.denies)),
        })
    }
}

fn scripted(needs: &'static [&'static str], strength: f64) -> (Attributor, Arc<Scripted>) {
    let verifier = Arc::new(Scripted {
        needs,
        denies: "two years",
        strength,
        premises: Mutex::default(),
    });
    (
        Attributor::new(verifier.clone(), Thresholds::default()),
        verifier,
    )
}

fn supporting<'a>(finding: &Finding, evidence: &'a Evidence) -> Vec<&'a str> {
    let cited = finding
        .support
        .iter()
        .flat_map(|citation| &citation.sentences);
    cited
        .map(|&index| evidence.sentences()[index].text.as_str())
        .collect()
}

const FIVE: &str = "The warranty lasts five years.";

#[tokio::test]
async fn irrelevant_passages_change_neither_the_premise_nor_the_citation() {
    let (attributor, verifier) = scripted(&["five years"], 0.99);
    let relevant = "We sell kettles. The warranty lasts five years. Call us.";
    for passages in [
        &[relevant][..],
        &[
            "The last bus is at five.",
            relevant,
            "Tea is grown on hills.",
        ],
    ] {
        let evidence = evidence(passages);
        let finding = attribute(&attributor, &claim(FIVE), &evidence, Standard::Turn)
            .await
            .unwrap();
        assert_eq!(
            (status(&finding), supporting(&finding, &evidence)),
            ("paid", vec![FIVE])
        );
    }
    let premises = verifier.premises.lock().unwrap();
    assert_eq!(
        premises
            .iter()
            .filter(|premise| premise.contains(FIVE))
            .count(),
        1
    );
}

#[tokio::test]
async fn the_answer_is_found_at_the_end_of_100_000_tokens() {
    let (attributor, verifier) = scripted(&[FIVE], 0.99);
    let padding: String = (0..9000)
        .map(|n| format!("Clause {n} of the warranty concerns the packaging of parts. "))
        .collect();
    let evidence = evidence(&[&format!("{padding}{FIVE}")]);
    let finding = attribute(&attributor, &claim(FIVE), &evidence, Standard::Turn)
        .await
        .unwrap();
    assert_eq!(supporting(&finding, &evidence), [FIVE]);
    assert!(
        verifier
            .premises
            .lock()
            .unwrap()
            .iter()
            .all(|premise| premise.len() < 1000)
    );
}

#[tokio::test]
async fn a_turn_may_join_passages_and_an_audit_may_not() {
    let (attributor, _) = scripted(&["has a gym", "heated pool"], 0.99);
    let claim = claim("The Orlen hotel has a gym and a heated pool.");
    let evidence = evidence(&[
        "The Orlen hotel has a gym.",
        "Tea is served.",
        "The Orlen hotel has a heated pool.",
    ]);
    let finding = attribute(&attributor, &claim, &evidence, Standard::Turn)
        .await
        .unwrap();
    assert_eq!(
        supporting(&finding, &evidence),
        [
            "The Orlen hotel has a heated pool.",
            "The Orlen hotel has a gym."
        ]
    );
    assert_eq!(
        status(
            &attribute(&attributor, &claim, &evidence, Standard::Audit)
                .await
                .unwrap()
        ),
        "unpaid"
    );
}

#[tokio::test]
async fn an_audit_needs_a_higher_score() {
    let (attributor, _) = scripted(&[FIVE], Thresholds::default().pay);
    for (standard, expected) in [(Standard::Turn, "paid"), (Standard::Audit, "unpaid")] {
        let finding = attribute(&attributor, &claim(FIVE), &evidence(&[FIVE]), standard)
            .await
            .unwrap();
        assert_eq!(status(&finding), expected);
    }
}

#[tokio::test]
async fn passages_that_disagree_contest_the_claim() {
    let (attributor, _) = scripted(&[FIVE], 0.99);
    let evidence = evidence(&[FIVE, FIVE, FIVE, "Since May, the warranty lasts two years."]);
    for standard in [Standard::Turn, Standard::Audit] {
        let finding = attribute(&attributor, &claim(FIVE), &evidence, standard)
            .await
            .unwrap();
        assert_eq!(status(&finding), "contested");
        assert_eq!(finding.contradiction.unwrap().sentences, [3]);
    }
}

#[tokio::test]
async fn unusable_sentences_are_never_read() {
    let (attributor, verifier) = scripted(&[FIVE], 0.99);
    let evidence = evidence(&["The warranty is free. The warranty lasts five years."]);
    for usable in [&[true, false][..], &[false, false], &[]] {
        let finding = attributor
            .attribute("tenant", &claim(FIVE), &evidence, usable, Standard::Turn)
            .await;
        assert_eq!(status(&finding.unwrap()), "unpaid");
    }
    assert_eq!(
        *verifier.premises.lock().unwrap(),
        ["The warranty is free."]
    );
}

#[tokio::test]
async fn verdicts_are_cached_within_a_tenant_only() {
    let (attributor, verifier) = scripted(&[FIVE], 0.99);
    for tenant in ["a", "a", "b"] {
        attributor
            .attribute(
                tenant,
                &claim(FIVE),
                &evidence(&[FIVE]),
                &[true],
                Standard::Turn,
            )
            .await
            .unwrap();
    }
    assert_eq!(verifier.premises.lock().unwrap().len(), 2);
}

#[tokio::test]
async fn doubt_is_an_error_and_never_a_payment() {
    let (attributor, _) = scripted(&[], f64::NAN);
    let broken = attribute(
        &attributor,
        &claim(FIVE),
        &evidence(&[FIVE]),
        Standard::Turn,
    )
    .await;
    assert!(matches!(broken, Err(VerifyError::Failed(_))));
    let long = claim(&"very ".repeat(500));
    assert_eq!(
        attribute(&attributor, &long, &evidence(&[FIVE]), Standard::Turn).await,
        Err(VerifyError::TooLong)
    );
}

#[tokio::test]
async fn other_numbers_names_and_negations_are_told_apart_without_the_verifier() {
    let (attributor, verifier) = scripted(&[], 0.99);
    let claim = claim("The Orlen warranty lasts five years.");
    for other in [
        "The Orlen warranty lasts two years.",
        "The Brill warranty lasts five years.",
        "The Orlen warranty never lasts five years.",
    ] {
        assert!(
            !attributor
                .same_belief("tenant", &claim, other)
                .await
                .unwrap()
        );
    }
    assert!(verifier.premises.lock().unwrap().is_empty());
    assert!(
        attributor
            .same_belief("tenant", &claim, "The Orlen warranty runs for 60 months.")
            .await
            .unwrap()
    );
}

#[test]
fn a_threshold_out_of_range_is_named() {
    assert_eq!(Thresholds::default().validate(), Ok(()));
    for refute in [0.0, 7.0, f64::NAN] {
        assert!(
            Thresholds {
                refute,
                ..Thresholds::default()
            }
            .validate()
            .unwrap_err()
            .contains("`refute`")
        );
    }
}
