//! The decision log, selected and written out, for the API and the command line alike.

use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use paidup_gate::Gate;
use paidup_ledger::{Decision, DecisionFilter, Ledger, LedgerError, Selection, Tenant, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

const PAGE_ROWS: usize = 1000;

/// A selection, as a person writes it.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filter {
    /// Only decisions from this time on: 2026-03-01T09:30:00Z, 2026-03-01 (UTC), or 24h ago as 24h
    #[arg(long, value_name = "TIME")]
    pub(crate) since: Option<String>,
    /// Only decisions before this time
    #[arg(long, value_name = "TIME")]
    pub(crate) until: Option<String>,
    /// Only decisions on this model's answers
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// Only decisions in this scope
    #[arg(long, value_name = "NAME")]
    pub(crate) scope: Option<String>,
}

impl Filter {
    pub(crate) fn resolve(self, now: Timestamp) -> Result<Selection, LedgerError> {
        let read = |name: &str, text: Option<String>| {
            let mistake = |text: &str| {
                LedgerError::Invalid(format!(
                    "{name} must be like 2026-03-01T09:30:00Z, 2026-03-01 or 24h, not {text:?}"
                ))
            };
            let time = text.map(|text| time(&text, now).ok_or_else(|| mistake(&text)));
            time.transpose()
        };
        let selection = Selection {
            since: read("since", self.since)?,
            until: read("until", self.until)?,
            model: self.model,
            scope: self.scope,
        };
        selection.check().map(|()| selection)
    }
}

fn time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let before_now = |age: Duration| now.saturating_sub(age).ok();
    // The parser would also take a date and a local time, and drop the time.
    let day = text
        .parse::<Date>()
        .ok()
        .filter(|_| !text.contains(['T', 't', ' ']));
    // An unescaped `+` in a query string arrives as a space.
    let restored = text.replacen(' ', "+", usize::from(text.contains('T')));
    (restored.parse().ok())
        .or_else(|| Some(day?.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp()))
        .or_else(|| before_now(humantime::parse_duration(text).ok()?))
}

/// The selected decisions, oldest first, read a page at a time.
pub(crate) fn decisions(
    ledger: Ledger,
    tenant: Tenant,
    selection: Selection,
) -> impl Stream<Item = Result<Vec<Decision>, LedgerError>> + Send {
    stream::try_unfold(Some(0), move |after| {
        let (ledger, tenant, selection) = (ledger.clone(), tenant.clone(), selection.clone());
        async move {
            if after.is_none() {
                return Ok(None);
            }
            let filter = DecisionFilter {
                scope: selection.scope.clone(),
                after,
                limit: Some(PAGE_ROWS),
                ..DecisionFilter::default()
            };
            let mut page = ledger.decisions(&tenant, filter, Timestamp::now()).await?;
            page.items.retain(|decision| selection.includes(decision));
            Ok(Some((page.items, page.next)))
        }
    })
}

#[derive(Clone, Copy, Default, clap::ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    /// Whole decisions, which `paidup replay --log` can read
    #[default]
    Jsonl,
    /// A flat table
    Csv,
}

impl Format {
    pub(crate) fn encode(
        self,
        pages: impl Stream<Item = Result<Vec<Decision>, LedgerError>>,
    ) -> impl Stream<Item = Result<Vec<u8>, LedgerError>> {
        let head = match self {
            Self::Jsonl => Vec::new(),
            // Without a byte order mark, Excel garbles accents.
            Self::Csv => ["\u{feff}".into(), csv([header()])].concat(),
        };
        let rows = pages.map_ok(move |page| match self {
            Self::Jsonl => page.iter().flat_map(json_line).collect(),
            Self::Csv => csv(page.iter().map(record)),
        });
        stream::iter([Ok(head)]).chain(rows)
    }
}

fn json_line(decision: &Decision) -> Vec<u8> {
    let mut line = serde_json::to_vec(decision).expect("a decision is plain data");
    line.push(b'\n');
    line
}

fn csv(records: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in records {
        writer
            .write_record(record)
            .expect("all records are as long");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

type Cell = fn(&Decision) -> Option<String>;

const COLUMNS: [(&str, Cell); 20] = [
    ("position", |it| shown(it.position)),
    ("at", |it| shown(it.at)),
    ("turn", |it| inert(&it.turn)),
    ("scope", |it| inert(&it.scope)),
    ("model", |it| inert(it.model.as_ref()?)),
    ("belief", |it| it.claim.belief.clone()),
    ("text", |it| inert(&it.claim.text)),
    ("statements", |it| shown(it.inputs.signals.statements)),
    ("status_before_audit", |it| {
        shown(it.claim.status_before_audit)
    }),
    ("status", |it| shown(it.claim.status)),
    ("reason", |it| shown(it.claim.reason)),
    ("score", |it| shown(it.claim.score?)),
    ("confidence", |it| shown(it.claim.confidence?)),
    ("paid", |it| shown(it.claim.paid)),
    ("free", |it| shown(it.claim.free)),
    ("quote", |it| inert(&it.claim.receipts.first()?.quote)),
    ("audit_trigger", |it| {
        shown(it.claim.audit.as_ref()?.trigger)
    }),
    ("audit_outcome", |it| {
        shown(it.claim.audit.as_ref()?.outcome)
    }),
    ("verifier_seconds", |it| shown(it.verifier_seconds)),
    ("live_gate", |it| shown(it.claim.gate?.name)),
];

fn header() -> Vec<String> {
    let of_gate = |gate| [format!("{gate}_probability"), format!("{gate}_fired")];
    let names = COLUMNS.iter().map(|&(name, _)| name.to_owned());
    names.chain(Gate::ALL.iter().flat_map(of_gate)).collect()
}

fn record(decision: &Decision) -> Vec<String> {
    let seen = decision.observation();
    let of_gate = |&gate| match seen.and_then(|seen| seen.reading(gate)) {
        Some(reading) => [shown(reading.probability), shown(reading.fired)],
        None => [None, None],
    };
    let cells = COLUMNS.iter().map(|(_, cell)| cell(decision));
    let cells = cells.chain(Gate::ALL.iter().flat_map(of_gate));
    cells.map(Option::unwrap_or_default).collect()
}

fn shown(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

/// A user's text, which a spreadsheet must not run as a formula.
fn inert(text: &str) -> Option<String> {
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || (text.trim_start()).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    Some(format!("{}{text}", if is_formula { "'" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_instants_dates_or_ages() {
        let now = "2026-03-02T12:00:00Z".parse().unwrap();
        let read = |text| time(text, now).map(|time| time.to_string());
        for text in [
            "2026-03-01",
            "2026-03-01T01:00+01:00",
            "2026-03-01T01:00 01:00",
            "1d 12h",
        ] {
            assert_eq!(
                read(text).as_deref(),
                Some("2026-03-01T00:00:00Z"),
                "{text}"
            );
        }
        for text in [
            "2026-03-01T09:30",
            "2026-03-01 09:30",
            "01/03/2026",
            "24",
            "",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
