//! The parts of the speed benchmark that need Rust. Each prints one JSON value.

mod layer;
#[path = "../../../ledger/tests/rollups/traffic.rs"]
mod traffic;
mod verifier;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use paidup_layer::jsonl::JsonLines;
use paidup_layer::{Timestamp, Turn};
use paidup_ledger::store::SqliteStore;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CLAIMS_PER_TURN: u64 = 100;

#[derive(Parser)]
enum Part {
    /// Checks turns cold and warm, then judges their pairs again in each precision
    Verifier { turns: PathBuf },
    /// Calls a service with and without the tower layer
    Layer { request: PathBuf, reply: PathBuf },
    /// Fills a ledger with made-up beliefs, spread over the last four weeks
    Fill { folder: PathBuf, beliefs: u64 },
}

#[tokio::main]
async fn main() -> Result<()> {
    // `cargo bench` adds a flag of its own.
    let figures = match Part::parse_from(std::env::args().filter(|flag| flag != "--bench")) {
        Part::Verifier { turns } => {
            verifier::measure(JsonLines::<Turn>::open(turns)?.collect::<Result<_, _>>()?).await?
        }
        Part::Layer { request, reply } => {
            layer::measure(
                std::fs::read_to_string(request)?,
                std::fs::read(reply)?.into(),
            )
            .await?
        }
        Part::Fill { folder, beliefs } => fill(&folder, beliefs).await?,
    };
    println!("{figures}");
    Ok(())
}

async fn fill(folder: &Path, beliefs: u64) -> Result<Value> {
    let ledger = traffic::open(SqliteStore::open(folder)?).await;
    let (span, turns) = (Duration::from_hours(28 * 24), beliefs / CLAIMS_PER_TURN);
    let start = Timestamp::now() - span;
    for turn in 0..turns {
        let at = start + span.mul_f64(turn as f64 / turns as f64);
        traffic::write_turn(&ledger, turn, CLAIMS_PER_TURN, u64::MAX, at).await;
    }
    Ok(json!({"turns": turns}))
}
