//! The changes of a batch of jobs, held in memory until they are committed together.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};

use strum::{EnumCount, VariantArray};

use super::{Job, Order, StoreError, Table, Tables, Usage};
use crate::LedgerError;

/// Bounds what a remote source's cache holds, however much evidence a turn brings.
const MAX_CACHED_ROWS: usize = 100_000;

/// What a store has committed.
pub(super) trait Source {
    /// Whether each call is a round trip, so that reads are worth caching and grouping.
    const IS_REMOTE: bool = false;

    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError>;

    fn get_many(&mut self, keys: &[(Table, String)]) -> Result<Vec<Option<String>>, StoreError> {
        let values = keys.iter().map(|(table, key)| self.get(*table, key));
        values.collect()
    }

    fn scan(
        &mut self,
        table: Table,
        keys: Range<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError>;
}

/// A row's new value, or `None` to remove it.
pub(super) type Change = (Table, String, Option<String>);

pub(super) struct Overlay<S> {
    source: S,
    changed: [BTreeMap<String, Option<String>>; Table::COUNT],
    /// What `changed` held before each write of the running job.
    undo: Vec<(Table, String, Option<Option<String>>)>,
    cached: HashMap<(Table, String), Option<String>>,
    expected: Vec<(Table, String)>,
}

impl<S: Source> Overlay<S> {
    pub(super) fn new(source: S) -> Self {
        Self {
            source,
            changed: std::array::from_fn(|_| BTreeMap::new()),
            undo: Vec::new(),
            cached: HashMap::new(),
            expected: Vec::new(),
        }
    }

    /// Runs a job after the earlier ones. One that fails leaves no trace.
    pub(super) fn run(&mut self, job: Job) -> Result<(), LedgerError> {
        let outcome = catch_unwind(AssertUnwindSafe(|| job(self)))
            .unwrap_or_else(|_| Err(StoreError::unavailable("a transaction panicked").into()));
        if outcome.is_ok() {
            self.undo.clear();
        }
        while let Some((table, key, before)) = self.undo.pop() {
            match before {
                Some(value) => self.changed[table as usize].insert(key, value),
                None => self.changed[table as usize].remove(&key),
            };
        }
        outcome
    }

    /// The rows that differ from the source's, with each tenant's [`Usage`] brought up to date.
    pub(super) fn into_changes(mut self) -> Result<Vec<Change>, StoreError> {
        let tables = Table::VARIANTS.iter().zip(&mut self.changed);
        let written: Vec<Change> = tables
            .flat_map(|(&table, rows)| {
                let rows = std::mem::take(rows).into_iter();
                rows.map(move |(key, value)| (table, key, value))
            })
            .collect();
        for (table, key, _) in &written {
            self.expect(*table, key);
            self.expect(Table::Usage, super::tenant_of(key));
        }

        let mut changes = Vec::with_capacity(written.len());
        let mut usages: HashMap<String, Usage> = HashMap::new();
        for (table, key, value) in written {
            let before = self.committed(table, &key)?;
            if before == value {
                continue;
            }
            if table != Table::Seed {
                let tenant = super::tenant_of(&key);
                if !usages.contains_key(tenant) {
                    usages.insert(tenant.to_owned(), Usage::of(&mut self, tenant)?);
                }
                let usage = usages.get_mut(tenant).expect("it was just inserted");
                usage.replace(table, &key, before.as_deref(), value.as_deref());
            }
            changes.push((table, key, value));
        }
        let usages = usages.into_iter();
        changes.extend(usages.map(|(tenant, usage)| (Table::Usage, tenant, usage.to_row())));
        Ok(changes)
    }

    fn committed(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError> {
        if !S::IS_REMOTE {
            return self.source.get(table, key);
        }
        let wanted = (table, key.to_owned());
        if !self.cached.contains_key(&wanted) {
            let mut keys = std::mem::take(&mut self.expected);
            keys.push(wanted.clone());
            keys.sort_unstable();
            keys.dedup();
            if self.cached.len() > MAX_CACHED_ROWS {
                self.cached.clear();
            }
            keys.retain(|key| !self.cached.contains_key(key));
            let values = self.source.get_many(&keys)?;
            self.cached.extend(keys.into_iter().zip(values));
        }
        Ok(self.cached[&wanted].clone())
    }
}

impl<S: Source> Tables for Overlay<S> {
    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError> {
        match self.changed[table as usize].get(key) {
            Some(value) => Ok(value.clone()),
            None => self.committed(table, key),
        }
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
        let changed = self.changed[table as usize].range::<str, _>(bounds(&keys));
        if changed.clone().next().is_none() {
            return self.source.scan(table, keys, order, limit);
        }
        let removed = changed.clone().filter(|(_, value)| value.is_none()).count();
        let committed = self
            .source
            .scan(table, keys, order, limit.saturating_add(removed))?;
        let mut rows = BTreeMap::from_iter(committed);
        for (key, value) in changed {
            match value {
                Some(value) => rows.insert(key.clone(), value.clone()),
                None => rows.remove(key),
            };
        }
        Ok(order.take(rows.into_iter(), limit))
    }

    fn set(&mut self, table: Table, key: &str, value: Option<String>) {
        let before = self.changed[table as usize].insert(key.to_owned(), value);
        self.undo.push((table, key.to_owned(), before));
    }

    fn is_remote(&self) -> bool {
        S::IS_REMOTE
    }

    fn expect(&mut self, table: Table, key: &str) {
        if S::IS_REMOTE {
            self.expected.push((table, key.to_owned()));
        }
    }
}

pub(super) fn bounds<'a>(keys: &Range<&'a str>) -> (Bound<&'a str>, Bound<&'a str>) {
    (Bound::Included(keys.start), Bound::Excluded(keys.end))
}
