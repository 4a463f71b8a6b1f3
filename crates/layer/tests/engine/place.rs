//! Somewhere to keep a ledger, from one opening to the next.

use std::sync::Arc;

use paidup_layer::ledger::store::{MemoryStore, PostgresStore, SqliteStore, Store};
use tokio_postgres::NoTls;

use crate::support::Rig;

pub(crate) enum Place {
    Memory(Arc<MemoryStore>),
    Sqlite(tempfile::TempDir),
    Postgres(String),
}

impl Place {
    pub(crate) async fn memory() -> Self {
        Self::Memory(Arc::default())
    }

    pub(crate) async fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    /// A new schema on the server that `POSTGRES_URL` names.
    pub(crate) async fn postgres() -> Self {
        let url = std::env::var("POSTGRES_URL").expect("run tests/real/production/run");
        let schema = paidup_layer::new_turn_id();
        let (client, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
        tokio::spawn(connection);
        client
            .batch_execute(&format!("CREATE SCHEMA {schema}"))
            .await
            .unwrap();
        Self::Postgres(format!("{url}?options=-csearch_path%3D{schema}"))
    }

    /// An empty place of the same kind.
    pub(crate) async fn another(&self) -> Self {
        match self {
            Self::Memory(_) => Self::memory().await,
            Self::Sqlite(_) => Self::sqlite().await,
            Self::Postgres(_) => Self::postgres().await,
        }
    }

    pub(crate) async fn open(&self) -> Arc<dyn Store> {
        match self {
            Self::Memory(store) => store.clone(),
            Self::Sqlite(folder) => Arc::new(SqliteStore::open(folder.path()).unwrap()),
            Self::Postgres(url) => Arc::new(PostgresStore::open(url).await.unwrap()),
        }
    }

    pub(crate) async fn rig(&self) -> Rig {
        let store = self.open().await;
        Rig::literal(|engine| engine.store(store)).await
    }
}

/// Runs each test in each of the places that the crate's `for_each_place!` names.
macro_rules! on_every_store {
    ($way:ident: $($test:ident),* $(,)?) => {$(
        mod $test {
            crate::for_each_place!(crate::place::one_test, $way, $test);
        }
    )*};
}

macro_rules! one_test {
    ($place:ident, with_rig, $test:ident) => {
        #[tokio::test]
        async fn $place() {
            let place = crate::place::Place::$place().await;
            super::$test(place.rig().await).await;
        }
    };
    ($place:ident, with_place, $test:ident) => {
        #[tokio::test]
        async fn $place() {
            super::$test(crate::place::Place::$place().await).await;
        }
    };
}

pub(crate) use {on_every_store, one_test};
