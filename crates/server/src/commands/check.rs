//! `paidup check`: turns from files, through an engine that keeps nothing.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use paidup_layer::jsonl::JsonLines;
use paidup_layer::{Outcome, Status, Tenant, Turn, TurnResult};

use crate::config::EngineFlags;
use crate::setup::{REPEATABLE_SEED, engine_builder};
use crate::terminal::{one_line, write_claim};

/// How often progress is written where no bar can be drawn.
const PLAIN_PROGRESS_EVERY: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Turns as JSON Lines, checked in order; - reads standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON result a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

#[derive(Default)]
struct Summary {
    turns: usize,
    faults: usize,
    statuses: BTreeMap<Status, usize>,
    audits: BTreeMap<Outcome, usize>,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let config = arguments.engine.load()?;
    let mut summary = Summary::default();
    let turns = read_turns(&arguments.files, &mut summary)?;
    if turns.is_empty() {
        bail!("there are no turns to check");
    }
    let mut settings = config.settings();
    settings.audit.per_second = f64::INFINITY;
    let builder = engine_builder(&config.verifier(), &config.retrieval(), None).await?;
    let engine = builder
        .settings(settings)
        .seed(REPEATABLE_SEED)
        .build()
        .await?;

    let total = turns.len();
    let style = ProgressStyle::with_template("Checking {wide_bar} {pos}/{len} turns, {eta} left")?;
    let bar = ProgressBar::new(total as u64).with_style(style);
    let (started, mut reported) = (Instant::now(), Instant::now());
    for (index, (place, mut turn)) in turns.into_iter().enumerate() {
        turn.id.get_or_insert_with(|| format!("#{}", index + 1));
        match engine.check(&Tenant::default(), turn).await {
            Ok(result) => {
                summary.add(&result);
                bar.suspend(|| print_result(&result, arguments.json))?;
            }
            Err(error) => bar.suspend(|| summary.fault(format_args!("{place}: {error}"))),
        }
        bar.inc(1);
        if bar.is_hidden() && reported.elapsed() > PLAIN_PROGRESS_EVERY {
            eprintln!("Checked {} of {total} turns", index + 1);
            reported = Instant::now();
        }
    }
    bar.finish_and_clear();

    let report = summary.report(started.elapsed());
    if arguments.json {
        eprintln!("{report}");
    } else {
        writeln!(io::stdout(), "{report}")?;
    }
    if summary.faults > 0 {
        bail!("{} of the lines could not be checked", summary.faults);
    }
    Ok(())
}

/// Reads every file first, so that a bad line is named before the model loads.
fn read_turns(files: &[PathBuf], summary: &mut Summary) -> Result<Vec<(String, Turn)>> {
    let mut turns = Vec::new();
    for file in files {
        let mut lines = match file.to_str() {
            Some("-") => JsonLines::new("-", io::stdin()),
            _ => JsonLines::open(file)?,
        };
        while let Some(line) = lines.next() {
            match line {
                Ok(turn) => turns.push((format!("{}:{}", file.display(), lines.line()), turn)),
                Err(error) => summary.fault(error),
            }
        }
    }
    Ok(turns)
}

fn print_result(result: &TurnResult, json: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if json {
        serde_json::to_writer(&mut out, result)?;
    } else {
        writeln!(out, "turn {}", one_line(&result.id))?;
        result
            .claims
            .iter()
            .try_for_each(|claim| write_claim(&mut out, claim))?;
    }
    writeln!(out)
}

impl Summary {
    fn add(&mut self, result: &TurnResult) {
        self.turns += 1;
        for claim in result
            .claims
            .iter()
            .filter(|claim| claim.status != Status::NotAClaim)
        {
            *self.statuses.entry(claim.status).or_default() += 1;
            if let Some(audit) = &claim.audit {
                *self.audits.entry(audit.outcome).or_default() += 1;
            }
        }
    }

    fn fault(&mut self, fault: impl Display) {
        self.faults += 1;
        eprintln!("error: {}", one_line(&fault.to_string()));
    }

    fn report(&self, elapsed: Duration) -> String {
        let (claims, seconds) = (self.statuses.values().sum::<usize>(), elapsed.as_secs_f64());
        let mut report = format!(
            "Turns: {} in {seconds:.1} s ({:.1} claims a second)\nClaims: {}\nAudits: {}",
            self.turns,
            claims as f64 / seconds,
            tally(&self.statuses),
            tally(&self.audits),
        );
        if self.audits.contains_key(&Outcome::Requested) {
            report += "\nTo have the requested audits made, add --corpus or --retriever.";
        }
        report
    }
}

fn tally(counts: &BTreeMap<impl Display, usize>) -> String {
    let parts: Vec<_> = counts
        .iter()
        .map(|(name, count)| format!("{count} {name}"))
        .collect();
    match counts.values().sum::<usize>() {
        0 => "none".to_owned(),
        total => format!("{total} ({})", parts.join(", ")),
    }
}
