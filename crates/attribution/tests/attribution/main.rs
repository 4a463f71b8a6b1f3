//! The crate through its public interface.

mod attributor;
mod claims;
mod evidence;
mod identity;
#[cfg(feature = "judge")]
mod judge;
#[cfg(feature = "local-model")]
mod loading;
#[cfg(feature = "local-model")]
mod model;

use paidup_attribution::{
    Attributor, Claim, Evidence, Finding, PassageText, Standard, VerifyError, split_claims,
};
use proptest::test_runner::{Config, RngSeed};

fn claim(answer: &str) -> Claim {
    split_claims(answer, None).pop().expect("a claim")
}

fn evidence(passages: &[&str]) -> Evidence {
    Evidence::new(
        passages
            .iter()
            .map(|text| PassageText { title: None, text }),
    )
}

async fn attribute(
    attributor: &Attributor,
    claim: &Claim,
    evidence: &Evidence,
    standard: Standard,
) -> Result<Finding, VerifyError> {
    let usable = vec![true; evidence.sentences().len()];
    attributor
        .attribute("tenant", claim, evidence, &usable, standard)
        .await
}

fn status(finding: &Finding) -> &'static str {
    match (&finding.support, &finding.contradiction) {
        (Some(_), Some(_)) => "contested",
        (Some(_), None) => "paid",
        (None, Some(_)) => "refuted",
        (None, None) => "unpaid",
    }
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
