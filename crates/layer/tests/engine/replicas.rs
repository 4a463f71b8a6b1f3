//! Engines that share one PostgreSQL.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::future::join_all;
use paidup_layer::ledger::store::{PostgresStore, StoreError};
use paidup_layer::ledger::{Decision, DecisionFilter, LedgerError};
use paidup_layer::*;

use crate::place::Place;
use crate::support::*;

fn numbered(number: usize) -> Turn {
    let evidence = match number % 40 {
        20 => vec![page("terms#1", TWO_YEARS)],
        39 => vec![page("blog#1", FIVE_YEARS)],
        _ => Vec::new(),
    };
    with_id(&number.to_string(), turn("shared", TWO_YEARS, &evidence))
}

async fn page_through(rig: &Rig, writing: &AtomicBool) -> Vec<Decision> {
    let mut log: Vec<Decision> = Vec::new();
    loop {
        let is_last_look = !writing.load(SeqCst);
        let filter = DecisionFilter {
            after: log.last().map(|row| row.position),
            limit: Some(7),
            ..DecisionFilter::default()
        };
        let page = rig
            .engine
            .ledger()
            .decisions(&rig.tenant, filter, rig.engine.now());
        let rows = page.await.unwrap().items;
        if rows.is_empty() && is_last_look {
            return log;
        }
        log.extend(rows);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_turns_have_a_serial_order_and_paging_skips_none() {
    let place = Place::postgres().await;
    let (first, second) = tokio::join!(place.rig(), place.rig());
    let (replicas, writing) = ([&first, &second], AtomicBool::new(true));
    let clients = (0..8).map(async |client| {
        for number in (client..240).step_by(8) {
            let (home, away) = (replicas[client % 2], replicas[1 - client % 2]);
            if number % 3 == 0 {
                let (a, b) =
                    tokio::join!(home.claim(numbered(number)), away.claim(numbered(number)));
                assert_eq!(a, b);
            } else {
                home.claim(numbered(number)).await;
            }
        }
    });
    let write = async {
        join_all(clients).await;
        writing.store(false, SeqCst);
    };
    let ((), log) = tokio::join!(write, page_through(&second, &writing));

    assert!(log.iter().map(|row| row.position).eq(1..=240));
    let alone = Place::memory().await.rig().await;
    for row in &log {
        assert_eq!(row.inputs.signals.statements, row.position);
        let serial = alone.claim(numbered(row.turn.parse().unwrap())).await;
        assert_eq!(serial, row.claim, "position {}", row.position);
    }
}

#[tokio::test]
async fn a_revocation_on_one_replica_holds_for_a_turn_under_way_on_another() {
    let place = Place::postgres().await;
    let (first, second) = (place.rig().await, place.rig().await);
    let shut = first.verifier.shut().await;
    let under_way = first.start(turn("a", TWO_YEARS, &[page("terms#1", TWO_YEARS)]));
    first.verifier.reached().await;
    second.set_revoked("terms", true).await;
    drop(shut);
    let result = under_way.await.unwrap().unwrap();
    assert_eq!(
        standing(&result.claims[0]),
        (Status::Unpaid, Reason::Revoked)
    );
}

#[tokio::test]
async fn a_newer_schema_stops_new_and_running_replicas() {
    let place = Place::postgres().await;
    let (rig, Place::Postgres(url)) = (place.rig().await, &place) else {
        unreachable!()
    };
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls)
        .await
        .unwrap();
    tokio::spawn(connection);
    client
        .batch_execute("UPDATE paidup_schema SET version = 99")
        .await
        .unwrap();

    assert!(matches!(
        PostgresStore::open(url).await,
        Err(StoreError::NewerSchema(99))
    ));
    assert!(matches!(
        rig.check(turn("a", TWO_YEARS, &[])).await,
        Err(CheckError::Ledger(LedgerError::Store(
            StoreError::NewerSchema(99)
        )))
    ));
}
