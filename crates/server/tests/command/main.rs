//! The built `paidup` command, as its users call it.

mod access;
mod api;
mod check;
mod config;
mod demo;
mod limits;
mod report;
mod simulate;
mod support;
mod transfer;
