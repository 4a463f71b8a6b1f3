//! What every store promises, and what the SQLite one does about its files.

use std::sync::{Arc, mpsc};

use paidup_ledger::LedgerError;
use paidup_ledger::store::{MemoryStore, Order, SqliteStore, Store, StoreError, Table};

async fn keys(store: &dyn Store, order: Order, limit: usize) -> Vec<String> {
    let (sender, receiver) = mpsc::channel();
    let scan = store.read(Box::new(move |tables| {
        sender
            .send(tables.scan(Table::Turns, "a".."\u{10ffff}", order, limit)?)
            .unwrap();
        Ok(())
    }));
    scan.await.unwrap();
    receiver
        .recv()
        .unwrap()
        .into_iter()
        .map(|(key, _)| key)
        .collect()
}

async fn put(
    store: &dyn Store,
    key: &'static str,
    then: Result<(), LedgerError>,
) -> Result<(), LedgerError> {
    let put = store.write(Box::new(move |tables| {
        tables.set(Table::Turns, key, Some("1"))?;
        assert_eq!(tables.get(Table::Turns, key)?.as_deref(), Some("1"));
        then
    }));
    put.await
}

#[tokio::test]
async fn keys_are_in_byte_order_and_a_failed_job_leaves_no_trace() {
    let folder = tempfile::tempdir().unwrap();
    let stores: [Arc<dyn Store>; 2] = [
        Arc::new(MemoryStore::default()),
        Arc::new(SqliteStore::open(folder.path()).unwrap()),
    ];
    for store in &stores {
        let store = store.as_ref();
        let refusal = Err(LedgerError::Invalid("no".into()));
        let outcomes = tokio::join!(
            put(store, "é", Ok(())),
            put(store, "c", refusal),
            put(store, "b\u{1f}z", Ok(())),
            put(store, "b a", Ok(())),
            put(store, "B", Ok(())),
        );
        assert!(matches!(outcomes, (Ok(()), Err(_), Ok(()), Ok(()), Ok(()))));
        assert_eq!(
            keys(store, Order::Ascending, 9).await,
            ["b\u{1f}z", "b a", "é"]
        );
        assert_eq!(keys(store, Order::Descending, 2).await, ["é", "b a"]);
    }
}

#[tokio::test]
async fn a_folder_has_one_writer_and_any_number_of_readers() {
    let folder = tempfile::tempdir().unwrap();
    let writer = SqliteStore::open(folder.path()).unwrap();
    let second = SqliteStore::open(folder.path()).err().unwrap();
    assert!(second.to_string().contains("another process"));

    let reader = SqliteStore::open_read_only(folder.path()).unwrap();
    put(&writer, "a", Ok(())).await.unwrap();
    assert_eq!(keys(&reader, Order::Ascending, 9).await, ["a"]);
    assert!(put(&reader, "b", Ok(())).await.is_err());
}

#[test]
fn a_newer_or_damaged_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ledger.sqlite");
    rusqlite::Connection::open(&file)
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert!(matches!(
        SqliteStore::open(folder.path()),
        Err(StoreError::NewerSchema(99))
    ));

    let junk = "not a database, ".repeat(100);
    std::fs::write(&file, &junk).unwrap();
    assert!(matches!(
        SqliteStore::open(folder.path()),
        Err(StoreError::Damaged(_))
    ));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), junk);
}

#[cfg(unix)]
#[test]
fn the_ledger_is_private_to_its_user_even_in_a_shared_folder() {
    use std::os::unix::fs::PermissionsExt;

    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("data");
    let _store = SqliteStore::open(&folder).unwrap();
    for path in [
        folder.join("ledger.sqlite"),
        folder.join("ledger.sqlite-wal"),
        folder,
    ] {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
}
