//! The gates, the budget and the theory's reference figures.

use std::collections::HashMap;

use paidup_gate::theory::{Model, World};
use paidup_gate::{Budget, Draw, Gate, Policy, Provenance, Signals, Status};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const UNPAID: Provenance = Provenance {
    status: Status::Unpaid,
    paid: 0.0,
    free: 1.0,
};

#[test]
fn the_reference_table_holds_to_six_decimals() {
    let model = Model::default();
    for (gate, expected) in [
        (Gate::Threshold, "1.000000 0.992188 7.000000"),
        (Gate::Proportional, "0.716404 0.452754 1.158527"),
        (Gate::Uniform, "0.999990 0.995210 10.000000"),
        (Gate::Attribution, "1.000000 0.999990 0.000000"),
        (Gate::Floor, "0.938787 0.743113 2.651082"),
    ] {
        let [sure, even] = [1.0, 0.5].map(|rho| 1.0 - model.escape(gate, rho));
        let audits = model.audits(gate, World::Anchored);
        assert_eq!(
            format!("{sure:.6} {even:.6} {audits:.6}"),
            expected,
            "{gate}"
        );
    }
}

#[test]
fn a_belief_born_at_the_threshold_is_never_audited() {
    let model = Model {
        initial_odds: 9.0,
        ..Model::default()
    };
    assert_eq!(model.audits(Gate::Threshold, World::Laundered), 0.0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn only_gates_that_read_provenance_tell_the_worlds_apart(
        growth in 1.0..3.0, initial_odds in 0.01..100.0, alpha in 0.01..1.0, theta in 0.0..1.0,
        q_min in 0.0..1.0, uniform in 0.0..1.0, cadence in 1..20_u64,
    ) {
        let policy = Policy { alpha, theta, q_min, uniform, cadence, ..Policy::default() };
        let model = Model { growth, initial_odds, steps: 60, policy };
        for &gate in Gate::ALL {
            let same = model.schedule(gate, World::Laundered).eq(model.schedule(gate, World::Anchored));
            prop_assert_eq!(same, gate.is_blind(), "{}", gate);
        }
    }
}

#[test]
fn any_gate_can_be_live_and_a_missing_signal_is_unavailable() {
    let draw = Draw::new(&[1; 32], "tenant", "turn", "belief");
    for &live in Gate::ALL {
        let policy = Policy {
            live,
            ..Policy::default()
        };
        let readings = policy.decide(&Signals::default(), &UNPAID, draw);
        let needs_signal = |gate| {
            matches!(
                gate,
                Gate::Threshold | Gate::Proportional | Gate::Floor | Gate::Agreement
            )
        };

        assert_eq!(readings.gate.probability.is_none(), needs_signal(live));
        assert_eq!(readings.shadows.len(), 8);
        for (gate, reading) in readings.shadows {
            assert_eq!(reading.is_none(), needs_signal(gate), "{gate}");
        }
    }
}

#[test]
fn spot_checks_sample_only_what_the_gate_skips() {
    let policy = Policy {
        alpha: 0.5,
        spot_check: 0.1,
        ..Policy::default()
    };
    let (mut fired, mut sampled) = (0, 0);
    for turn in 0..20_000 {
        let draw = Draw::new(&[2; 32], "tenant", &turn.to_string(), "belief");
        let readings = policy.decide(&Signals::default(), &UNPAID, draw);
        assert!(!(readings.gate.fired && readings.spot_check));
        fired += i32::from(readings.gate.fired);
        sampled += i32::from(readings.spot_check);
    }
    assert!((9_700..10_300).contains(&fired), "{fired}");
    assert!((880..1_120).contains(&sampled), "{sampled}");
}

#[test]
fn every_parameter_out_of_range_is_named() {
    let policy = Policy {
        alpha: 2.0,
        theta: f64::NAN,
        cadence: 0,
        ..Policy::default()
    };
    let mistakes = policy.mistakes();
    assert_eq!(mistakes.len(), 3);
    assert_eq!(mistakes[0], "alpha must be between 0 and 1, not 2");
}

/// Beliefs arrive in a fixed cycle, which a plain token bucket would serve in lockstep.
#[test]
fn a_tenth_of_demand_serves_every_recurring_belief() {
    for (per_second, beliefs) in [(1.0, 10), (0.5, 20), (5.0, 50), (20.0, 200)] {
        let mut budget = Budget::new(per_second, 0);
        let mut due_since = HashMap::new();
        let mut audits = vec![0; beliefs];
        let gap_ms = (100.0 / per_second) as i64;
        let asks = beliefs * 40;
        for ask in 0..asks {
            let (belief, now) = (ask % beliefs, ask as i64 * gap_ms);
            if budget.admit(&belief.to_string(), due_since.get(&belief).copied(), now) {
                audits[belief] += 1;
                due_since.remove(&belief);
            } else {
                due_since.entry(belief).or_insert(now);
            }
        }
        assert!(
            audits.iter().all(|&count| count > 0),
            "{per_second}/s: {audits:?}"
        );
        assert!(audits.iter().sum::<usize>() <= asks / 10 + per_second as usize + 1);
    }
}

#[test]
fn a_waiter_that_stops_asking_gives_up_its_place() {
    let mut budget = Budget::new(1.0, 0);
    assert!(budget.admit("first", None, 0));
    assert!(!budget.admit("waiter", Some(0), 0));
    assert!(!budget.admit("newcomer", None, 1_000));
    assert!(budget.admit("newcomer", None, 120_000));
    assert!(budget.admit("another", None, 120_000));
}
