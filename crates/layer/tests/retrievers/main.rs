//! The built-in retrievers, against files and stand-in servers.

#[cfg(feature = "corpus")]
mod corpus;
mod guard;
mod remote;
mod support;
