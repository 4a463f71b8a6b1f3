//! The ledger in PostgreSQL, which any number of replicas share.

mod pool;
mod session;

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::Pool;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use self::session::Session;
use super::overlay::Overlay;
use super::writer::{Outcome, Write, Writer, read_only};
use super::{Job, SCHEMA_VERSION, Store, StoreError};
use crate::LedgerError;

pub use self::pool::postgres_pool;

/// Tenants are spread over this many writing connections.
const WRITERS: usize = 4;
const READERS: usize = 8;
/// The first half of our advisory locks' ids: "paid" in ASCII.
const LOCK_SPACE: i32 = 0x7061_6964;

/// The step to each schema version from the one before.
const MIGRATIONS: [&str; SCHEMA_VERSION as usize] = ["
    CREATE TABLE paidup_schema (version integer NOT NULL);
    INSERT INTO paidup_schema VALUES (0);
    CREATE TABLE paidup_rows (
        shelf text COLLATE \"C\", key bytea, value text NOT NULL, PRIMARY KEY (shelf, key)
    ) WITH (fillfactor = 85, autovacuum_vacuum_scale_factor = 0.05)"];

/// Each statement must see what the lock's last holder committed. A replica that hangs must not
/// keep the lock, and a commit must be on disk when it returns.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '20s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";
const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
const VERSION: &str = "SELECT version FROM paidup_schema";
const HAS_SCHEMA: &str = "SELECT to_regclass('paidup_schema')";

/// A store in PostgreSQL. A write is committed when it returns.
///
/// A tenant's writes take turns under an advisory lock, across all replicas. Nothing is cached
/// from one transaction to the next.
pub struct PostgresStore {
    database: Database,
    writers: Vec<Writer>,
    readers: Arc<Semaphore>,
}

#[derive(Clone)]
struct Database {
    runtime: Handle,
    pool: Pool,
}

impl PostgresStore {
    /// Connects, and creates or migrates the tables in the connection's current schema.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        let mut store = Self::connect(url, Database::migrate).await?;
        for _ in 0..WRITERS {
            let database = store.database.clone();
            let (writer, _) = Writer::start(move |writes| database.commit(writes))?;
            store.writers.push(writer);
        }
        Ok(store)
    }

    /// Connects to an existing ledger, and changes nothing.
    pub async fn open_read_only(url: &str) -> Result<Self, StoreError> {
        Self::connect(url, Database::find_ledger).await
    }

    async fn connect(
        url: &str,
        prepare: fn(&Database) -> Result<(), StoreError>,
    ) -> Result<Self, StoreError> {
        let database = Database {
            runtime: Handle::current(),
            pool: postgres_pool(url, WRITERS + READERS).map_err(StoreError::Unavailable)?,
        };
        let prepared = spawn_blocking(move || prepare(&database).map(|()| database)).await;
        Ok(Self {
            database: prepared.map_err(StoreError::unavailable)??,
            writers: Vec::new(),
            readers: Arc::new(Semaphore::new(READERS)),
        })
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn write(&self, tenant: &str, job: Job) -> Result<(), LedgerError> {
        let lane = lock_id(tenant).unsigned_abs() as usize % WRITERS;
        let writer = self.writers.get(lane).ok_or_else(read_only)?;
        writer.write(tenant, job).await
    }

    async fn read(&self, job: Job) -> Result<(), LedgerError> {
        let permit = Arc::clone(&self.readers).acquire_owned().await;
        let database = self.database.clone();
        let read = spawn_blocking(move || {
            let _permit = permit;
            let mut session = database.begin(BEGIN_READ)?;
            let outcome = Overlay::new(&mut session).run(job);
            session.commit()?;
            outcome
        });
        read.await.map_err(StoreError::unavailable)?
    }
}

impl Database {
    fn migrate(&self) -> Result<(), StoreError> {
        let opening = format!("{BEGIN_WRITE}{}; {HAS_SCHEMA}", locks([""]));
        let (mut session, schema) = Session::begin(&self.runtime, &self.pool, &opening)?;
        let version = match schema {
            Some(_) => known_version(session.script(VERSION)?)?,
            None => 0,
        };
        for (before, migration) in MIGRATIONS.iter().enumerate().skip(version as usize) {
            let version = before + 1;
            session.script(&format!(
                "{migration}; UPDATE paidup_schema SET version = {version}"
            ))?;
        }
        session.commit()
    }

    fn find_ledger(&self) -> Result<(), StoreError> {
        let opening = format!("{BEGIN_READ}; {HAS_SCHEMA}");
        let (mut session, schema) = Session::begin(&self.runtime, &self.pool, &opening)?;
        schema.ok_or_else(|| StoreError::unavailable("the database holds no ledger"))?;
        known_version(session.script(VERSION)?)?;
        session.commit()
    }

    /// A newer replica may migrate the schema at any time, so each transaction checks it.
    fn begin(&self, opening: &str) -> Result<Session, StoreError> {
        let opening = format!("{opening}; {VERSION}");
        let (session, version) = Session::begin(&self.runtime, &self.pool, &opening)?;
        known_version(version).map(|_| session)
    }

    fn commit(&self, writes: Vec<Write>) -> Result<Vec<Outcome>, StoreError> {
        let locks = locks(writes.iter().map(|(tenant, _)| tenant.as_str()));
        let mut session = self.begin(&format!("{BEGIN_WRITE}{locks}"))?;
        let mut overlay = Overlay::new(&mut session);
        let outcomes = writes.into_iter().map(|(_, job)| overlay.run(job));
        let outcomes = outcomes.collect();
        let changes = overlay.into_changes()?;
        session.apply(&changes)?;
        session.commit().map(|()| outcomes)
    }
}

fn known_version(selected: Option<String>) -> Result<u32, StoreError> {
    match selected.and_then(|version| version.parse().ok()) {
        Some(version) if version > SCHEMA_VERSION => Err(StoreError::NewerSchema(version)),
        Some(version) => Ok(version),
        None => Err(StoreError::Damaged("paidup_schema holds no version".into())),
    }
}

/// Takes the tenants' locks in one order, so that replicas cannot deadlock.
fn locks<'a>(tenants: impl IntoIterator<Item = &'a str>) -> String {
    let ids: BTreeSet<i32> = tenants.into_iter().map(lock_id).collect();
    ids.iter().fold(String::new(), |mut sql, id| {
        let _ = write!(
            sql,
            "; SELECT pg_advisory_xact_lock({LOCK_SPACE}, ({id})::int)"
        );
        sql
    })
}

fn lock_id(tenant: &str) -> i32 {
    let [a, b, c, d, ..] = *blake3::hash(tenant.as_bytes()).as_bytes();
    i32::from_le_bytes([a, b, c, d])
}
