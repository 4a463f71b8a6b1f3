//! The engine's spans, events and metrics. None holds the text of a turn.

use metrics::{Counter, counter, histogram};
use paidup_gate::Gate;
use paidup_ledger::{ClaimResult, Outcome, Reason, Status, Trigger};
use strum::VariantArray;
use tokio::time::Instant;
use tracing::Instrument;

/// Runs one stage of a turn in its own span, and times it.
pub(super) async fn stage<T>(name: &'static str, work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let span = tracing::info_span!("stage", otel.name = name);
    let output = work.instrument(span).await;
    histogram!("paidup_stage_seconds", "stage" => name).record(started.elapsed());
    output
}

/// Starts the rare counts at zero, since Prometheus cannot see the rise that creates a series.
pub(super) fn register() {
    claims(Status::Refuted, Reason::Contradicted).increment(0);
    claims(Status::Contested, Reason::Conflicting).increment(0);
    claims(Status::Unpaid, Reason::Echo).increment(0);
    for &trigger in Trigger::VARIANTS {
        for &outcome in Outcome::VARIANTS {
            audits(trigger, outcome).increment(0);
        }
    }
    for &gate in Gate::ALL {
        refutations(gate, true).increment(0);
        refutations(gate, false).increment(0);
    }
}

pub(super) fn count_turn() {
    counter!("paidup_turns_total").increment(1);
}

pub(super) fn count_retrieval(succeeded: bool) {
    let result = if succeeded { "ok" } else { "failed" };
    counter!("paidup_retrievals_total", "result" => result).increment(1);
}

pub(super) fn count_claims(results: &[ClaimResult]) {
    for claim in results.iter().filter(|it| it.status != Status::NotAClaim) {
        claims(claim.status, claim.reason).increment(1);
        for (gate, role, fired) in readings(claim) {
            let result = match fired {
                Some(true) => "fired",
                Some(false) => "skipped",
                None => "unavailable",
            };
            let labels = [("gate", gate.into()), ("role", role), ("result", result)];
            counter!("paidup_gate_decisions_total", &labels).increment(1);
        }
        count_audit(claim);
        evaluation(claim);
    }
}

pub(super) fn count_audit(claim: &ClaimResult) {
    let Some(audit) = &claim.audit else { return };
    audits(audit.trigger, audit.outcome).increment(1);
    if matches!(audit.outcome, Outcome::Refuted | Outcome::Contested)
        && !matches!(
            claim.status_before_audit,
            Status::Refuted | Status::Contested
        )
    {
        for (gate, _, fired) in readings(claim) {
            fired.inspect(|&fired| refutations(gate, fired).increment(1));
        }
    }
}

/// The event of OpenTelemetry's conventions for evaluating generative AI.
fn evaluation(claim: &ClaimResult) {
    let (status, reason): (&str, &str) = (claim.status.into(), claim.reason.into());
    let audit = claim.audit.as_ref();
    tracing::event!(
        target: "paidup::evaluation",
        tracing::Level::DEBUG,
        gen_ai.evaluation.name = "attribution",
        gen_ai.evaluation.score.value = claim.score,
        gen_ai.evaluation.score.label = status,
        gen_ai.evaluation.explanation = reason,
        "error.type" = (claim.status == Status::Unchecked).then_some(reason),
        paidup.belief = claim.belief,
        paidup.audit.outcome = audit.map(|audit| <&str>::from(audit.outcome)),
        "gen_ai.evaluation.result"
    );
}

/// Each gate, its role, and whether it fired if it had its signal.
fn readings(claim: &ClaimResult) -> impl Iterator<Item = (Gate, &'static str, Option<bool>)> {
    let live = (claim.gate.iter()).map(|it| (it.name, "live", it.probability.map(|_| it.fired)));
    let shadows = claim.shadows.iter();
    live.chain(shadows.map(|(&gate, it)| (gate, "shadow", it.map(|it| it.fired))))
}

fn claims(status: Status, reason: Reason) -> Counter {
    let labels: [(_, &str); 2] = [("status", status.into()), ("reason", reason.into())];
    counter!("paidup_claims_total", &labels)
}

fn audits(trigger: Trigger, outcome: Outcome) -> Counter {
    let labels: [(_, &str); 2] = [("trigger", trigger.into()), ("outcome", outcome.into())];
    counter!("paidup_audits_total", &labels)
}

fn refutations(gate: Gate, fired: bool) -> Counter {
    let result = if fired { "caught" } else { "missed" };
    let labels = [("gate", gate.into()), ("result", result)];
    counter!("paidup_gate_refutations_total", &labels)
}
