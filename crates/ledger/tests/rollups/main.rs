//! A comparison read from rollups must equal one worked out from the log.

mod traffic;

use std::collections::HashMap;
use std::time::Duration;

use paidup_gate::Gate;
use paidup_gate::comparison::{Comparison, Neglect, Tally};
use paidup_ledger::store::{MemoryStore, Order, Store, Table};
use paidup_ledger::{Decision, DecisionFilter, Ledger, Report, Selection, Tenant, Timestamp};

use crate::traffic::{open, pick, write_turn};

const TURNS: u64 = 260;

/// A turn a minute, on a clock that sometimes jumps back by hours.
fn time_of(turn: u64) -> Timestamp {
    let jump = if turn % 40 == 39 { 9000 } else { 0 };
    Timestamp::from_second((1_800_000_000 + turn * 60 - jump) as i64).unwrap()
}

async fn log(ledger: &Ledger) -> Vec<Decision> {
    let mut log: Vec<Decision> = Vec::new();
    loop {
        let after = log.last().map(|decision| decision.position);
        let filter = DecisionFilter {
            after,
            ..DecisionFilter::default()
        };
        let page = ledger
            .decisions(&Tenant::default(), filter, time_of(0))
            .await
            .unwrap();
        log.extend(page.items);
        if page.next.is_none() {
            return log;
        }
    }
}

fn from_log(log: &[Decision], selection: &Selection) -> Comparison {
    let mut tally = Tally::default();
    let mut beliefs = HashMap::<_, (Neglect, bool)>::new();
    for decision in log {
        let (seen, selected) = (
            decision.observation().unwrap(),
            selection.includes(decision),
        );
        let belief = beliefs.entry(&decision.claim.belief).or_default();
        *belief = (
            belief.0.after(&seen, decision.inputs.signals.statements),
            selected,
        );
        if selected {
            tally.count(&seen);
        }
    }
    for (neglect, _) in beliefs.into_values().filter(|&(_, selected)| selected) {
        tally.count_starved(neglect);
    }
    tally.comparison()
}

async fn report(ledger: &Ledger, selection: &Selection) -> Report {
    let tenant = Tenant::default();
    ledger
        .comparison(&tenant, selection.clone(), time_of(0))
        .await
        .unwrap()
}

fn selections() -> impl Iterator<Item = Selection> {
    (0..24_u64).map(|case| {
        let start = time_of(pick(TURNS, case));
        let length = Duration::from_secs(1 + pick(9000, case));
        Selection {
            since: (case & 1 > 0).then_some(start),
            until: (case & 2 > 0).then_some(start + length),
            model: (case & 4 > 0).then(|| "small".into()),
            scope: [None, Some("big"), Some("chat-12")][case as usize / 8].map(Into::into),
        }
    })
}

#[tokio::test]
async fn rollups_agree_with_the_log_under_every_filter_and_after_erasure() {
    let (ledger, tenant) = (open(MemoryStore::default()).await, Tenant::default());
    for turn in 0..TURNS {
        write_turn(&ledger, turn, 9, 900, time_of(turn)).await;
    }
    let whole = log(&ledger).await;
    for selection in selections() {
        let report = report(&ledger, &selection).await;
        assert_eq!(
            report.comparison,
            from_log(&whole, &selection),
            "{selection:?}"
        );
        for period in &report.timeline {
            let end = period.at + Duration::from_secs(report.step_seconds as u64);
            let within =
                |it: &&Decision| (period.at..end).contains(&it.at) && selection.includes(it);
            let expected = whole.iter().filter(within).count() as u64;
            assert_eq!(period.statuses.values().sum::<u64>(), expected);
        }
    }
    let all = report(&ledger, &Selection::default()).await;
    assert!(
        all.comparison.gates[&Gate::Attribution]
            .as_ref()
            .unwrap()
            .starved_beliefs
            > 0
    );
    assert!(all.models.iter().eq(["large", "small"]));

    ledger
        .erase_scope(&tenant, "big", time_of(TURNS))
        .await
        .unwrap();
    ledger
        .erase_turn(&tenant, "99", time_of(TURNS))
        .await
        .unwrap();
    let rest = log(&ledger).await;
    // Starvation remembers which gates fired on erased statements, which the log no longer shows.
    let without_starvation = |mut comparison: Comparison| {
        for gate in comparison.gates.values_mut().flatten() {
            assert!(gate.starved_beliefs <= comparison.decisions);
            gate.starved_beliefs = 0;
        }
        comparison
    };
    for selection in selections() {
        let stored = report(&ledger, &selection).await.comparison;
        let expected = from_log(&rest, &selection);
        assert_eq!(without_starvation(stored), without_starvation(expected));
    }
}

#[tokio::test]
async fn rollups_stay_in_their_tenant_and_leave_with_their_turns() {
    let folder = tempfile::tempdir().unwrap();
    let store = || paidup_ledger::store::SqliteStore::open(folder.path()).unwrap();
    let (ledger, now) = (open(store()).await, time_of(9));
    for turn in 0..6 {
        write_turn(&ledger, turn, 4, 5, time_of(turn)).await;
    }
    let other = Tenant::new("other").unwrap();
    let theirs = ledger
        .comparison(&other, Selection::default(), now)
        .await
        .unwrap();
    assert_eq!((theirs.comparison.decisions, theirs.models.len()), (0, 0));
    assert_eq!(
        report(&ledger, &Selection::default())
            .await
            .comparison
            .decisions,
        24
    );

    for turn in ["5", "0", "3", "4", "1", "2"] {
        ledger
            .erase_turn(&Tenant::default(), turn, now)
            .await
            .unwrap();
    }
    drop(ledger);
    let is_empty = store()
        .read(Box::new(|tables| {
            for table in [Table::Rollups, Table::Neglect] {
                assert_eq!(tables.scan(table, "".."~", Order::Ascending, 1)?, []);
            }
            Ok(())
        }))
        .await;
    is_empty.unwrap();
}
