//! Typed rows over a store's tables, for one tenant and one transaction.

use std::fmt::{self, Display, Write};
use std::marker::PhantomData;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::names::Digester;
use crate::store::{Order, StoreError, Table, Tables};
use crate::{Rules, Tenant};

/// Ends each part of a key. Names hold no control characters, so none can imitate it.
pub(crate) const SEPARATOR: char = '\u{1f}';
/// The character after [`SEPARATOR`], which bounds a scan of a prefix.
const PAST_SEPARATOR: char = ' ';

/// The parts of a key, after the tenant.
pub(crate) type Key<'a> = &'a [&'a dyn Display];

/// A table, with the type of its values.
pub(crate) struct Shelf<T>(Table, PhantomData<fn() -> T>);

impl<T> Clone for Shelf<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shelf<T> {}

impl<T> Shelf<T> {
    pub(crate) const fn new(table: Table) -> Self {
        Self(table, PhantomData)
    }
}

/// A number as a part of a key, where it must sort as text.
pub(crate) struct Sortable(pub(crate) u64);

impl Display for Sortable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// One row of a scan.
pub(crate) struct Row<T> {
    /// The rest of its key, after the prefix. A scan can resume from it.
    pub(crate) suffix: String,
    pub(crate) value: T,
}

pub(crate) const COUNTERS: Shelf<Counters> = Shelf::new(Table::Counters);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Counters {
    /// Orders intakes and erasures, whatever the clock does.
    pub(crate) sequence: u64,
    /// The last position in the decision log.
    pub(crate) position: u64,
    /// How many sources were reinstated. Each makes old searches worth repeating.
    pub(crate) reinstatements: u64,
    /// How far back claims are remembered.
    pub(crate) horizon: Option<Timestamp>,
    /// When old traces were last removed.
    pub(crate) swept_at: Option<Timestamp>,
}

pub(crate) struct Book<'a> {
    pub(crate) tables: &'a mut dyn Tables,
    pub(crate) tenant: &'a Tenant,
    pub(crate) digester: Digester,
    pub(crate) rules: &'a Rules,
    pub(crate) seed: &'a [u8; 32],
    pub(crate) now: Timestamp,
}

impl Book<'_> {
    pub(crate) fn get<T: DeserializeOwned>(
        &mut self,
        shelf: Shelf<T>,
        key: Key,
    ) -> Result<Option<T>> {
        let value = self.tables.get(shelf.0, &self.encode(key))?;
        Ok(value.map(|json| decode(shelf.0, &json)).transpose()?)
    }

    pub(crate) fn get_or_default<T>(&mut self, shelf: Shelf<T>, key: Key) -> Result<T>
    where
        T: DeserializeOwned + Default,
    {
        self.get(shelf, key).map(Option::unwrap_or_default)
    }

    /// Gets a row that another row points at.
    pub(crate) fn follow<T: DeserializeOwned>(&mut self, shelf: Shelf<T>, key: Key) -> Result<T> {
        let missing = StoreError::Damaged(format!("a row of {} is missing", <&str>::from(shelf.0)));
        Ok(self.get(shelf, key)?.ok_or(missing)?)
    }

    pub(crate) fn put<T: Serialize>(&mut self, shelf: Shelf<T>, key: Key, value: &T) {
        let json = serde_json::to_string(value).expect("rows are plain data");
        self.tables.set(shelf.0, &self.encode(key), Some(json));
    }

    /// An empty list needs no row.
    pub(crate) fn put_list<T: Serialize>(&mut self, shelf: Shelf<Vec<T>>, key: Key, list: &Vec<T>) {
        match list.is_empty() {
            true => self.delete(shelf, key),
            false => self.put(shelf, key, list),
        }
    }

    pub(crate) fn delete<T>(&mut self, shelf: Shelf<T>, key: Key) {
        self.tables.set(shelf.0, &self.encode(key), None);
    }

    /// Saves a round trip for a row that is about to be read.
    pub(crate) fn expect<T>(&mut self, shelf: Shelf<T>, key: Key) {
        if self.tables.is_remote() {
            self.tables.expect(shelf.0, &self.encode(key));
        }
    }

    /// Up to `limit` rows under `prefix`, in `order`, from past the row with suffix `after`.
    pub(crate) fn scan<T: DeserializeOwned>(
        &mut self,
        shelf: Shelf<T>,
        prefix: Key,
        after: Option<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row<T>>> {
        let prefix = self.encode(prefix);
        let mut from = format!("{prefix}{SEPARATOR}");
        let mut to = format!("{prefix}{PAST_SEPARATOR}");
        match (after, order) {
            (Some(after), Order::Ascending) => from = format!("{from}{after}{SEPARATOR}"),
            (Some(after), Order::Descending) => to = format!("{from}{after}"),
            (None, _) => {}
        }
        let rows = self.tables.scan(shelf.0, &from..&to, order, limit)?;
        let rows = rows.into_iter().map(|(mut key, json)| {
            let suffix = key.split_off(prefix.len() + 1);
            let value = decode(shelf.0, &json)?;
            Ok(Row { suffix, value })
        });
        rows.collect()
    }

    /// The first row under `prefix`, in `order`.
    pub(crate) fn first<T>(
        &mut self,
        shelf: Shelf<T>,
        prefix: Key,
        order: Order,
    ) -> Result<Option<T>>
    where
        T: DeserializeOwned,
    {
        Ok(self
            .scan(shelf, prefix, None, order, 1)?
            .pop()
            .map(|row| row.value))
    }

    /// Deletes every row under `prefix`, and returns their values.
    pub(crate) fn drain<T: DeserializeOwned>(
        &mut self,
        shelf: Shelf<T>,
        prefix: Key,
    ) -> Result<Vec<T>> {
        let rows = self.scan(shelf, prefix, None, Order::Ascending, usize::MAX)?;
        for Row { suffix, .. } in &rows {
            self.delete(shelf, &[prefix, &[suffix]].concat());
        }
        Ok(rows.into_iter().map(|row| row.value).collect())
    }

    pub(crate) fn counters(&mut self) -> Result<Counters> {
        self.get_or_default(COUNTERS, &[])
    }

    /// Adds one to a counter, and returns it.
    pub(crate) fn count(&mut self, counter: fn(&mut Counters) -> &mut u64) -> Result<u64> {
        let now = self.now;
        self.amend_counters(|counters| {
            counters.horizon.get_or_insert(now);
            *counter(counters) += 1;
            *counter(counters)
        })
    }

    pub(crate) fn amend_counters<T>(
        &mut self,
        change: impl FnOnce(&mut Counters) -> T,
    ) -> Result<T> {
        let mut counters = self.counters()?;
        let value = change(&mut counters);
        self.put(COUNTERS, &[], &counters);
        Ok(value)
    }

    fn encode(&self, key: Key) -> String {
        let mut encoded = String::with_capacity(128);
        encoded.push_str(self.tenant.as_str());
        for part in key {
            write!(encoded, "{SEPARATOR}{part}").expect("writing to a string cannot fail");
        }
        encoded
    }
}

pub(crate) fn decode<T: DeserializeOwned>(
    table: Table,
    json: &str,
) -> std::result::Result<T, StoreError> {
    // The parser's message could quote a user's text, so only its place is reported.
    serde_json::from_str(json).map_err(|error| {
        let (table, column) = (<&str>::from(table), error.column());
        StoreError::Damaged(format!("a row of {table} is unreadable at column {column}"))
    })
}
