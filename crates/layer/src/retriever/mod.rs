//! Where audits look for evidence.
//!
//! Implement [`Retriever`] yourself, or open the built-in ones with [`RetrieverConfig`].

mod config;
#[cfg(feature = "corpus")]
mod corpus;
mod guard;
mod interleave;
mod remote;

use async_trait::async_trait;
use serde::Serialize;

use crate::Passage;

pub use config::{OpenError, OpenOptions, Progress, RetrieverConfig};
pub use guard::{Guarded, Limits};

/// What an audit asks a retriever for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Query {
    /// The claim, worded for search.
    pub query: String,
    /// The most passages wanted.
    pub top_k: usize,
    /// The ids of passages that have been read already.
    pub exclude: Vec<String>,
    /// The tenant that asks.
    pub tenant: String,
    /// The scope of the turn that stated the claim.
    pub scope: String,
}

/// Why a retrieval failed. The audit pays nothing and stays due.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RetrieveError {
    /// The service is down, slow or busy. Trying again may help.
    #[error("{0}")]
    Transient(String),
    /// The service refused this request, or its reply made no sense. Trying again will not help.
    #[error("{0}")]
    Permanent(String),
}

/// Finds the passages most likely to decide a claim.
#[async_trait]
pub trait Retriever: Send + Sync + 'static {
    /// Returns at most `top_k` passages, best first.
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError>;

    /// Whether results may differ by scope. If not, passages are reused across scopes.
    fn depends_on_scope(&self) -> bool {
        true
    }

    /// Changes when the content does, so that reused searches are made again.
    fn revision(&self) -> u64 {
        0
    }
}
