//! `paidup demo --serve`: a scripted day through the real engine, and the dashboard on it.

use std::io::{IsTerminal, stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressIterator;
use paidup_layer::{EngineBuilder, Mode, Passage, Settings, Tenant, Timestamp, Turn, VerifyLayer};
use serde::Deserialize;

use crate::access::Guard;
use crate::api;
use crate::listener::Listener;
use crate::setup::REPEATABLE_SEED;
use crate::telemetry::{Telemetry, TelemetryFlags};

/// Short of a receipt's life, so that the morning's are still live.
const DAY: Duration = Duration::from_hours(20);
/// A day this small needs more spot checks than the default to show any.
const SPOT_CHECK: f64 = 0.15;

#[derive(Deserialize)]
struct Script {
    conversation: Vec<Conversation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Conversation {
    question: String,
    answer: String,
    #[serde(default)]
    evidence: Vec<Passage>,
    /// The evidence is the first answer, saved to memory, so the first turn has none.
    #[serde(default)]
    invented: bool,
    confidence: (f64, f64),
    times: u32,
}

pub(super) async fn serve(builder: EngineBuilder, listener: Listener, guard: &Guard) -> Result<()> {
    let telemetry = Telemetry::start(TelemetryFlags::default())?;
    let seconds_ago = Arc::new(AtomicU64::new(0));
    let behind = Arc::clone(&seconds_ago);
    let clock = move || Timestamp::now() - Duration::from_secs(behind.load(Ordering::Relaxed));
    let mut settings = Settings::default();
    settings.gate.spot_check = SPOT_CHECK;
    let builder = builder.settings(settings).seed(REPEATABLE_SEED);
    let engine = builder.clock(clock).build().await?;

    println!(
        "A bicycle shop's assistant answers for a day. Its answers and their confidence are\n\
         scripted. The ledger, the verifier and the audits are real. Nothing is kept."
    );
    for (share_of_day, turn) in day()?.into_iter().progress() {
        seconds_ago.store(DAY.mul_f64(1.0 - share_of_day).as_secs(), Ordering::Relaxed);
        engine.check(&Tenant::default(), turn).await?;
    }
    seconds_ago.store(0, Ordering::Relaxed);

    let url = format!("http://{}/paidup/", listener.socket.local_addr()?);
    println!("The dashboard is at {url} until you press Ctrl-C.");
    if stdout().is_terminal() {
        // With no browser to open, the address above is enough.
        let _ = open::that_detached(&url);
    }
    let layer = VerifyLayer::new(engine.clone(), Mode::Observe);
    let router = api::router(&engine, &layer, guard, telemetry.metrics.clone());
    listener.until_stopped(router, &engine).await
}

/// The script's turns in order, each with how far through the day it comes.
fn day() -> Result<Vec<(f64, Turn)>> {
    let script: Script = toml::from_str(include_str!("../../demo/day.toml"))?;
    let mut turns = Vec::new();
    for (number, it) in (1..).zip(script.conversation) {
        for time in 0..it.times {
            // Multiples of the golden ratio scatter the turns, with no randomness.
            let scatter = (f64::from(number * 7 + time) * 1.618_034).fract();
            let share = (f64::from(time) + scatter) / f64::from(it.times);
            let (first, last) = it.confidence;
            let has_evidence = time > 0 || !it.invented;
            let turn = Turn {
                id: Some(format!("turn-{number}-{time}")),
                scope: Some(format!("chat-{number}-{time}")),
                model: Some("scripted".into()),
                question: Some(it.question.clone()),
                answer: it.answer.clone(),
                confidence: Some(first + (last - first) * share.sqrt()),
                evidence: if has_evidence {
                    it.evidence.clone()
                } else {
                    Vec::new()
                },
                ..Turn::default()
            };
            // Traffic peaks in the middle of the day.
            turns.push(((1.0 - 2.0 * share).acos() / std::f64::consts::PI, turn));
        }
    }
    turns.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(turns)
}
