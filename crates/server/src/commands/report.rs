//! `paidup report`: the gates side by side, from a ledger that may be in use.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::pin::pin;

use anyhow::Result;
use comfy_table::{CellAlignment, Table};
use futures_util::TryStreamExt;
use paidup_gate::comparison::{Comparison, Estimate, GateReport};
use paidup_ledger::{Ledger, Tenant, Timestamp};

use crate::config::{FileFlag, StoreFlags};
use crate::export::{self, Filter, Format};
use crate::setup::{Access, REPEATABLE_SEED, open_store};
use crate::terminal::table;

const NOTES: &str = "\
caught, missed  Contradictions that audits found where the gate fired, and where it did not. In
                brackets, the total with the unaudited claims: a 95% interval from spot checks.
starved         Beliefs that are unpaid and restated, and on which the gate has never fired.
differs         How often it disagrees with the live gate, where both had their signals.
Shadows see a history that the live gate shaped. Only labelled data can say which gate is better.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    ledger: LedgerFlags,
    #[command(flatten)]
    filter: Filter,
    /// Print the comparison as JSON, as the API gives it
    #[arg(long)]
    json: bool,
    /// Print the decisions themselves
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    export: Option<Format>,
}

/// Which ledger to read.
#[derive(clap::Args)]
pub(super) struct LedgerFlags {
    #[command(flatten)]
    store: StoreFlags,
    #[command(flatten)]
    file: FileFlag,
    /// Whose decisions to read
    #[arg(long, value_name = "NAME", default_value = "default")]
    tenant: String,
}

impl LedgerFlags {
    pub(super) async fn open(self) -> Result<(Ledger, Tenant)> {
        let config = self.file.load(|config| self.store.lay_over(config))?;
        let store = open_store(&config, Access::Read).await?;
        let ledger = Ledger::open(store, config.settings().rules(), REPEATABLE_SEED);
        Ok((ledger.await?, Tenant::new(&self.tenant)?))
    }
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let now = Timestamp::now();
    let selection = arguments.filter.resolve(now)?;
    let (ledger, tenant) = arguments.ledger.open().await?;
    let out = &mut io::stdout();
    if let Some(format) = arguments.export {
        let mut chunks = pin!(format.encode(export::decisions(ledger, tenant, selection)));
        while let Some(chunk) = chunks.try_next().await? {
            out.write_all(&chunk)?;
        }
        return Ok(());
    }
    let report = ledger.comparison(&tenant, selection, now).await?;
    if arguments.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?);
    }
    Ok(write_comparison(out, &report.comparison)?)
}

pub(super) fn write_comparison(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    if comparison.decisions == 0 {
        return writeln!(
            out,
            "No decisions match. Check the filters, and the tenant."
        );
    }
    writeln!(
        out,
        "Claims: {} ({})",
        comparison.decisions,
        counts(&comparison.statuses)
    )?;
    for (trigger, outcomes) in &comparison.audits {
        let audits: u64 = outcomes.values().sum();
        if audits > 0 {
            writeln!(out, "Audits by {trigger}: {audits} ({})", counts(outcomes))?;
        }
    }
    let mut rows = table([
        "gate",
        "audits",
        "of paid",
        "caught",
        "missed",
        "starved",
        "differs",
        "signal",
        "retrievals",
        "verifier",
    ]);
    for (gate, report) in &comparison.gates {
        let is_live = report.as_ref().is_some_and(|report| report.live);
        let name = format!("{gate}{}", if is_live { " (live)" } else { "" });
        let figures = report.as_ref().map_or(vec!["unavailable".into()], figures);
        rows.add_row([name].into_iter().chain(figures));
    }
    writeln!(out, "\n{}\n\n{NOTES}", aligned(rows))
}

fn figures(gate: &GateReport) -> Vec<String> {
    let differing = gate.disagreement.only_live + gate.disagreement.only_this;
    let compared = differing + gate.disagreement.both + gate.disagreement.neither;
    vec![
        gate.audits.to_string(),
        gate.audits_of_paid.to_string(),
        bounded(&gate.refutations_caught),
        bounded(&gate.refutations_missed),
        gate.starved_beliefs.to_string(),
        match compared {
            0 => "unavailable".into(),
            _ => format!("{:.0}%", 100.0 * differing as f64 / compared as f64),
        },
        format!("{:.0}%", 100.0 * gate.coverage),
        gate.cost.retrievals.to_string(),
        format!("{:.1} s", gate.cost.verifier_seconds),
    ]
}

pub(super) fn bounded(count: &Estimate) -> String {
    match count.unaudited {
        0 => count.observed.to_string(),
        _ => format!("{} [{}-{}]", count.observed, count.low, count.high),
    }
}

pub(super) fn aligned(mut rows: Table) -> String {
    for column in rows.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    rows.trim_fmt()
}

fn counts(counts: &BTreeMap<impl Display, u64>) -> String {
    let present = counts.iter().filter(|&(_, &count)| count > 0);
    let parts: Vec<_> = present
        .map(|(name, count)| format!("{count} {name}"))
        .collect();
    parts.join(", ")
}
