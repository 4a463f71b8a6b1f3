//! Times the comparison on a SQLite ledger of made-up decisions, spread over 30 days.
//!
//! `cargo run --release --example comparison_speed -- FOLDER [DECISIONS]`
//!
//! A folder that is already filled is only timed.

#[path = "../tests/rollups/traffic.rs"]
mod traffic;

use std::error::Error;
use std::time::{Duration, Instant};

use paidup_ledger::store::SqliteStore;
use paidup_ledger::{Selection, Tenant, Timestamp};

const CLAIMS_PER_TURN: u64 = 100;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().ok_or("name a folder for the ledger")?;
    let decisions: u64 = arguments.next().map_or(Ok(1_000_000), |it| it.parse())?;
    let ledger = traffic::open(SqliteStore::open(folder.as_ref())?).await;
    let (tenant, start): (_, Timestamp) = (Tenant::default(), "2026-03-01T00:00Z".parse()?);
    let after = |share: f64| start + Duration::from_hours(30 * 24).mul_f64(share);

    let present = ledger
        .comparison(&tenant, Selection::default(), start)
        .await?;
    let turns = decisions / CLAIMS_PER_TURN;
    for turn in present.comparison.decisions / CLAIMS_PER_TURN..turns {
        let at = after(turn as f64 / turns as f64);
        traffic::write_turn(&ledger, turn, CLAIMS_PER_TURN, decisions / 2, at).await;
    }

    let all = Selection::default();
    let by_time = Selection {
        since: Some(after(0.0131)),
        until: Some(after(0.9871)),
        ..all.clone()
    };
    let by_model = Selection {
        model: Some("small".into()),
        ..by_time.clone()
    };
    let by_scope = Selection {
        scope: Some("big".into()),
        ..by_time.clone()
    };
    let last_hour = Selection {
        since: Some(after(1.0 - 1.0 / 720.0)),
        ..all.clone()
    };
    for (name, selection) in [
        ("everything", all),
        ("by time", by_time),
        ("by time and model", by_model),
        ("by time and scope", by_scope),
        ("the last hour", last_hour),
    ] {
        let started = Instant::now();
        let report = ledger.comparison(&tenant, selection, start).await?;
        let (decisions, elapsed) = (report.comparison.decisions, started.elapsed());
        println!("{name:<18} {decisions:>9} decisions  {elapsed:.0?}");
    }
    Ok(())
}
