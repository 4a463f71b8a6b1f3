//! Where a ledger is kept: ordered tables of JSON values, changed in transactions.

mod memory;
mod overlay;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
mod transfer;
mod usage;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod writer;

use std::ops::Range;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumCount, IntoStaticStr, VariantArray};

use crate::LedgerError;
use crate::book::SEPARATOR;
use crate::names::MAX_NAME_BYTES;

pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::{PostgresStore, postgres_pool};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub(crate) use transfer::IMPORTING_KEY;
pub use transfer::{TransferError, export, import};
pub(crate) use usage::Usage;

/// The version of the tables, their keys and their values.
pub const SCHEMA_VERSION: u32 = 1;

/// How much of a tenant's history a durable store keeps, unless a limit is set.
pub const DEFAULT_MAX_BYTES: u64 = 10 << 30;

/// The ledger's tables. Every key but the seed's starts with the tenant.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    EnumCount,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Table {
    /// The secret that keys digests and draws.
    Seed,
    /// Each tenant's counters.
    Counters,
    /// The bytes that each tenant has stored. A store keeps this one itself.
    Usage,
    /// Turns, by id.
    Turns,
    /// Turn ids, oldest first.
    TurnOrder,
    /// Turn ids, by scope.
    ScopeTurns,
    /// The decision log, by position.
    Decisions,
    /// Positions in the log, by scope.
    ScopeDecisions,
    /// Positions in the log, by belief.
    BeliefDecisions,
    /// Positions in the log, by scope and belief.
    AccountDecisions,
    /// Beliefs, by id.
    Beliefs,
    /// Belief ids, most urgent first.
    Urgency,
    /// Wordings that were matched to an earlier belief.
    Aliases,
    /// The newest beliefs that a paraphrase might match.
    Neighbours,
    /// Receipts, by scope and belief.
    Accounts,
    /// How often each belief has leaned on each quote.
    Tallies,
    /// When each sentence of evidence was first seen.
    Sightings,
    /// When a scope last retrieved a passage.
    Retrievals,
    /// The latest sentences under a passage id or a tool call.
    Versions,
    /// Self-contained claims, as keyed hashes of their words.
    Fingerprints,
    /// Fingerprints, by pairs of their words.
    Anchors,
    /// The fingerprints of claims that mean something in one scope only.
    ScopeFingerprints,
    /// Revocations and reinstatements, by source.
    Revocations,
    /// Administrators' rulings, by belief.
    Rulings,
    /// When a scope or a turn was erased.
    Erasures,
    /// Sums over decisions, by scope, hour and model.
    Rollups,
    /// The gates that have never fired on each belief.
    Neglect,
}

/// The direction of a scan, in the byte order of keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Order {
    /// Smallest key first.
    #[default]
    #[serde(rename = "oldest")]
    Ascending,
    /// Largest key first.
    #[serde(rename = "newest")]
    Descending,
}

impl Order {
    fn take<T>(self, ascending: impl DoubleEndedIterator<Item = T>, limit: usize) -> Vec<T> {
        match self {
            Self::Ascending => ascending.take(limit).collect(),
            Self::Descending => ascending.rev().take(limit).collect(),
        }
    }
}

/// Why a store failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// It cannot be used now, for instance because its disk is full. A retry may succeed.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// What it holds cannot be read.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// A later release wrote it.
    #[error(
        "the store has schema version {0}, but this release reads up to {SCHEMA_VERSION}: upgrade paidup"
    )]
    NewerSchema(u32),
}

impl StoreError {
    fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

/// The tables, as one transaction sees them.
pub trait Tables {
    /// The value under `key`.
    fn get(&mut self, table: Table, key: &str) -> Result<Option<String>, StoreError>;

    /// Up to `limit` keys in `keys`, with their values.
    fn scan(
        &mut self,
        table: Table,
        keys: Range<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError>;

    /// Sets the value under `key`, or removes it if `value` is `None`.
    fn set(&mut self, table: Table, key: &str, value: Option<String>);

    /// Whether each read is a round trip, so that [`Tables::expect`] is worth calling.
    fn is_remote(&self) -> bool;

    /// Says that `key` is likely to be read soon, so that it can come along with another.
    fn expect(&mut self, table: Table, key: &str);
}

/// The work of one transaction. It is short, and waits on nothing but the tables.
pub type Job = Box<dyn FnOnce(&mut dyn Tables) -> Result<(), LedgerError> + Send>;

/// Keeps a ledger's tables.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Runs `job` after every earlier one of that `tenant`. Its changes are all kept once this returns `Ok`,
    /// and none are if the job fails.
    async fn write(&self, tenant: &str, job: Job) -> Result<(), LedgerError>;

    /// Runs a `job` that changes nothing, on one consistent view.
    async fn read(&self, job: Job) -> Result<(), LedgerError>;

    /// Removes what is left of deleted values, such as copies in a write-ahead log.
    async fn scrub(&self) -> Result<(), LedgerError> {
        Ok(())
    }

    /// How much of a tenant's history it keeps, unless a limit is set.
    fn default_max_bytes(&self) -> u64 {
        DEFAULT_MAX_BYTES
    }
}

/// Up to `limit` of every tenant's rows, from the key `from` on.
pub(crate) fn scan_all(
    tables: &mut dyn Tables,
    table: Table,
    from: &str,
    limit: usize,
) -> Result<Vec<(String, String)>, StoreError> {
    let past_any_name = char::MAX
        .to_string()
        .repeat(MAX_NAME_BYTES / char::MAX.len_utf8() + 1);
    tables.scan(table, from..&past_any_name, Order::Ascending, limit)
}

fn tenant_of(key: &str) -> &str {
    key.split_once(SEPARATOR).map_or(key, |(tenant, _)| tenant)
}
