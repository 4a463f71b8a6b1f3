//! A set's report, for a terminal.

use std::io::{self, Write};

use super::cases::{Judged, Row};
use super::measures::{Report, Tradeoff};
use crate::terminal::{one_line, table};

pub(super) fn write_report(out: &mut impl Write, report: &Report) -> io::Result<()> {
    writeln!(
        out,
        "{}: {} rows, {} unchecked\n",
        one_line(&report.set),
        report.rows,
        report.unchecked
    )?;
    write_rates(out, report)?;
    if let Some(error) = report.calibration_error {
        let area = figure(report.area_under_curve);
        writeln!(
            out,
            " Area under the ROC curve {area}, calibration error {error:.3}\n"
        )?;
        let mut bins = table(["mean score", "share supported", "rows"]);
        for bin in &report.calibration {
            bins.add_row([
                figure(Some(bin.mean_score)),
                figure(Some(bin.supported)),
                bin.rows.to_string(),
            ]);
        }
        writeln!(out, "{}\n", bins.trim_fmt())?;
        write_tradeoffs(out, "pay", "paid", &report.paid_at)?;
        write_tradeoffs(out, "refute", "refuted", &report.refuted_at)?;
    }
    if !report.worst.is_empty() {
        writeln!(out, " Worst mistakes")?;
        report
            .worst
            .iter()
            .try_for_each(|row| write_mistake(out, row))?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_rates(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut rates = table(["measure", "share", "95% interval", "of"]);
    for (name, rate, among) in [
        ("balanced accuracy", report.balanced_accuracy, "rows"),
        (
            "wrongly paid",
            report.wrongly_paid,
            "unsupported or refuted",
        ),
        ("wrongly unpaid", report.wrongly_unpaid, "supported"),
        ("wrongly refuted", report.wrongly_refuted, "supported"),
        (
            "rightly refuted",
            report.rightly_refuted,
            "labelled refuted",
        ),
        ("false alarms", report.false_alarms, "left unpaid"),
        (
            "false refutations",
            report.false_refutations,
            "called refuted or contested",
        ),
        (
            "paraphrases merged",
            report.paraphrases_merged,
            "paraphrases",
        ),
        (
            "near misses merged",
            report.near_misses_merged,
            "near misses",
        ),
    ] {
        if let Some(rate) = rate {
            let interval = format!("{:.3} to {:.3}", rate.low, rate.high);
            rates.add_row([
                name.to_owned(),
                figure(Some(rate.value)),
                interval,
                format!("{} {among}", rate.of),
            ]);
        }
    }
    writeln!(out, "{}\n", rates.trim_fmt())
}

fn write_tradeoffs(
    out: &mut impl Write,
    setting: &str,
    verb: &str,
    tradeoffs: &[Tradeoff],
) -> io::Result<()> {
    let line = |title: String, cell: fn(&Tradeoff) -> String| {
        Vec::from_iter([title].into_iter().chain(tradeoffs.iter().map(cell)))
    };
    let mut lines = table(line(format!("thresholds.{setting}"), |at| {
        at.threshold.to_string()
    }));
    lines.add_row(line(format!("supported, {verb}"), |at| {
        figure(at.supported)
    }));
    lines.add_row(line(format!("others, {verb}"), |at| figure(at.others)));
    writeln!(out, "{}\n", lines.trim_fmt())
}

fn write_mistake(out: &mut impl Write, row: &Row) -> io::Result<()> {
    let (what, quote) = match &row.result {
        Judged::Claim(claim) => {
            let label = format!("{:?}", claim.label).to_lowercase();
            (
                format!(
                    "labelled {label}, found {} (score {:.2})",
                    claim.status, claim.score
                ),
                claim.quote.as_deref(),
            )
        }
        Judged::Pair { merged: true, .. } => ("a near miss, merged".to_owned(), None),
        Judged::Pair { .. } => ("a paraphrase, kept apart".to_owned(), None),
    };
    writeln!(
        out,
        " line {}: {what}\n   {}",
        row.line,
        one_line(&row.text)
    )?;
    quote.map_or(Ok(()), |quote| {
        writeln!(out, "   quote: \"{}\"", one_line(quote))
    })
}

fn figure(value: Option<f64>) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.3}"))
}
