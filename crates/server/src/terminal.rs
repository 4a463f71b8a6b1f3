//! Results, as a person reads them in a terminal.

use std::io::{self, Write};

use comfy_table::{Row, Table, presets};
use paidup_layer::{ClaimResult, Status};

/// A user's text on one line, without the control characters that a terminal would obey.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

pub(crate) fn table(header: impl Into<Row>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table
}

/// Writes a claim's status and text, and under them its audit and receipts.
pub(crate) fn write_claim(out: &mut impl Write, claim: &ClaimResult) -> io::Result<()> {
    writeln!(
        out,
        "  {:<12}{}",
        claim.status.to_string(),
        one_line(&claim.text)
    )?;
    let mut note = |note: String| writeln!(out, "{:14}{note}", "");
    if matches!(claim.status, Status::Unpaid | Status::Unchecked) {
        let detail = claim
            .detail
            .as_deref()
            .map(|detail| format!(". {}", one_line(detail)));
        note(format!(
            "reason: {}{}",
            claim.reason,
            detail.unwrap_or_default()
        ))?;
    }
    if let Some(audit) = &claim.audit {
        let more = audit.query.as_ref().or(audit.error.as_ref());
        let more = more
            .map(|more| format!(": {}", one_line(more)))
            .unwrap_or_default();
        note(format!("audit ({}) {}{more}", audit.trigger, audit.outcome))?;
    }
    for receipt in &claim.receipts {
        let (passage, quote) = (one_line(&receipt.passage), one_line(&receipt.quote));
        note(format!(
            "{passage} {} ({:.2}): \"{quote}\"",
            receipt.stance, receipt.strength
        ))?;
    }
    Ok(())
}
