use std::fs::{DirBuilder, File, TryLockError};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use async_trait::async_trait;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior};
use strum::VariantArray;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::overlay::{Overlay, Source};
use super::writer::{Outcome, Write, Writer, read_only};
use super::{Job, Order, SCHEMA_VERSION, Store, StoreError, Table};
use crate::LedgerError;

const DATABASE_FILE: &str = "ledger.sqlite";
const LOCK_FILE: &str = "ledger.lock";
const READERS: u32 = 4;
const WRITER_CACHE_KIB: i32 = 32 << 10;
const READER_CACHE_KIB: i32 = 4 << 10;

/// A store in one SQLite file. A write is on disk when it returns.
///
/// One thread writes, and commits all waiting jobs at once. Reads do not wait for it.
pub struct SqliteStore {
    readers: Arc<Readers>,
    writing: Option<Writing>,
}

struct Readers {
    folder: PathBuf,
    idle: Mutex<Vec<Connection>>,
    permits: Arc<Semaphore>,
}

struct Writing {
    writer: Writer,
    thread: JoinHandle<()>,
    connection: Arc<Mutex<Connection>>,
    lock: File,
}

impl SqliteStore {
    /// Opens the ledger in `folder`, creating both if need be. A new folder is private to its
    /// user. One process at a time may hold it.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let lock = lock_folder(folder)?;
        // SQLite gives its log the same permissions as this file.
        create_private(&folder.join(DATABASE_FILE))?;
        let mut connection = connect(folder, OpenFlags::default(), WRITER_CACHE_KIB)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
             PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 67108864;",
        )?;
        create_tables(&mut connection)?;

        let mut store = Self::open_read_only(folder)?;
        let connection = Arc::new(Mutex::new(connection));
        let shared = Arc::clone(&connection);
        let (writer, thread) = Writer::start(move |writes| commit(&mut locked(&shared), writes))?;
        store.writing = Some(Writing {
            writer,
            thread,
            connection,
            lock,
        });
        Ok(store)
    }

    /// Opens an existing ledger for reading, even while a server is writing to it.
    pub fn open_read_only(folder: &Path) -> Result<Self, StoreError> {
        let readers = Readers {
            folder: folder.to_owned(),
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(READERS as usize)),
        };
        readers.read(Box::new(|_| Ok(()))).and(Ok(Self {
            readers: Arc::new(readers),
            writing: None,
        }))
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn write(&self, tenant: &str, job: Job) -> Result<(), LedgerError> {
        let writing = self.writing.as_ref().ok_or_else(read_only)?;
        writing.writer.write(tenant, job).await
    }

    async fn read(&self, job: Job) -> Result<(), LedgerError> {
        let readers = Arc::clone(&self.readers);
        let permit = Arc::clone(&readers.permits).acquire_owned().await;
        let read = spawn_blocking(move || {
            let _permit = permit;
            readers.read(job)
        });
        read.await.map_err(StoreError::unavailable)??
    }

    async fn scrub(&self) -> Result<(), LedgerError> {
        let connection = Arc::clone(&self.writing.as_ref().ok_or_else(read_only)?.connection);
        // An open read would keep the log from being emptied.
        let _no_reads = self.readers.permits.acquire_many(READERS).await;
        let emptied = spawn_blocking(move || empty_log(&locked(&connection))).await;
        Ok(emptied.map_err(StoreError::unavailable)??)
    }
}

impl Drop for SqliteStore {
    /// Waits for the writer, so that the folder can be opened again at once.
    fn drop(&mut self) {
        // The last connection to close folds the log into the file, if it may write.
        locked(&self.readers.idle).clear();
        if let Some(writing) = self.writing.take() {
            drop(writing.writer);
            let _ = writing.thread.join();
            drop((writing.connection, writing.lock));
        }
    }
}

impl Readers {
    fn read(&self, job: Job) -> Result<Outcome, StoreError> {
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            connect(&self.folder, flags, READER_CACHE_KIB)
        };
        let idle = locked(&self.idle).pop();
        let mut connection = idle.map_or_else(open, Ok)?;
        let outcome = Overlay::new(&*connection.transaction()?).run(job);
        locked(&self.idle).push(connection);
        Ok(outcome)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn lock_folder(folder: &Path) -> Result<File, StoreError> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(folder);
    created.map_err(StoreError::unavailable)?;

    let lock = create_private(&folder.join(LOCK_FILE))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            Err(StoreError::unavailable("another process is using it"))
        }
        Err(TryLockError::Error(error)) => Err(StoreError::unavailable(error)),
    }
}

fn create_private(path: &Path) -> Result<File, StoreError> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.create(true).append(true).open(path);
    file.map_err(StoreError::unavailable)
}

fn connect(folder: &Path, flags: OpenFlags, cache_kib: i32) -> Result<Connection, StoreError> {
    let connection = Connection::open_with_flags(folder.join(DATABASE_FILE), flags)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > SCHEMA_VERSION {
        return Err(StoreError::NewerSchema(version));
    }
    connection.pragma_update(None, "cache_size", -cache_kib)?;
    connection.set_prepared_statement_cache_capacity(Table::VARIANTS.len() * 5);
    Ok(connection)
}

fn create_tables(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for table in Table::VARIANTS {
        let name: &str = table.into();
        // One tree is quicker than two, unless large values crowd its inner pages.
        let layout = match table {
            Table::Turns
            | Table::Decisions
            | Table::Accounts
            | Table::Rollups
            | Table::ScopeFingerprints
            | Table::Versions => "STRICT",
            _ => "STRICT, WITHOUT ROWID",
        };
        transaction.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, value TEXT NOT NULL) {layout}"
        ))?;
    }
    transaction.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    transaction.commit()
}

fn commit(connection: &mut Connection, writes: Vec<Write>) -> Result<Vec<Outcome>, StoreError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut overlay = Overlay::new(&*transaction);
    let outcomes = writes.into_iter().map(|(_, job)| overlay.run(job));
    let outcomes = outcomes.collect();
    let changes = overlay.into_changes()?;
    // After some faults SQLite rolls back by itself, and would then commit row by row.
    if transaction.is_autocommit() {
        return Err(StoreError::unavailable("a read from the disk failed"));
    }
    for changes in changes.chunk_by(|a, b| a.0 == b.0) {
        let statements = &STATEMENTS[changes[0].0 as usize];
        let mut put = transaction.prepare_cached(&statements.put)?;
        let mut delete = transaction.prepare_cached(&statements.delete)?;
        for (_, key, value) in changes {
            match value {
                Some(value) => put.execute([key, value])?,
                None => delete.execute([key])?,
            };
        }
    }
    transaction.commit()?;
    Ok(outcomes)
}

fn empty_log(connection: &Connection) -> Result<(), StoreError> {
    if connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        let cause = "another reader holds the write-ahead log";
        return Err(StoreError::unavailable(cause));
    }
    Ok(())
}

struct Statements {
    get: String,
    ascending: String,
    descending: String,
    put: String,
    delete: String,
}

static STATEMENTS: LazyLock<Vec<Statements>> = LazyLock::new(|| {
    let names = Table::VARIANTS.iter().map(<&str>::from);
    let statements = names.map(|name| {
        let scan = format!("SELECT key, value FROM {name} WHERE key >= ? AND key < ? ORDER BY key");
        Statements {
            get: format!("SELECT value FROM {name} WHERE key = ?"),
            descending: format!("{scan} DESC"),
            ascending: scan,
            put: format!("INSERT INTO {name} VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2"),
            delete: format!("DELETE FROM {name} WHERE key = ?"),
        }
    });
    statements.collect()
});

impl Source for &Connection {
    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError> {
        let mut statement = self.prepare_cached(&STATEMENTS[table as usize].get)?;
        Ok(statement.query_row([key], |row| row.get(0)).optional()?)
    }

    fn scan(
        &mut self,
        table: Table,
        keys: Range<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let statements = &STATEMENTS[table as usize];
        let mut statement = self.prepare_cached(match order {
            Order::Ascending => &statements.ascending,
            Order::Descending => &statements.descending,
        })?;
        let rows = statement.query_map([keys.start, keys.end], |row| row.try_into())?;
        Ok(rows.take(limit).collect::<rusqlite::Result<_>>()?)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::unavailable(error),
        }
    }
}
