//! The layer around a scripted upstream, with the real engine and a verifier that compares numbers.

mod acting;
mod evidence;
mod failures;
mod harness;
mod observing;
mod script;
mod tower_contract;
