//! The tests that every store must pass, against a real PostgreSQL.

mod contract;
mod place;
mod replicas;
mod retention;
mod rules;
mod simulation;
#[expect(dead_code, reason = "the tests of audits use the rest")]
mod support;

macro_rules! for_each_place {
    ($then:path, $($rest:tt)*) => {
        $then!(postgres, $($rest)*);
    };
}
use for_each_place;
