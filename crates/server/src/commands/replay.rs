//! `paidup replay`: the decision log, read again by other gates. No model is called.

use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Result, bail, ensure};
use futures_util::TryStreamExt;
use paidup_gate::comparison::{Replay, SweepPoint};
use paidup_gate::{Gate, Policy};
use paidup_layer::jsonl::JsonLines;
use paidup_ledger::{Decision, GateInputs, Timestamp};
use serde_json::json;

use super::report::{LedgerFlags, aligned, bounded, write_comparison};
use crate::config::gate_named;
use crate::export::{self, Filter};
use crate::terminal::table;

const BAR_WIDTH: u64 = 30;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    ledger: LedgerFlags,
    /// Read decisions that were exported as JSON Lines, in place of a ledger
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Also try the threshold gate at each θ, for a curve of catches against audits
    #[arg(long)]
    sweep: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    changes: Changes,
}

// No variables here: the server's own would silently change what is replayed.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Settings to change (each defaults to the recorded one)")]
struct Changes {
    /// The gate that the others are compared with
    #[arg(long, value_parser = gate_named)]
    gate: Option<Gate>,
    /// The scale of the attribution, unpaid-share, proportional and floor gates
    #[arg(long)]
    alpha: Option<f64>,
    /// The confidence under which the threshold gate audits
    #[arg(long)]
    theta: Option<f64>,
    /// The floor gate's least probability
    #[arg(long)]
    q_min: Option<f64>,
    /// The uniform gate's probability
    #[arg(long)]
    uniform: Option<f64>,
    /// The cadence gate audits every this many statements
    #[arg(long)]
    cadence: Option<u64>,
}

impl Changes {
    fn applied_to(&self, recorded: Policy) -> Result<Policy> {
        let policy = Policy {
            live: self.gate.unwrap_or(recorded.live),
            alpha: self.alpha.unwrap_or(recorded.alpha),
            theta: self.theta.unwrap_or(recorded.theta),
            q_min: self.q_min.unwrap_or(recorded.q_min),
            uniform: self.uniform.unwrap_or(recorded.uniform),
            cadence: self.cadence.unwrap_or(recorded.cadence),
            ..recorded
        };
        let mistakes = policy.mistakes();
        ensure!(mistakes.is_empty(), "{}", mistakes.join("; "));
        Ok(policy)
    }
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { changes, sweep, .. } = arguments;
    changes.applied_to(Policy::default())?;
    let selection = arguments.filter.resolve(Timestamp::now())?;
    let mut replay = Replay::default();
    let mut decide = |decision: &Decision| {
        let GateInputs {
            policy,
            signals,
            provenance,
            draw,
        } = &decision.inputs;
        let (Some(belief), Some(logged)) = (&decision.claim.belief, decision.observation()) else {
            bail!("decision {} has no belief or no gate", decision.position);
        };
        replay.decide(
            &changes.applied_to(*policy)?,
            (signals, provenance, *draw),
            belief,
            &logged,
        );
        Ok(())
    };
    if let Some(path) = arguments.log {
        for decision in JsonLines::<Decision>::open(path)? {
            let decision = decision?;
            if selection.includes(&decision) {
                decide(&decision)?;
            }
        }
    } else {
        let (ledger, tenant) = arguments.ledger.open().await?;
        let mut pages = pin!(export::decisions(ledger, tenant, selection));
        while let Some(page) = pages.try_next().await? {
            page.iter().try_for_each(&mut decide)?;
        }
    }

    let (comparison, changed) = (replay.comparison(), replay.changed());
    let is_as_recorded = changes == Changes::default();
    let out = &mut io::stdout();
    if arguments.json {
        let mut document = json!(comparison);
        document["changed"] = json!(changed);
        document["sweep"] = json!(sweep.then(|| replay.sweep()));
        writeln!(out, "{document:#}")?;
    } else {
        let settings = if is_as_recorded {
            "the recorded"
        } else {
            "changed"
        };
        let decisions = comparison.decisions;
        writeln!(
            out,
            "Replayed {decisions} decisions under {settings} settings: {changed} differ from the log.\n"
        )?;
        write_comparison(out, &comparison)?;
        if sweep {
            write_sweep(out, &replay.sweep())?;
        }
    }
    ensure!(
        changed == 0 || !is_as_recorded,
        "the recorded settings do not reproduce {changed} decisions: the log was edited, or written by other gates"
    );
    Ok(())
}

fn write_sweep(out: &mut impl Write, sweep: &[SweepPoint]) -> io::Result<()> {
    if sweep.iter().all(|point| point.audits == 0) {
        return writeln!(
            out,
            "\nThere is nothing to sweep: no decision has a confidence under 1."
        );
    }
    let caught = |point: &SweepPoint| point.refutations_caught.observed;
    let most = sweep.iter().map(caught).max().unwrap_or_default().max(1);
    let mut rows = table(["θ", "audits", "caught", ""]);
    for point in sweep {
        let bar = "#".repeat((caught(point) * BAR_WIDTH).div_ceil(most) as usize);
        rows.add_row([
            point.theta.to_string(),
            point.audits.to_string(),
            bounded(&point.refutations_caught),
            format!("{bar:0$}", BAR_WIDTH as usize),
        ]);
    }
    writeln!(out, "\nThe threshold gate at each θ:\n\n{}", aligned(rows))
}
