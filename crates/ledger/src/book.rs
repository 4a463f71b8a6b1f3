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
const SEPARATOR: char = '\u{1f}';
/// The character after [`SEPARATOR`], which bounds a scan of a prefix.
const PAST_SEPARATOR: char = ' ';

/// The parts of a key, after the tenant.
pub(crate) type Key<'a> = &'a [&'a dyn Display];

/// A table, with the type of its values.
pub(crate) struct Shelf<T>(Table, PhantomData<T>);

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

const COUNTERS: Shelf<Counters> = Shelf::new(Table::Counters);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Counters {
    /// Orders intakes and erasures, whatever the clock does.
    pub(crate) sequence: u64,
    /// The last position in the decision log.
    pub(crate) position: u64,
    /// How many sources were reinstated. Each makes old searches worth repeating.
    pub(crate) reinstatements: u64,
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
        value.map(|json| decode(shelf.0, &json)).transpose()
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

    pub(crate) fn put<T: Serialize>(&mut self, shelf: Shelf<T>, key: Key, value: &T) -> Result<()> {
        let json = serde_json::to_string(value).expect("rows are plain data");
        Ok(self.tables.set(shelf.0, &self.encode(key), Some(&json))?)
    }

    pub(crate) fn delete<T>(&mut self, shelf: Shelf<T>, key: Key) -> Result<()> {
        Ok(self.tables.set(shelf.0, &self.encode(key), None)?)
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
        let table = shelf.0;
        let rows = self.scan(shelf, prefix, None, Order::Ascending, usize::MAX)?;
        let prefix = self.encode(prefix);
        for Row { suffix, .. } in &rows {
            self.tables
                .set(table, &format!("{prefix}{SEPARATOR}{suffix}"), None)?;
        }
        Ok(rows.into_iter().map(|row| row.value).collect())
    }

    pub(crate) fn counters(&mut self) -> Result<Counters> {
        self.get_or_default(COUNTERS, &[])
    }

    /// Adds one to a counter, and returns it.
    pub(crate) fn count(&mut self, counter: fn(&mut Counters) -> &mut u64) -> Result<u64> {
        let mut counters = self.counters()?;
        *counter(&mut counters) += 1;
        self.put(COUNTERS, &[], &counters)?;
        Ok(*counter(&mut counters))
    }

    fn encode(&self, key: Key) -> String {
        let mut encoded = self.tenant.as_str().to_owned();
        for part in key {
            write!(encoded, "{SEPARATOR}{part}").expect("writing to a string cannot fail");
        }
        encoded
    }
}

pub(crate) fn decode<T: DeserializeOwned>(table: Table, json: &str) -> Result<T> {
    // The parser's message could quote a user's text, so only its place is reported.
    serde_json::from_str(json).map_err(|error| {
        let (table, column) = (<&str>::from(table), error.column());
        StoreError::Damaged(format!("a row of {table} is unreadable at column {column}")).into()
    })
}
