//! Turns, as they are kept.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::book::{Book, Shelf, Sortable};
use crate::error::Result;
use crate::log::DECISIONS;
use crate::store::Table;
use crate::{ClaimResult, Digest, Ledger, LedgerError, Origin, Tenant, TurnResult};

pub(crate) const TURNS: Shelf<TurnRecord> = Shelf::new(Table::Turns);
pub(crate) const TURN_ORDER: Shelf<(String, Timestamp)> = Shelf::new(Table::TurnOrder);
pub(crate) const SCOPE_TURNS: Shelf<String> = Shelf::new(Table::ScopeTurns);

/// What was found as evidence, and where. The passage's text is not kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvidenceNote {
    /// What receipts call the passage.
    pub passage: String,
    /// Its source.
    pub source: Option<String>,
    /// Who wrote it.
    pub origin: Origin,
    /// Where in the request it was.
    pub found_in: Option<String>,
    /// Its length in code points.
    pub characters: usize,
}

/// A turn's result, with what it was about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurnDetail {
    /// The result, with any evidence that was posted later taken in.
    #[serde(flatten)]
    pub result: TurnResult,
    /// When it was decided.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// The model that answered.
    pub model: Option<String>,
    /// What it was asked.
    pub question: Option<String>,
    /// What it said.
    pub answer: String,
    /// What it was given.
    pub evidence: Vec<EvidenceNote>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TurnRecord {
    pub(crate) id: String,
    pub(crate) scope: String,
    pub(crate) sequence: u64,
    /// Tells a retry from another turn under the same id.
    pub(crate) body: Digest,
    pub(crate) at: Timestamp,
    pub(crate) model: Option<String>,
    pub(crate) question: Option<String>,
    pub(crate) answer: String,
    pub(crate) evidence: Vec<EvidenceNote>,
    pub(crate) lines: Vec<Line>,
}

/// One stretch of a turn's answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    Claim(Stated),
    NotAClaim {
        text: String,
        start: usize,
        end: usize,
    },
}

/// A claim, whose result is in the decision log.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stated {
    pub(crate) position: u64,
    pub(crate) belief: String,
    /// The quote that it leaned on, if it was settled.
    pub(crate) quote: Option<Digest>,
}

impl TurnRecord {
    pub(crate) fn stated(&self) -> impl Iterator<Item = &Stated> {
        self.lines.iter().filter_map(|line| match line {
            Line::Claim(stated) => Some(stated),
            Line::NotAClaim { .. } => None,
        })
    }
}

impl Book<'_> {
    pub(crate) fn turn(&mut self, id: &str) -> Result<TurnRecord> {
        self.get(TURNS, &[&id])?
            .ok_or_else(|| LedgerError::not_found("turn", id))
    }

    pub(crate) fn result_of(&mut self, turn: &TurnRecord) -> Result<TurnResult> {
        for stated in turn.stated() {
            self.expect(DECISIONS, &[&Sortable(stated.position)]);
        }
        let claims = turn.lines.iter().map(|line| match line {
            Line::Claim(stated) => Ok(self.decision(stated.position)?.claim),
            Line::NotAClaim { text, start, end } => {
                Ok(ClaimResult::not_a_claim(text.clone(), *start, *end))
            }
        });
        Ok(TurnResult {
            id: turn.id.clone(),
            scope: turn.scope.clone(),
            claims: claims.collect::<Result<_>>()?,
        })
    }

    /// The result of `turn`, for a caller that sent `body` under its id again.
    pub(crate) fn result_for_retry(
        &mut self,
        turn: &TurnRecord,
        body: Digest,
    ) -> Result<TurnResult> {
        if turn.body != body {
            return Err(LedgerError::Conflict(turn.id.clone()));
        }
        self.result_of(turn)
    }
}

impl Ledger {
    /// The turn with this id.
    pub async fn turn(&self, tenant: &Tenant, id: &str, now: Timestamp) -> Result<TurnDetail> {
        let id = id.to_owned();
        self.read(tenant, now, move |book| {
            let turn = book.turn(&id)?;
            Ok(TurnDetail {
                result: book.result_of(&turn)?,
                at: turn.at,
                model: turn.model,
                question: turn.question,
                answer: turn.answer,
                evidence: turn.evidence,
            })
        })
        .await
    }
}
