//! One PostgreSQL transaction, driven from a thread that may block.

use std::error::Error;
use std::ops::Range;
use std::time::Duration;

use deadpool_postgres::{Object, Pool};
use tokio::runtime::Handle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, SimpleQueryMessage};

use super::pool::root_cause;
use crate::store::overlay::{Change, Source};
use crate::store::{Order, StoreError, Table};

/// A server that is silent for this long is taken to be gone.
const PATIENCE: Duration = Duration::from_secs(30);

const GET: &str = "SELECT (SELECT value FROM paidup_rows WHERE shelf = wanted.shelf AND key = wanted.key)
    FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY AS wanted (shelf, key, place) ORDER BY place";
const ASCENDING: &str = "SELECT key, value FROM paidup_rows
    WHERE shelf = $1 AND key >= $2 AND key < $3 ORDER BY key LIMIT $4";
const DESCENDING: &str = "SELECT key, value FROM paidup_rows
    WHERE shelf = $1 AND key >= $2 AND key < $3 ORDER BY key DESC LIMIT $4";
const APPLY: &str = "WITH changes AS (
        SELECT * FROM unnest($1::text[], $2::bytea[], $3::text[]) AS changes (shelf, key, value)
    ), removed AS (
        DELETE FROM paidup_rows AS rows USING changes
        WHERE changes.value IS NULL AND rows.shelf = changes.shelf AND rows.key = changes.key
    )
    INSERT INTO paidup_rows SELECT * FROM changes WHERE value IS NOT NULL
    ON CONFLICT (shelf, key) DO UPDATE SET value = excluded.value";

/// Every query goes by the primary key, and a young table's statistics must not say otherwise.
const PLANNING: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL jit = off";

pub(super) struct Session {
    runtime: Handle,
    /// `None` after a failure, which ends the transaction.
    client: Option<Object>,
    failure: Option<StoreError>,
}

impl Session {
    /// Runs `opening`, which begins a transaction, and gives the last value that it selects.
    pub(super) fn begin(
        runtime: &Handle,
        pool: &Pool,
        opening: &str,
    ) -> Result<(Self, Option<String>), StoreError> {
        let mut session = Self {
            runtime: runtime.clone(),
            client: Some(wait(runtime, pool.get())?),
            failure: None,
        };
        let selected = session.script(&format!("{opening}; {PLANNING}"))?;
        Ok((session, selected))
    }

    /// Runs statements that take no parameters, and gives the last value that they select.
    pub(super) fn script(&mut self, sql: &str) -> Result<Option<String>, StoreError> {
        let messages = self.attempt(async |client| client.simple_query(sql).await)?;
        Ok(messages
            .iter()
            .rev()
            .find_map(|message| match message {
                SimpleQueryMessage::Row(row) => Some(row.get(0).map(str::to_owned)),
                _ => None,
            })
            .flatten())
    }

    pub(super) fn apply(&mut self, changes: &[Change]) -> Result<(), StoreError> {
        if changes.is_empty() {
            return Ok(());
        }
        let shelves: Vec<&str> = changes.iter().map(|change| change.0.into()).collect();
        let keys: Vec<&[u8]> = changes.iter().map(|change| change.1.as_bytes()).collect();
        let values: Vec<Option<&str>> = changes.iter().map(|change| change.2.as_deref()).collect();
        self.query(APPLY, &[&shelves, &keys, &values]).map(drop)
    }

    /// Commits, and gives the connection back to its pool.
    pub(super) fn commit(mut self) -> Result<(), StoreError> {
        self.script("COMMIT")?;
        self.client = None;
        Ok(())
    }

    fn query(
        &mut self,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, StoreError> {
        self.attempt(async |client| {
            client
                .query(&client.prepare_cached(sql).await?, parameters)
                .await
        })
    }

    fn attempt<T>(
        &mut self,
        call: impl AsyncFnOnce(&Object) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, StoreError> {
        let Some(client) = &self.client else {
            return Err(self
                .failure
                .clone()
                .expect("only a failure leaves a session without a client"));
        };
        wait(&self.runtime, call(client)).inspect_err(|error| {
            self.failure = Some(error.clone());
            self.hang_up();
        })
    }

    /// Closing the connection rolls back its transaction, whatever state that is in.
    fn hang_up(&mut self) {
        drop(self.client.take().map(Object::take));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.hang_up();
    }
}

fn wait<T, E: Error + 'static>(
    runtime: &Handle,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, StoreError> {
    let cause = match runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await }) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => root_cause(&error),
        Err(_) => format!("no answer in {} seconds", PATIENCE.as_secs()),
    };
    Err(StoreError::unavailable(format!("PostgreSQL: {cause}")))
}

impl Source for &mut Session {
    const IS_REMOTE: bool = true;

    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self.get_many(&[(table, key.to_owned())])?.pop().flatten())
    }

    fn get_many(&mut self, keys: &[(Table, String)]) -> Result<Vec<Option<String>>, StoreError> {
        let shelves: Vec<&str> = keys.iter().map(|(table, _)| table.into()).collect();
        let keys: Vec<&[u8]> = keys.iter().map(|(_, key)| key.as_bytes()).collect();
        let rows = self.query(GET, &[&shelves, &keys])?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    fn scan(
        &mut self,
        table: Table,
        keys: Range<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let sql = match order {
            Order::Ascending => ASCENDING,
            Order::Descending => DESCENDING,
        };
        let (shelf, limit) = (
            <&str>::from(table),
            i64::try_from(limit).unwrap_or(i64::MAX),
        );
        let rows = self.query(
            sql,
            &[&shelf, &keys.start.as_bytes(), &keys.end.as_bytes(), &limit],
        )?;
        let rows = rows.iter().map(|row| {
            let key = String::from_utf8(row.get(0));
            let key =
                key.map_err(|_| StoreError::Damaged(format!("a key of {shelf} is not text")))?;
            Ok((key, row.get(1)))
        });
        rows.collect()
    }
}
