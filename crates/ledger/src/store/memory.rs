use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use async_trait::async_trait;
use tokio::sync::Mutex;

use super::{Job, Order, Store, StoreError, Table, Tables};
use crate::LedgerError;

type Rows = BTreeMap<String, String>;

/// A store that lasts as long as the process.
#[derive(Debug, Default)]
pub struct MemoryStore {
    tables: Mutex<BTreeMap<Table, Rows>>,
}

#[async_trait]
impl Store for MemoryStore {
    async fn write(&self, job: Job) -> Result<(), LedgerError> {
        let mut transaction = Transaction {
            tables: &mut *self.tables.lock().await,
            undo: Vec::new(),
        };
        job(&mut transaction)?;
        transaction.undo.clear();
        Ok(())
    }

    async fn read(&self, job: Job) -> Result<(), LedgerError> {
        self.write(job).await
    }
}

struct Transaction<'a> {
    tables: &'a mut BTreeMap<Table, Rows>,
    undo: Vec<(Table, String, Option<String>)>,
}

impl Transaction<'_> {
    fn replace(&mut self, table: Table, key: &str, value: Option<String>) -> Option<String> {
        let rows = self.tables.entry(table).or_default();
        match value {
            Some(value) => rows.insert(key.to_owned(), value),
            None => rows.remove(key),
        }
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        while let Some((table, key, value)) = self.undo.pop() {
            self.replace(table, &key, value);
        }
    }
}

impl Tables for Transaction<'_> {
    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self.tables.entry(table).or_default().get(key).cloned())
    }

    fn scan(
        &mut self,
        table: Table,
        keys: Range<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let bounds = (Bound::Included(keys.start), Bound::Excluded(keys.end));
        let rows = self
            .tables
            .entry(table)
            .or_default()
            .range::<str, _>(bounds);
        let rows = rows.map(|(key, value)| (key.clone(), value.clone()));
        Ok(match order {
            Order::Ascending => rows.take(limit).collect(),
            Order::Descending => rows.rev().take(limit).collect(),
        })
    }

    fn set(&mut self, table: Table, key: &str, value: Option<&str>) -> Result<(), StoreError> {
        let before = self.replace(table, key, value.map(str::to_owned));
        self.undo.push((table, key.to_owned(), before));
        Ok(())
    }
}
