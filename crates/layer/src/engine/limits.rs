//! What a turn must be like to be checked at all, and what its size calls for.

use paidup_ledger::check_name;

use super::CheckError;
use crate::{Passage, Turn};

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_EVIDENCE_BYTES: usize = 16 << 20;
const MAX_LABEL_BYTES: usize = 4096;
const MAX_PASSAGES: usize = 10_000;
const MAX_SAMPLES: usize = 128;
const MAX_CLAIMS: usize = 2_000;

/// The text of all the turns that are being worked on. Split and indexed, it takes many times that.
pub(super) const WORKBENCH_BYTES: usize = 32 << 20;
const LEAST_TURN_BYTES: usize = 8 << 10;

/// The part of the workbench that a turn waits for.
pub(super) fn room_for(evidence: &[Passage], answer: &str) -> u32 {
    (bytes_of(evidence) + answer.len()).clamp(LEAST_TURN_BYTES, MAX_EVIDENCE_BYTES) as u32
}

pub(super) fn bytes_of(evidence: &[Passage]) -> usize {
    evidence.iter().map(|passage| passage.text.len()).sum()
}

/// Runs `work` on about `bytes` of text. A little is read sooner than it could be handed over, and
/// much would hold up the other tasks.
pub(super) async fn aside<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, CheckError> {
    match bytes {
        ..=LEAST_TURN_BYTES => Ok(work()),
        _ => Ok(tokio::task::spawn_blocking(work).await?),
    }
}

pub(super) fn check_turn(turn: &Turn) -> Result<(), CheckError> {
    let names = [
        ("id", &turn.id),
        ("scope", &turn.scope),
        ("model", &turn.model),
        ("retry_of", &turn.retry_of),
    ];
    for (field, name) in names {
        if let Some(name) = name {
            check_name(field, name).map_err(|error| CheckError::Invalid(error.to_string()))?;
        }
    }
    if let Some(confidence) = turn.confidence.filter(|value| !(0.0..=1.0).contains(value)) {
        let message = format!("confidence must be between 0 and 1, not {confidence}");
        return Err(CheckError::Invalid(message));
    }
    at_most("samples", turn.samples.len(), MAX_SAMPLES)?;
    for sample in &turn.samples {
        at_most("bytes in a sample", sample.len(), MAX_TEXT_BYTES)?;
    }
    at_most(
        "bytes in the question",
        turn.question.as_ref().map_or(0, String::len),
        MAX_EVIDENCE_BYTES,
    )?;
    check_evidence(&turn.evidence)
}

pub(super) fn check_evidence(evidence: &[Passage]) -> Result<(), CheckError> {
    at_most("passages", evidence.len(), MAX_PASSAGES)?;
    for Passage {
        id,
        title,
        source,
        found_in,
        ..
    } in evidence
    {
        for label in [id, title, source, found_in].into_iter().flatten() {
            at_most(
                "bytes in a passage's id, title or source",
                label.len(),
                MAX_LABEL_BYTES,
            )?;
        }
    }
    at_most("bytes of evidence", bytes_of(evidence), MAX_EVIDENCE_BYTES)
}

pub(super) fn check_answer(answer: &str) -> Result<(), CheckError> {
    at_most("bytes in the answer", answer.len(), MAX_TEXT_BYTES)
}

pub(super) fn check_claim_count(claims: usize) -> Result<(), CheckError> {
    at_most("claims in the answer", claims, MAX_CLAIMS)
}

fn at_most(what: &str, count: usize, limit: usize) -> Result<(), CheckError> {
    if count > limit {
        return Err(CheckError::TooLarge(format!(
            "too many {what}: {count}, and the limit is {limit}"
        )));
    }
    Ok(())
}
