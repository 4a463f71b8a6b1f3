//! The built `paidup` command, as its users call it.

mod api;
mod check;
mod demo;
mod report;
mod simulate;
mod support;
