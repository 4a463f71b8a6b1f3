//! What every store promises.

use std::io::{Read, Seek};
use std::sync::mpsc;

use paidup_layer::ledger::LedgerError;
use paidup_layer::ledger::store::{self, Order, Store, Table, Tables, TransferError};
use paidup_layer::*;

use crate::place::{Place, on_every_store};
use crate::support::*;

on_every_store!(with_place:
    keys_are_in_byte_order_and_a_failed_job_leaves_no_trace,
    a_job_sees_its_own_changes_in_scans,
    an_export_carries_the_seed_and_the_fingerprints_to_another_store,
    a_damaged_export_is_refused_and_can_be_imported_again,
    erasure_leaves_no_text_in_any_table,
);

fn keys(tables: &mut dyn Tables, order: Order, limit: usize) -> Vec<String> {
    let rows = tables.scan(Table::Turns, "a".."\u{10ffff}", order, limit);
    rows.unwrap().into_iter().map(|(key, _)| key).collect()
}

async fn stored_keys(store: &dyn Store, order: Order, limit: usize) -> Vec<String> {
    let (sender, receiver) = mpsc::channel();
    let scan = store.read(Box::new(move |tables| {
        sender.send(keys(tables, order, limit)).unwrap();
        Ok(())
    }));
    scan.await.unwrap();
    receiver.recv().unwrap()
}

async fn put(
    store: &dyn Store,
    key: &'static str,
    then: Result<(), LedgerError>,
) -> Result<(), LedgerError> {
    let put = store.write(
        "t",
        Box::new(move |tables| {
            tables.set(Table::Turns, key, Some("1".into()));
            assert_eq!(tables.get(Table::Turns, key)?.as_deref(), Some("1"));
            then
        }),
    );
    put.await
}

pub(crate) async fn exported(store: &dyn Store) -> String {
    let (mut file, mut text) = (tempfile::tempfile().unwrap(), String::new());
    store::export(store, file.try_clone().unwrap())
        .await
        .unwrap();
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    text
}

async fn keys_are_in_byte_order_and_a_failed_job_leaves_no_trace(place: Place) {
    let store = &*place.open().await;
    let outcomes = tokio::join!(
        put(store, "é", Ok(())),
        put(store, "c", Err(LedgerError::Invalid("no".into()))),
        put(store, "b\u{1f}z", Ok(())),
        put(store, "b a", Ok(())),
        put(store, "B", Ok(())),
    );
    assert!(matches!(outcomes, (Ok(()), Err(_), Ok(()), Ok(()), Ok(()))));
    assert_eq!(
        stored_keys(store, Order::Ascending, 9).await,
        ["b\u{1f}z", "b a", "é"]
    );
    assert_eq!(stored_keys(store, Order::Descending, 2).await, ["é", "b a"]);
}

async fn a_job_sees_its_own_changes_in_scans(place: Place) {
    let store = &*place.open().await;
    for key in ["b", "c", "d", "f"] {
        put(store, key, Ok(())).await.unwrap();
    }
    let change = store.write(
        "t",
        Box::new(|tables| {
            tables.set(Table::Turns, "b", None);
            tables.set(Table::Turns, "c", None);
            tables.set(Table::Turns, "e", Some("1".into()));
            assert_eq!(keys(tables, Order::Ascending, 1), ["d"]);
            assert_eq!(keys(tables, Order::Descending, 2), ["f", "e"]);
            Ok(())
        }),
    );
    change.await.unwrap();
    assert_eq!(
        stored_keys(store, Order::Ascending, 9).await,
        ["d", "e", "f"]
    );
}

async fn an_export_carries_the_seed_and_the_fingerprints_to_another_store(place: Place) {
    let first = Place::sqlite().await;
    let rig = first.rig().await;
    let before = rig.as_tenant("é").say("a", FIVE_YEARS, &[]).await;
    rig.engine.drain().await;
    drop(rig);
    let export = exported(&*first.open().await).await;

    let store = place.open().await;
    store::import(&*store, export.replace('\n', "\r\n").as_bytes())
        .await
        .unwrap();
    assert_eq!(exported(&*store).await, export);
    let again = store::import(&*store, export.as_bytes()).await;
    assert!(matches!(again, Err(TransferError::Occupied)));

    let rig = Rig::literal(|engine| engine.store(store).seed([9; 32])).await;
    let after = rig
        .as_tenant("é")
        .say("b", FIVE_YEARS, &[FIVE_YEARS.into()])
        .await;
    assert_eq!((after.belief, after.reason), (before.belief, Reason::Echo));
}

async fn a_damaged_export_is_refused_and_can_be_imported_again(place: Place) {
    let first = Place::memory().await;
    let rig = first.rig().await;
    for scope in 0..300 {
        rig.say(&scope.to_string(), FIVE_YEARS, &[]).await;
    }
    let export = exported(&*first.open().await).await;
    let (cut_short, _) = export.trim_end().rsplit_once('\n').unwrap();
    let store = place.open().await;
    for (damaged, cause) in [
        (
            export.replace("\"version\":1", "\"version\":2"),
            "upgrade paidup",
        ),
        (cut_short.to_owned(), "cut short"),
        (export.replacen("five", "nine", 1), "checksum"),
    ] {
        let error = store::import(&*store, damaged.as_bytes())
            .await
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let half = Engine::builder(std::sync::Arc::new(Literal)).store(store.clone());
    let refusal = half.build().await.err().unwrap();
    assert!(refusal.to_string().contains("did not finish"));

    store::import(&*store, export.as_bytes()).await.unwrap();
    assert_eq!(exported(&*store).await, export);
}

async fn erasure_leaves_no_text_in_any_table(place: Place) {
    let store = place.open().await;
    let shelf = Shelf::holding([page("quokka#9", "A quokka is small.")]);
    let rig = Rig::literal(|engine| engine.store(store.clone()).retriever(shelf)).await;
    let answer = "The quokka lives ten years. Your quokka has shipped. Thanks, quokka fan!";
    let turn = Turn {
        model: Some("quokka-1".into()),
        question: Some("How long does the quokka live?".into()),
        ..turn(
            "quokka-chat",
            answer,
            &[page("quokka#1", "The quokka lives ten years.")],
        )
    };
    rig.check(with_id("quokka-turn", turn)).await.unwrap();
    assert!(exported(&*store).await.contains("quokka"));
    rig.engine
        .erase_scope(&rig.tenant, "quokka-chat")
        .await
        .unwrap();
    assert!(!exported(&*store).await.contains("quokka"));
}
