//! One module for each subcommand.

pub(crate) mod check;
pub(crate) mod config;
pub(crate) mod demo;
mod demo_day;
pub(crate) mod eval;
pub(crate) mod fetch_model;
pub(crate) mod keys;
pub(crate) mod replay;
pub(crate) mod report;
pub(crate) mod serve;
pub(crate) mod simulate;
pub(crate) mod transfer;
