//! The paidup engine, its retrievers and a tower layer for model APIs.

pub mod retriever;
mod turn;

pub use async_trait::async_trait;
pub use paidup_ledger::{Origin, Timestamp};

pub use retriever::{Query, RetrieveError, Retriever};
pub use turn::{Passage, TokenLogprob, Turn, new_turn_id};
