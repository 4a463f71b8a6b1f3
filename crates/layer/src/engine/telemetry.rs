//! The engine's spans and metrics. Labels come from fixed sets and never hold a user's text.

use metrics::{counter, histogram};
use paidup_ledger::ClaimResult;
use tokio::time::Instant;
use tracing::Instrument;

/// Runs one stage of a turn in its own span, and times it.
pub(super) async fn stage<T>(name: &'static str, work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let output = work.instrument(tracing::info_span!("stage", name)).await;
    histogram!("paidup_stage_seconds", "stage" => name).record(started.elapsed());
    output
}

pub(super) fn count_turn() {
    counter!("paidup_turns_total").increment(1);
}

pub(super) fn count_retrieval(succeeded: bool) {
    let result = if succeeded { "ok" } else { "failed" };
    counter!("paidup_retrievals_total", "result" => result).increment(1);
}

pub(super) fn count_claims(claims: &[ClaimResult]) {
    for claim in claims {
        let (status, reason): (&str, &str) = (claim.status.into(), claim.reason.into());
        counter!("paidup_claims_total", "status" => status, "reason" => reason).increment(1);

        let live = claim
            .gate
            .iter()
            .map(|gate| (gate.name, "live", gate.probability.map(|_| gate.fired)));
        let shadows = claim.shadows.iter();
        let shadows =
            shadows.map(|(&gate, reading)| (gate, "shadow", reading.map(|reading| reading.fired)));
        for (gate, role, fired) in live.chain(shadows) {
            let result = match fired {
                Some(true) => "fired",
                Some(false) => "skipped",
                None => "unavailable",
            };
            let gate: &str = gate.into();
            counter!("paidup_gate_decisions_total", "gate" => gate, "role" => role, "result" => result).increment(1);
        }
        count_audit(claim);
    }
}

pub(super) fn count_audit(claim: &ClaimResult) {
    if let Some(audit) = &claim.audit {
        let (trigger, outcome): (&str, &str) = (audit.trigger.into(), audit.outcome.into());
        counter!("paidup_audits_total", "trigger" => trigger, "outcome" => outcome).increment(1);
    }
}
