//! The ledger's rules and the audits, through the whole engine.

mod audits;
mod contract;
mod loops;
mod place;
mod retention;
mod rules;
mod simulation;
mod support;
mod theory;
mod verification;

macro_rules! for_each_place {
    ($then:path, $($rest:tt)*) => {
        $then!(memory, $($rest)*);
        $then!(sqlite, $($rest)*);
    };
}
use for_each_place;
