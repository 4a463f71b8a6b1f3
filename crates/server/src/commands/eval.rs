//! `paidup eval`: the engine's verdicts beside your labels.

mod cases;
mod measures;
mod print;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use paidup_layer::Tenant;

use self::measures::Report;
use crate::config::EngineFlags;
use crate::setup::{REPEATABLE_SEED, engine_builder};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// JSON Lines of turns, each with a `label` (supported, unsupported or refuted) or `spans`;
    /// or of pairs `a`, `b` and `same`. Each file is a set
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON report a set
    #[arg(long)]
    json: bool,
    /// How many of each set's worst mistakes to list
    #[arg(long, default_value_t = 5, value_name = "COUNT")]
    worst: usize,
    /// Withhold each turn's own evidence, to measure audits against --corpus or --retriever
    #[arg(long)]
    without_evidence: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let config = arguments.engine.load()?;
    let sets = arguments
        .files
        .iter()
        .map(|file| cases::read(file))
        .collect::<Result<Vec<_>>>()?;
    let mut settings = config.settings();
    // Neither chance nor this machine's speed may decide a figure.
    settings.gate.spot_check = 0.0;
    settings.audit.per_second = f64::INFINITY;
    let thresholds = settings.thresholds.clone();
    let builder = engine_builder(&config.verifier(), &config.retrieval(), None).await?;
    let engine = builder
        .settings(settings)
        .seed(REPEATABLE_SEED)
        .build()
        .await?;

    let style =
        ProgressStyle::with_template("Evaluating {msg} {wide_bar} {pos}/{len}, {eta} left")?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    for (position, (file, cases)) in arguments.files.iter().zip(sets).enumerate() {
        let name = file
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let bar = ProgressBar::new(cases.len() as u64)
            .with_style(style.clone())
            .with_message(name.clone());
        let judge = async |case: cases::Case| {
            // Nothing crosses from one tenant to another, so each case is judged alone.
            let tenant = Tenant::new(&format!("{position}-{}", case.line))?;
            let place = format!("{}:{}", file.display(), case.line);
            let rows = case
                .judge(&engine, &tenant, arguments.without_evidence)
                .await;
            bar.inc(1);
            rows.context(place)
        };
        let rows: Vec<_> = stream::iter(cases)
            .map(&judge)
            .buffered(cores)
            .try_concat()
            .await?;
        bar.finish_and_clear();

        let report = Report::new(name, &rows, &thresholds, arguments.worst);
        let mut out = io::stdout().lock();
        if arguments.json {
            writeln!(out, "{}", serde_json::to_string(&report)?)?;
        } else {
            print::write_report(&mut out, &report)?;
        }
    }
    Ok(())
}
