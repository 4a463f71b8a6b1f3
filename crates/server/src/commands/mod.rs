//! One module for each subcommand.

pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod eval;
pub(crate) mod serve;
pub(crate) mod simulate;
