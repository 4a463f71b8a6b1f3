//! The ledger's rules and the audits, through the whole engine.

mod audits;
mod loops;
mod rules;
mod support;
mod theory;
