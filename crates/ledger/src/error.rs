use crate::store::StoreError;

/// Why the ledger did not do what was asked. Nothing was changed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LedgerError {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The turn id is taken.
    #[error("turn {0:?} already exists with another body")]
    Conflict(String),
    /// The turn or its scope was erased while the turn was being checked.
    #[error("turn {0:?} was erased while it was being checked")]
    Erased(String),
    /// There is no such turn or belief in this tenant.
    #[error("there is no {kind} {id:?}")]
    NotFound {
        /// What was looked for.
        kind: &'static str,
        /// Its id.
        id: String,
    },
    /// The request breaks a rule of the ledger.
    #[error("{0}")]
    Invalid(String),
}

impl LedgerError {
    pub(crate) fn not_found(kind: &'static str, id: &str) -> Self {
        let id = id.to_owned();
        Self::NotFound { kind, id }
    }
}

pub(crate) type Result<T> = std::result::Result<T, LedgerError>;
