//! Audit gates, their shadows and the exact theory behind them.
//!
//! A gate turns what is known about one statement of a belief into the
//! probability of auditing it. Nothing here does I/O or reads a clock.
//!
//! ```
//! use paidup_gate::{Draw, Gate, Policy, Provenance, Signals, Status};
//!
//! let sure = Signals { confidence: Some(0.99), ..Signals::default() };
//! let unpaid = Provenance { status: Status::Unpaid, paid: 0.0, free: 0.99 };
//! let decision = Policy::default().decide(&sure, &unpaid, Draw::new(&[0; 32], "", "t", "b"));
//!
//! assert!(decision.gate.fired);
//! assert!(!decision.shadows[&Gate::Threshold].unwrap().fired);
//! ```

mod audit;
mod budget;
pub mod comparison;
mod draw;
mod gate;
mod policy;
mod status;
pub mod theory;

pub use audit::{Outcome, Trigger};
pub use budget::Budget;
pub use draw::Draw;
pub use gate::{Gate, Provenance, Signals};
pub use policy::{LiveReading, Policy, Reading, Readings};
pub use status::Status;
