//! The paidup engine, its retrievers and a tower layer for model APIs.

mod engine;
pub mod jsonl;
pub mod middleware;
pub mod retriever;
mod turn;
mod wire;

pub use async_trait::async_trait;
pub use paidup_attribution as attribution;
pub use paidup_attribution::{Verdict, Verifier, VerifyError};
pub use paidup_gate as gate;
pub use paidup_ledger as ledger;
pub use paidup_ledger::{
    Audit, ClaimResult, Origin, Outcome, Reason, Receipt, Stance, Status, Tenant, Timestamp,
    Trigger, TurnResult,
};

pub use engine::{
    AuditSettings, BuildError, CheckError, Engine, EngineBuilder, OpenTurn, RetentionSettings,
    Settings,
};
pub use middleware::{Mode, ResponseFuture, Verify, VerifyLayer, VerifySettings};
pub use retriever::{Query, RetrieveError, Retriever};
pub use turn::{Passage, TokenLogprob, Turn, new_turn_id};
