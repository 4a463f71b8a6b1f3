//! What the SQLite store does about its files.

use paidup_ledger::LedgerError;
use paidup_ledger::store::{SqliteStore, Store, StoreError, Table};

async fn put(store: &dyn Store) -> Result<(), LedgerError> {
    store
        .write(
            "a",
            Box::new(|tables| {
                tables.set(Table::Turns, "a", Some("1".into()));
                Ok(())
            }),
        )
        .await
}

#[tokio::test]
async fn a_folder_has_one_writer_and_any_number_of_readers() {
    let folder = tempfile::tempdir().unwrap();
    let writer = SqliteStore::open(folder.path()).unwrap();
    let second = SqliteStore::open(folder.path()).err().unwrap();
    assert!(second.to_string().contains("another process"));

    let reader = SqliteStore::open_read_only(folder.path()).unwrap();
    put(&writer).await.unwrap();
    let read = reader.read(Box::new(|tables| {
        assert_eq!(tables.get(Table::Turns, "a")?.as_deref(), Some("1"));
        Ok(())
    }));
    read.await.unwrap();
    assert!(put(&reader).await.is_err());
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
