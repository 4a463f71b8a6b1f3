use std::collections::BTreeMap;
use std::ops::Range;

use async_trait::async_trait;
use strum::EnumCount;
use tokio::sync::Mutex;

use super::overlay::{Overlay, Source, bounds};
use super::{Job, Order, Store, StoreError, Table};
use crate::LedgerError;

type Rows = [BTreeMap<String, String>; Table::COUNT];

/// A store that lasts as long as the process.
#[derive(Debug, Default)]
pub struct MemoryStore {
    tables: Mutex<Rows>,
}

#[async_trait]
impl Store for MemoryStore {
    async fn write(&self, _: &str, job: Job) -> Result<(), LedgerError> {
        let mut tables = self.tables.lock().await;
        let mut overlay = Overlay::new(&*tables);
        overlay.run(job)?;
        for (table, key, value) in overlay.into_changes()? {
            match value {
                Some(value) => tables[table as usize].insert(key, value),
                None => tables[table as usize].remove(&key),
            };
        }
        Ok(())
    }

    async fn read(&self, job: Job) -> Result<(), LedgerError> {
        Overlay::new(&*self.tables.lock().await).run(job)
    }

    fn default_max_bytes(&self) -> u64 {
        128 << 20
    }
}

impl Source for &Rows {
    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self[table as usize].get(key).cloned())
    }

    fn scan(
        &mut self,
        table: Table,
        keys: Range<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let rows = self[table as usize].range::<str, _>(bounds(&keys));
        let rows = rows.map(|(key, value)| (key.clone(), value.clone()));
        Ok(order.take(rows, limit))
    }
}
