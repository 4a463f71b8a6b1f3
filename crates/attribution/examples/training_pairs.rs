//! Turns labelled turns into the pairs that the local model would be shown, for `training/`.
//!
//! Reads JSON Lines of `{answer, question?, evidence, audit?}` and writes a line for each: its claims, with
//! their offsets in code points and the first pair that attribution asks about.

use std::error::Error;
use std::io::{BufRead, Write};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use paidup_attribution::{
    Attributor, ClaimKind, Evidence, Pair, PassageText, Standard, Thresholds, Verdict, Verifier,
    VerifyError, split_claims,
};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Turn {
    answer: String,
    question: Option<String>,
    evidence: Vec<Passage>,
    #[serde(default)]
    audit: bool,
}

#[derive(Deserialize)]
struct Passage {
    title: Option<String>,
    text: String,
}

/// Keeps the pair that it is asked about, and fails so that no other is asked and none is cached.
#[derive(Default)]
struct Recorder(Mutex<Option<Pair>>);

#[async_trait]
impl Verifier for Recorder {
    fn name(&self) -> &str {
        "recorder"
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        *self.0.lock().expect("no panic holds the lock") = Some(Pair::new(premise, claim));
        Err(VerifyError::Failed("recorded".to_owned()))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let recorder = Arc::new(Recorder::default());
    let attributor = Attributor::new(recorder.clone(), Thresholds::default());
    let mut output = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        let turn: Turn = serde_json::from_str(&line?)?;
        let evidence = Evidence::new(turn.evidence.iter().map(|passage| PassageText {
            title: passage.title.as_deref(),
            text: &passage.text,
        }));
        let usable = vec![true; evidence.sentences().len()];
        let standard = if turn.audit {
            Standard::Audit
        } else {
            Standard::Turn
        };
        let mut claims = Vec::new();
        for claim in split_claims(&turn.answer, turn.question.as_deref()) {
            let checkable = claim.kind != ClaimKind::NotAClaim;
            if checkable {
                let _ = attributor
                    .attribute("", &claim, &evidence, &usable, standard)
                    .await;
            }
            let start = turn.answer[..claim.bytes.start].chars().count();
            claims.push(json!({
                "start": start,
                "end": start + claim.text.chars().count(),
                "checkable": checkable,
                "pair": recorder.0.lock().expect("no panic holds the lock").take(),
            }));
        }
        writeln!(output, "{}", json!(claims))?;
    }
    Ok(())
}
