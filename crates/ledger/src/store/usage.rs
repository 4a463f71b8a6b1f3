//! How much each tenant has stored. Files do not shrink as rows go, so their sizes cannot say.

use serde::{Deserialize, Serialize};

use super::{StoreError, Table, Tables};
use crate::book::decode;

/// Roughly what a store spends on a row besides its key and value.
const ROW_OVERHEAD_BYTES: usize = 48;

/// The bytes of one tenant's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// Turns, and all that goes when they do.
    pub(crate) log: u64,
    /// What echoes and superseded passages are known by, which outlives its turns.
    pub(crate) traces: u64,
}

impl Usage {
    pub(crate) fn of(tables: &mut dyn Tables, tenant: &str) -> Result<Self, StoreError> {
        let row = tables.get(Table::Usage, tenant)?;
        row.map_or(Ok(Self::default()), |json| decode(Table::Usage, &json))
    }

    pub(super) fn replace(
        &mut self,
        table: Table,
        key: &str,
        before: Option<&str>,
        after: Option<&str>,
    ) {
        let total = match table {
            Table::Sightings
            | Table::Retrievals
            | Table::Versions
            | Table::Fingerprints
            | Table::Anchors
            | Table::ScopeFingerprints => &mut self.traces,
            _ => &mut self.log,
        };
        let size = |value: &str| (key.len() + value.len() + ROW_OVERHEAD_BYTES) as u64;
        *total = (*total + after.map_or(0, size)).saturating_sub(before.map_or(0, size));
    }

    pub(super) fn to_row(self) -> Option<String> {
        let json = serde_json::to_string(&self).expect("rows are plain data");
        (self != Self::default()).then_some(json)
    }
}
