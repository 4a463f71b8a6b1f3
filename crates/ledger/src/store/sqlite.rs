use std::fs::{DirBuilder, File, TryLockError};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;

use async_trait::async_trait;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior};
use strum::VariantArray;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::{Job, Order, SCHEMA_VERSION, Store, StoreError, Table, Tables};
use crate::LedgerError;

const DATABASE_FILE: &str = "ledger.sqlite";
const LOCK_FILE: &str = "ledger.lock";
/// The most jobs that share one commit, and so one sync.
const MAX_BATCH: usize = 256;

/// A store in one SQLite file. A write is on disk when it returns.
///
/// One thread writes, and commits all waiting jobs at once. Reads do not wait for it.
pub struct SqliteStore {
    reader: Arc<Mutex<Connection>>,
    writer: Option<Writer>,
}

struct Writer {
    requests: mpsc::Sender<Request>,
    thread: JoinHandle<()>,
}

struct Request {
    /// `None` asks for the write-ahead log to be emptied.
    job: Option<Job>,
    reply: oneshot::Sender<Result<(), LedgerError>>,
}

impl SqliteStore {
    /// Opens the ledger in `folder`, creating both if need be. A new folder is private to its
    /// user. One process at a time may hold it.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let lock = lock_folder(folder)?;
        // SQLite gives its log the same permissions as this file.
        create_private(&folder.join(DATABASE_FILE))?;
        let mut connection = connect(folder, OpenFlags::default())?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;",
        )?;
        create_tables(&mut connection)?;

        let mut store = Self::open_read_only(folder)?;
        let (requests, inbox) = mpsc::channel(MAX_BATCH * 4);
        let thread = std::thread::Builder::new()
            .name("paidup-sqlite".into())
            .spawn(move || {
                write_batches(connection, inbox);
                drop(lock);
            })
            .map_err(unavailable)?;
        store.writer = Some(Writer { requests, thread });
        Ok(store)
    }

    /// Opens an existing ledger for reading, even while a server is writing to it.
    pub fn open_read_only(folder: &Path) -> Result<Self, StoreError> {
        let reader = connect(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok(Self {
            reader: Arc::new(Mutex::new(reader)),
            writer: None,
        })
    }

    async fn request(&self, job: Option<Job>) -> Result<(), LedgerError> {
        let writer = (self.writer.as_ref()).ok_or_else(|| unavailable("it is open read-only"))?;
        let (reply, outcome) = oneshot::channel();
        let sent = writer.requests.send(Request { job, reply }).await;
        sent.map_err(unavailable)?;
        outcome.await.map_err(unavailable)?
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn write(&self, job: Job) -> Result<(), LedgerError> {
        self.request(Some(job)).await
    }

    async fn read(&self, job: Job) -> Result<(), LedgerError> {
        let mut reader = Arc::clone(&self.reader).lock_owned().await;
        let read = move || {
            job(&mut Sql(&*reader
                .transaction()
                .map_err(StoreError::from)?))
        };
        tokio::task::spawn_blocking(read)
            .await
            .map_err(unavailable)?
    }

    async fn scrub(&self) -> Result<(), LedgerError> {
        // An open read would keep the log from being emptied.
        let _no_reads = self.reader.lock().await;
        self.request(None).await
    }
}

impl Drop for SqliteStore {
    /// Waits for the writer, so that the folder can be opened again at once.
    fn drop(&mut self) {
        if let Some(Writer { requests, thread }) = self.writer.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}

fn lock_folder(folder: &Path) -> Result<File, StoreError> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .map_err(unavailable)?;

    let lock = create_private(&folder.join(LOCK_FILE))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(unavailable("another process is using it")),
        Err(TryLockError::Error(error)) => Err(unavailable(error)),
    }
}

fn create_private(path: &Path) -> Result<File, StoreError> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .create(true)
        .append(true)
        .open(path)
        .map_err(unavailable)
}

fn connect(folder: &Path, flags: OpenFlags) -> Result<Connection, StoreError> {
    let connection = Connection::open_with_flags(folder.join(DATABASE_FILE), flags)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > SCHEMA_VERSION {
        return Err(StoreError::NewerSchema(version));
    }
    connection.pragma_update(None, "cache_size", -32 * 1024)?;
    connection.set_prepared_statement_cache_capacity(Table::VARIANTS.len() * 5);
    Ok(connection)
}

fn create_tables(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for table in Table::VARIANTS {
        let name: &str = table.into();
        transaction.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT"
        ))?;
    }
    transaction.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    transaction.commit()
}

fn write_batches(mut connection: Connection, mut inbox: mpsc::Receiver<Request>) {
    let mut batch = Vec::new();
    while inbox.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
        let (mut jobs, mut replies, mut scrubs) = (Vec::new(), Vec::new(), Vec::new());
        for Request { job, reply } in batch.drain(..) {
            if let Some(job) = job {
                jobs.push(job);
                replies.push(reply);
            } else {
                scrubs.push(reply);
            }
        }
        let outcomes = commit(&mut connection, jobs)
            .unwrap_or_else(|error| vec![Err(error.into()); replies.len()]);
        // A caller that has gone needs no answer: its write stands.
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            let _ = reply.send(outcome);
        }
        for reply in scrubs {
            let _ = reply.send(empty_log(&connection).map_err(LedgerError::from));
        }
    }
}

fn commit(
    connection: &mut Connection,
    jobs: Vec<Job>,
) -> Result<Vec<Result<(), LedgerError>>, StoreError> {
    let mut transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut outcomes = Vec::with_capacity(jobs.len());
    for job in jobs {
        let savepoint = transaction.savepoint()?;
        let outcome = catch_unwind(AssertUnwindSafe(|| job(&mut Sql(&savepoint))))
            .unwrap_or_else(|_| Err(unavailable("a transaction panicked").into()));
        match &outcome {
            Ok(()) => savepoint.commit()?,
            // After some faults, such as a full disk, SQLite has rolled back the whole batch.
            Err(LedgerError::Store(error)) if savepoint.is_autocommit() => {
                return Err(error.clone());
            }
            Err(_) => savepoint.finish()?,
        }
        outcomes.push(outcome);
    }
    transaction.commit()?;
    Ok(outcomes)
}

fn empty_log(connection: &Connection) -> Result<(), StoreError> {
    if connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        return Err(unavailable("another reader holds the write-ahead log"));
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
            ascending: format!("{scan} LIMIT ?"),
            descending: format!("{scan} DESC LIMIT ?"),
            put: format!("INSERT INTO {name} VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2"),
            delete: format!("DELETE FROM {name} WHERE key = ?"),
        }
    });
    statements.collect()
});

struct Sql<'a>(&'a Connection);

impl Tables for Sql<'_> {
    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError> {
        let mut statement = self.0.prepare_cached(&STATEMENTS[table as usize].get)?;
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
        let mut statement = self.0.prepare_cached(match order {
            Order::Ascending => &statements.ascending,
            Order::Descending => &statements.descending,
        })?;
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let rows = statement.query_map((keys.start, keys.end, limit), |row| row.try_into())?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn set(&mut self, table: Table, key: &str, value: Option<&str>) -> Result<(), StoreError> {
        let statements = &STATEMENTS[table as usize];
        match value {
            Some(value) => self
                .0
                .prepare_cached(&statements.put)?
                .execute([key, value])?,
            None => self.0.prepare_cached(&statements.delete)?.execute([key])?,
        };
        Ok(())
    }
}

fn unavailable(cause: impl ToString) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => unavailable(error),
        }
    }
}
