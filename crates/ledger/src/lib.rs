//! Beliefs, receipts and the paid/free split, behind one store trait.
//!
//! A turn passes through three short transactions, with the slow work between them:
//!
//! 1. [`Ledger::intake`] says which evidence may count, and which beliefs are already known.
//! 2. [`Ledger::decide`] files the receipts, reads the gates, logs and reserves audits.
//! 3. [`Ledger::settle`] files what the audits found.
//!
//! The rules are written once, against the ordered tables of a [`store::Store`].

mod account;
mod admission;
mod belief;
mod book;
mod comparison;
mod decide;
mod echo;
mod erase;
mod error;
mod exhibit;
mod intake;
mod ledger;
mod listing;
mod log;
mod names;
mod oversight;
mod result;
mod retention;
mod rollup;
mod schedule;
mod settle;
pub mod store;
mod turn;

pub use jiff::Timestamp;
pub use paidup_gate::{Outcome, Status, Trigger};

pub use account::Backing;
pub use admission::{Admission, Unsettled};
pub use comparison::{Period, Report, Selection};
pub use decide::{ClaimDraft, Decided, Doubt, TurnDraft};
pub use echo::{Word, WordKind};
pub use error::LedgerError;
pub use exhibit::{Arrival, Exhibit, ExhibitSentence, Origin};
pub use intake::{Arrived, Candidate, Intake, Phrasing, Ticket, Wording};
pub use ledger::{Ledger, Rules};
pub use listing::{BeliefDetail, BeliefFilter, BeliefView, Page};
pub use log::{Decision, DecisionFilter, GateInputs};
pub use names::{Digest, Tenant, check_name};
pub use oversight::{Revocation, Ruling};
pub use result::{Audit, ClaimResult, Reason, Receipt, Stance, TurnResult};
pub use retention::Retention;
pub use schedule::{Allowance, AuditOrder};
pub use settle::{AuditReport, Found};
pub use turn::{EvidenceNote, TurnDetail};
