//! The comparison's arithmetic, on decisions whose truth is known.

use paidup_gate::comparison::{Disagreement, Observation, Replay, Tally};
use paidup_gate::{Draw, Gate, Outcome, Policy, Provenance, Readings, Signals, Status, Trigger};

/// A logged decision.
struct Row {
    policy: Policy,
    signals: Signals,
    provenance: Provenance,
    draw: Draw,
    readings: Readings,
    /// What an audit would find.
    truth: Outcome,
}

impl Row {
    fn new(
        policy: Policy,
        turn: &str,
        status: Status,
        confidence: Option<f64>,
        truth: Outcome,
    ) -> Self {
        let signals = Signals {
            confidence,
            statements: 2,
            ..Signals::default()
        };
        let paid = f64::from(status == Status::Paid);
        let provenance = Provenance {
            status,
            paid,
            free: 1.0 - paid,
        };
        let draw = Draw::new(&[7; 32], "", turn, "");
        let readings = policy.decide(&signals, &provenance, draw);
        Self {
            policy,
            signals,
            provenance,
            draw,
            readings,
            truth,
        }
    }

    fn observation(&self) -> Observation<'_> {
        let trigger = match (self.readings.gate.fired, self.readings.spot_check) {
            (true, _) => Some(Trigger::Gate),
            (_, sampled) => sampled.then_some(Trigger::SpotCheck),
        };
        Observation {
            gate: self.readings.gate,
            shadows: &self.readings.shadows,
            status_before_audit: self.provenance.status,
            status: self.provenance.status,
            audit: trigger.map(|trigger| (trigger, self.truth)),
            reused: false,
            spot_check_rate: self.policy.spot_check,
            attribution_seconds: 0.5,
            audit_seconds: if trigger.is_some() { 2.0 } else { 0.0 },
        }
    }
}

fn replay(rows: &[Row], change: impl Fn(Policy) -> Policy) -> Replay {
    let mut replay = Replay::default();
    for (belief, row) in rows.iter().enumerate() {
        let inputs = (&row.signals, &row.provenance, row.draw);
        replay.decide(
            &change(row.policy),
            inputs,
            &belief.to_string(),
            &row.observation(),
        );
    }
    replay
}

fn five_rows() -> [Row; 5] {
    let policy = Policy {
        spot_check: 0.0,
        ..Policy::default()
    };
    [
        (Status::Unpaid, Some(0.99), Outcome::Refuted),
        (Status::Unpaid, Some(0.5), Outcome::Refuted),
        (Status::Unpaid, None, Outcome::Refuted),
        (Status::Paid, Some(0.5), Outcome::Contested),
        (Status::Refuted, Some(0.99), Outcome::Refuted),
    ]
    .map(|(status, confidence, truth)| Row::new(policy, "t", status, confidence, truth))
}

#[test]
fn a_missing_signal_is_no_miss_and_an_unseen_outcome_is_no_zero() {
    let comparison = replay(&five_rows(), |policy| policy).comparison();
    assert_eq!(comparison.gates[&Gate::Agreement], None);

    let threshold = comparison.gates[&Gate::Threshold].as_ref().unwrap();
    assert_eq!(
        (
            threshold.coverage,
            threshold.audits,
            threshold.audits_of_paid
        ),
        (0.8, 2, 1)
    );
    assert_eq!(threshold.starved_beliefs, 1);
    let one_of_each = Disagreement {
        both: 1,
        only_live: 1,
        only_this: 1,
        neither: 1,
    };
    assert_eq!(threshold.disagreement, one_of_each);
    let (missed, caught) = (threshold.refutations_missed, threshold.refutations_caught);
    assert_eq!(
        (missed.observed, missed.estimate, missed.high),
        (1, Some(1.0), 1.0)
    );
    assert_eq!(
        (caught.observed, caught.estimate, caught.high),
        (1, None, 2.0)
    );

    let attribution = comparison.gates[&Gate::Attribution].as_ref().unwrap();
    assert!(attribution.live && !threshold.live);
    assert_eq!(attribution.cost.verifier_seconds, 5.0 * 0.5 + 3.0 * 2.0);
    assert_eq!(threshold.cost.verifier_seconds, 2.0 * 2.0);
}

#[test]
fn replay_reproduces_the_log_and_sweeps_theta() {
    let rows = five_rows();
    let same = replay(&rows, |policy| policy);
    assert_eq!(same.changed(), 0);
    for point in same.sweep() {
        let other = replay(&rows, |policy| Policy {
            theta: point.theta,
            ..policy
        });
        let threshold = other.comparison().gates[&Gate::Threshold].clone().unwrap();
        assert_eq!(point.audits, threshold.audits);
        assert_eq!(point.refutations_caught, threshold.refutations_caught);
    }
    assert_eq!(
        replay(&rows, |policy| Policy {
            theta: 1.0,
            ..policy
        })
        .changed(),
        2
    );
}

#[test]
fn subtraction_undoes_addition() {
    let (mut all, mut some, mut rest) = <(Tally, Tally, Tally)>::default();
    for (index, row) in five_rows().iter().enumerate() {
        all.count(&row.observation());
        if index < 2 { &mut some } else { &mut rest }.count(&row.observation());
    }
    all.subtract(&some);
    assert_eq!(all, rest);
}

/// The rate of spot checks changes halfway, and so does the rate of wrongly paid beliefs.
#[test]
fn intervals_from_spot_checks_hold_the_truth() {
    const RUNS: usize = 60;
    let (mut held, mut total) = (0, 0.0);
    for run in 0..RUNS {
        let mut tally = Tally::default();
        for index in 0..1000 {
            let (spot_check, period) = if index < 500 { (0.05, 5) } else { (0.25, 50) };
            let truth = if index % period == 0 {
                Outcome::Contested
            } else {
                Outcome::Paid
            };
            let policy = Policy {
                spot_check,
                ..Policy::default()
            };
            let turn = format!("{run}/{index}");
            tally.count(&Row::new(policy, &turn, Status::Paid, None, truth).observation());
        }
        let gate = tally.comparison().gates[&Gate::Attribution]
            .clone()
            .unwrap();
        let missed = gate.refutations_missed;
        held += usize::from((missed.low..=missed.high).contains(&110.0));
        total += missed.estimate.unwrap();
        assert!(missed.high - missed.low < 250.0);
    }
    assert!(held >= 52, "{held} of {RUNS} intervals held the true count");
    let mean = total / RUNS as f64;
    assert!((mean - 110.0).abs() < 15.0, "the mean estimate is {mean}");
}
