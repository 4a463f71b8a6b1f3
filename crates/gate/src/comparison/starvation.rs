use serde::{Deserialize, Serialize};

use super::Observation;
use crate::{Gate, Status};

/// Which gates have never looked at one belief.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Neglect {
    /// A bit for each gate that has fired on it, or lacked its signal and so cannot be blamed.
    excused: u16,
    /// Whether its latest statement was a restatement, and unpaid.
    hungry: bool,
}

impl Neglect {
    /// Takes in the belief's next decision. `statements` counts the turns that have stated it.
    #[must_use]
    pub fn after(self, seen: &Observation, statements: u64) -> Self {
        let is_excused = |gate: &&Gate| seen.reading(**gate).is_none_or(|it| it.fired);
        let excused = Gate::ALL.iter().filter(is_excused);
        Self {
            excused: excused.fold(self.excused, |bits, &gate| bits | bit(gate)),
            hungry: statements > 1 && seen.status_before_audit == Status::Unpaid,
        }
    }

    /// The same history, with its latest statement erased.
    #[must_use]
    pub fn without_latest(self) -> Self {
        Self {
            hungry: false,
            ..self
        }
    }

    /// The gates that starve the belief: it is unpaid, restated, and they have never fired on it.
    pub fn starved_by(self) -> impl Iterator<Item = Gate> {
        let starves = move |gate: &Gate| self.hungry && self.excused & bit(*gate) == 0;
        Gate::ALL.iter().copied().filter(starves)
    }
}

fn bit(gate: Gate) -> u16 {
    1 << gate as u16
}
