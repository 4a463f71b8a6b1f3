//! Labelled input, and the rows that the engine's verdicts make of it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use paidup_layer::jsonl::JsonLines;
use paidup_layer::{ClaimResult, Engine, Stance, Status, Tenant, Turn};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Label {
    Supported,
    Unsupported,
    Refuted,
}

/// An unsupported stretch of an answer, in code points.
#[derive(Deserialize)]
struct Span {
    start: usize,
    end: usize,
}

#[derive(Deserialize)]
struct Labels {
    label: Option<Label>,
    spans: Option<Vec<Span>>,
}

#[derive(Deserialize)]
struct Pair {
    a: String,
    b: String,
    same: bool,
}

enum Input {
    /// A turn that is labelled as a whole.
    Whole(Turn, Label),
    /// A turn whose claims are each labelled, by whether a span touches them.
    Spans(Turn, Vec<Span>),
    Pair(Pair),
}

/// One line of a set.
pub(super) struct Case {
    pub(super) line: usize,
    group: String,
    input: Input,
}

/// What is counted: a claim, a whole turn, or a pair.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Row {
    pub(super) line: usize,
    /// Rows of a group share a source, so their mistakes are not independent.
    #[serde(skip)]
    pub(super) group: String,
    pub(super) text: String,
    #[serde(flatten)]
    pub(super) result: Judged,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Judged {
    Claim(Checked),
    Pair { same: bool, merged: bool },
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Checked {
    pub(super) label: Label,
    pub(super) status: Status,
    /// What no claim covers has 1, since it passes at any threshold.
    pub(super) score: f64,
    /// The strongest contradiction's strength, or 0.
    pub(super) contradiction: f64,
    pub(super) quote: Option<String>,
}

/// Reads a whole set, so that a bad line is named before the model loads.
pub(super) fn read(file: &Path) -> Result<Vec<Case>> {
    let mut lines = JsonLines::<Value>::open(file)?;
    let mut cases = Vec::new();
    while let Some(value) = lines.next() {
        let (value, line) = (value?, lines.line());
        let input = Input::parse(&value).with_context(|| format!("{}:{line}", file.display()))?;
        let group = value.get("group").filter(|group| !group.is_null());
        cases.push(Case {
            line,
            group: group.map_or(format!("line {line}"), Value::to_string),
            input,
        });
    }
    ensure!(
        !cases.is_empty(),
        "{} has no labelled turns",
        file.display()
    );
    Ok(cases)
}

impl Input {
    fn parse(value: &Value) -> Result<Self> {
        if value.get("same").is_some() {
            return Ok(Self::Pair(Pair::deserialize(value)?));
        }
        let (turn, labels) = (Turn::deserialize(value)?, Labels::deserialize(value)?);
        match (labels.spans, labels.label) {
            (Some(spans), label)
                if !spans.is_empty() || label.is_none_or(|label| label == Label::Supported) =>
            {
                let length = turn.answer.chars().count();
                let inside = spans
                    .iter()
                    .all(|span| span.start < span.end && span.end <= length);
                ensure!(
                    inside,
                    "a span is empty, or is not within the answer's {length} code points"
                );
                Ok(Self::Spans(turn, spans))
            }
            (_, Some(label)) => Ok(Self::Whole(turn, label)),
            _ => bail!("a turn needs a `label` (supported, unsupported or refuted) or `spans`"),
        }
    }
}

impl Case {
    pub(super) async fn judge(
        self,
        engine: &Engine,
        tenant: &Tenant,
        without_evidence: bool,
    ) -> Result<Vec<Row>> {
        let check = async |mut turn: Turn| {
            if without_evidence {
                turn.evidence.clear();
            }
            let mut claims = engine.check(tenant, turn).await?.claims;
            claims.retain(|claim| claim.status != Status::NotAClaim);
            anyhow::Ok(claims)
        };
        let results = match self.input {
            Input::Whole(turn, label) => {
                let answer = turn.answer.clone();
                vec![as_a_whole(answer, &check(turn).await?, label)]
            }
            Input::Spans(turn, spans) => {
                let answer = turn.answer.clone();
                by_claim(&answer, &check(turn).await?, &spans)
            }
            Input::Pair(Pair { a, b, same }) => {
                let text = format!("{a} | {b}");
                let mut beliefs = Vec::new();
                for answer in [a, b] {
                    let claims = check(Turn {
                        answer,
                        scope: Some("pair".to_owned()),
                        ..Turn::default()
                    })
                    .await?;
                    beliefs.push(Vec::from_iter(
                        claims.into_iter().filter_map(|claim| claim.belief),
                    ));
                }
                let merged = !beliefs[0].is_empty() && beliefs[0] == beliefs[1];
                vec![(text, Judged::Pair { same, merged })]
            }
        };
        let row = |(text, result)| Row {
            line: self.line,
            group: self.group.clone(),
            text,
            result,
        };
        Ok(results.into_iter().map(row).collect())
    }
}

/// A turn is as good as its worst claim.
fn as_a_whole(answer: String, claims: &[ClaimResult], label: Label) -> (String, Judged) {
    let rank = |claim: &ClaimResult| match claim.status {
        Status::Refuted | Status::Contested => 0,
        Status::Paid => 2,
        _ => 1,
    };
    let worst = claims
        .iter()
        .min_by(|a, b| rank(a).cmp(&rank(b)).then(score(a).total_cmp(&score(b))));
    worst.map_or_else(|| uncovered(answer, label), |claim| checked(claim, label))
}

fn by_claim(answer: &str, claims: &[ClaimResult], spans: &[Span]) -> Vec<(String, Judged)> {
    let touches =
        |span: &Span, claim: &ClaimResult| span.start < claim.end && claim.start < span.end;
    let covered = claims.iter().map(|claim| {
        let marked = spans.iter().any(|span| touches(span, claim));
        checked(
            claim,
            if marked {
                Label::Unsupported
            } else {
                Label::Supported
            },
        )
    });
    let missed = spans
        .iter()
        .filter(|span| !claims.iter().any(|claim| touches(span, claim)));
    let missed = missed.map(|span| {
        uncovered(
            answer.chars().take(span.end).skip(span.start).collect(),
            Label::Unsupported,
        )
    });
    covered.chain(missed).collect()
}

fn checked(claim: &ClaimResult, label: Label) -> (String, Judged) {
    let against = claim
        .receipts
        .iter()
        .filter(|receipt| receipt.stance == Stance::Contradicts);
    let strongest = against.max_by(|a, b| a.strength.total_cmp(&b.strength));
    let checked = Checked {
        label,
        status: claim.status,
        score: score(claim),
        contradiction: strongest.map_or(0.0, |receipt| receipt.strength),
        quote: strongest
            .or(claim.receipts.first())
            .map(|receipt| receipt.quote.clone()),
    };
    (claim.text.clone(), Judged::Claim(checked))
}

/// Text in which the engine saw no claim. Nobody would be warned about it.
fn uncovered(text: String, label: Label) -> (String, Judged) {
    (
        text,
        Judged::Claim(Checked {
            label,
            status: Status::NotAClaim,
            score: 1.0,
            contradiction: 0.0,
            quote: None,
        }),
    )
}

fn score(claim: &ClaimResult) -> f64 {
    claim.score.unwrap_or_default()
}
