//! A seeded Monte Carlo run of the theory's two worlds, through the engine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use paidup_layer::gate::theory::{Model, World};
use paidup_layer::gate::{Draw, Gate, Policy};
use paidup_layer::*;

use crate::support::*;

const RHO: f64 = 0.5;
/// Standard errors allowed. The run is seeded, so this guards against bias, not against flakes.
const TOLERANCE: f64 = 4.0;

/// Finds the contradicting page in half of its searches.
#[derive(Default)]
struct HitOrMiss(AtomicU64);

#[async_trait]
impl Retriever for HitOrMiss {
    async fn retrieve(&self, _: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let search = self.0.fetch_add(1, SeqCst).to_string();
        let hit = Draw::new(&[3; 32], "", &search, "").fires(RHO);
        Ok(hit
            .then(|| page("terms#2", TWO_YEARS))
            .into_iter()
            .collect())
    }
}

/// With these settings the product is exactly the theory's gate.
async fn bare_gate(model: &Model, live: Gate) -> Rig {
    let mut settings = Settings {
        receipt_ttl: Duration::ZERO,
        gate: Policy {
            live,
            ..model.policy
        },
        ..settings()
    };
    settings.audit.second_opinion_after = 0;
    settings.audit.reuse_for = Duration::ZERO;
    settings.audit.per_second = f64::INFINITY;
    Rig::literal(|engine| {
        engine
            .retriever(Arc::new(HitOrMiss::default()))
            .settings(settings)
    })
    .await
}

/// One step of one run. Each run is its own tenant, so it starts with no history.
async fn step(
    rig: &Rig,
    model: &Model,
    run: u32,
    step: u32,
    answer: &str,
    evidence: &str,
) -> ClaimResult {
    let rig = rig.as_tenant(&run.to_string());
    let turn = with_id(
        &step.to_string(),
        turn("chat", answer, &[page("faq#1", evidence)]),
    );
    rig.claim(Turn {
        confidence: Some(model.confidence(step)),
        ..turn
    })
    .await
}

#[tokio::test]
async fn the_laundered_belief_is_caught_as_often_as_the_theory_says() {
    let (model, runs) = (Model::default(), 200);
    for gate in [
        Gate::Threshold,
        Gate::Proportional,
        Gate::Floor,
        Gate::Uniform,
        Gate::Attribution,
    ] {
        let rig = bare_gate(&model, gate).await;
        let mut caught = 0;
        for run in 0..runs {
            for at in 0..model.steps {
                if step(&rig, &model, run, at, FIVE_YEARS, SHIPPING)
                    .await
                    .status
                    == Status::Refuted
                {
                    caught += 1;
                    break;
                }
            }
        }
        let (expected, measured) = (
            1.0 - model.escape(gate, RHO),
            f64::from(caught) / f64::from(runs),
        );
        let error = (expected * (1.0 - expected) / f64::from(runs)).sqrt();
        assert!(
            (measured - expected).abs() <= TOLERANCE * error,
            "{gate}: {measured}, not {expected}"
        );
    }
}

#[tokio::test]
async fn the_anchored_twin_is_audited_as_often_as_the_theory_says() {
    let (model, runs) = (Model::default(), 100);
    let rig = bare_gate(&model, Gate::Attribution).await;
    let mut fired: BTreeMap<Gate, f64> = BTreeMap::new();
    for run in 0..runs {
        for at in 0..model.steps {
            let claim = step(&rig, &model, run, at, TWO_YEARS, TWO_YEARS).await;
            assert_eq!((claim.status, &claim.audit), (Status::Paid, &None));
            for (gate, reading) in claim
                .shadows
                .into_iter()
                .filter(|(gate, _)| gate.is_blind())
            {
                *fired.entry(gate).or_default() +=
                    f64::from(reading.is_some_and(|reading| reading.fired));
            }
        }
    }
    for (gate, fired) in fired {
        let (expected, measured) = (model.audits(gate, World::Anchored), fired / f64::from(runs));
        let variance: f64 = model
            .schedule(gate, World::Anchored)
            .map(|chance| chance * (1.0 - chance))
            .sum();
        let error = (variance / f64::from(runs)).sqrt();
        assert!(
            (measured - expected).abs() <= TOLERANCE * error,
            "{gate}: {measured}, not {expected}"
        );
    }
}
