//! One belief's receipts in one scope, and the standing that they give it.

use std::collections::HashSet;

use jiff::Timestamp;
use paidup_gate::Status;
use serde::{Deserialize, Serialize};

use crate::admission::VERSIONS;
use crate::book::{Book, Shelf};
use crate::error::Result;
use crate::ledger::has_passed;
use crate::names::Digester;
use crate::store::Table;
use crate::{ClaimResult, Digest, Doubt, Reason, Receipt, Stance};

pub(crate) const ACCOUNTS: Shelf<Account> = Shelf::new(Table::Accounts);

/// Each stance has its own allowance, so that much support cannot push out a contradiction.
const BACKINGS_PER_STANCE: usize = 8;

/// The sentences that together support or contradict a claim. They stand or lapse as one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backing {
    stance: Stance,
    strength: f64,
    /// The same for the same sentences, whatever passages they came in.
    pub(crate) quote: Digest,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) passage: String,
    pub(crate) has_id: bool,
    pub(crate) source: Option<String>,
    pub(crate) quote: String,
    pub(crate) sentence: Digest,
    /// The passage id and the tool call under which a later version would supersede it.
    pub(crate) slots: Vec<Digest>,
    pub(crate) retrieved_at: Timestamp,
}

impl Part {
    pub(crate) fn id(&self) -> Option<&str> {
        self.has_id.then_some(&self.passage)
    }

    fn revocable_as(&self) -> Option<&str> {
        self.source.as_deref().or(self.id())
    }
}

impl Backing {
    pub(crate) fn new(
        digester: &Digester,
        stance: Stance,
        strength: f64,
        parts: Vec<Part>,
    ) -> Self {
        let mut sentences: Vec<Digest> = parts.iter().map(|part| part.sentence).collect();
        sentences.sort_unstable();
        let quote = digester.combine(sentences);
        Self {
            stance,
            strength,
            quote,
            parts,
        }
    }

    /// The quoted sentences.
    pub fn quotes(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|part| part.quote.as_str())
    }

    /// The same sentences, as a verifier judged them against another wording.
    pub fn rejudged(&self, stance: Stance, strength: f64) -> Self {
        Self {
            stance,
            strength,
            ..self.clone()
        }
    }

    /// Whether the same events would make both lapse.
    fn shares_fate_with(&self, other: &Self) -> bool {
        let mut parts = self.parts.iter().zip(&other.parts);
        self.quote == other.quote
            && parts.all(|(a, b)| a.slots == b.slots && a.revocable_as() == b.revocable_as())
    }

    fn retrieved_at(&self) -> Option<Timestamp> {
        self.parts.iter().map(|part| part.retrieved_at).min()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Account {
    /// Newest first.
    entries: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    backing: Backing,
    /// The wording that the verifier judged. The backing counts for no other.
    wording: Digest,
    /// The sequence of the turn that first brought the quote.
    brought_by: u64,
    /// The sequence of the last turn that had it in its own evidence.
    cited_by: u64,
}

impl Account {
    /// Files a backing that the turn with this `sequence` found, or renews it.
    pub(crate) fn file(&mut self, backing: Backing, wording: Digest, sequence: u64) {
        let same_quote = self
            .entries
            .iter()
            .find(|entry| entry.backing.quote == backing.quote);
        let brought_by = same_quote.map_or(sequence, |entry| entry.brought_by);
        self.insert(Entry {
            backing,
            wording,
            brought_by,
            cited_by: sequence,
        });
    }

    /// Files a remembered backing under another wording. It renews nothing, and is dropped
    /// if the original was erased meanwhile.
    pub(crate) fn refile(&mut self, backing: Backing, wording: Digest) {
        let original = self
            .entries
            .iter()
            .find(|entry| entry.backing.shares_fate_with(&backing));
        if let Some(&Entry {
            brought_by,
            cited_by,
            ..
        }) = original
        {
            self.insert(Entry {
                backing,
                wording,
                brought_by,
                cited_by,
            });
        }
    }

    fn insert(&mut self, mut new: Entry) {
        let twin = |entry: &Entry| {
            entry.wording == new.wording && entry.backing.shares_fate_with(&new.backing)
        };
        if let Some(index) = self.entries.iter().position(twin) {
            let old = self.entries.remove(index).backing;
            if old.retrieved_at() > new.backing.retrieved_at() {
                new.backing.parts = old.parts;
            }
        }
        let stance = new.backing.stance;
        self.entries.insert(0, new);
        let mut kept = 0;
        self.entries.retain(|entry| {
            kept += usize::from(entry.backing.stance == stance);
            entry.backing.stance != stance || kept <= BACKINGS_PER_STANCE
        });
    }

    /// The backings that were judged for other wordings only.
    pub(crate) fn unjudged_for(&self, wording: Digest) -> Vec<Backing> {
        let judged = self.entries.iter().filter(|entry| entry.wording == wording);
        let mut seen: HashSet<Digest> = judged.map(|entry| entry.backing.quote).collect();
        let unjudged = self
            .entries
            .iter()
            .filter(|entry| seen.insert(entry.backing.quote));
        unjudged.map(|entry| entry.backing.clone()).collect()
    }

    pub(crate) fn forget_turn(&mut self, sequence: u64) {
        self.entries.retain(|entry| entry.cited_by != sequence);
    }
}

/// What an account's live receipts, and any ruling, say about one wording of its belief.
pub(crate) struct Standing {
    pub(crate) status: Status,
    pub(crate) reason: Reason,
    detail: Option<String>,
    /// The strongest live support.
    support: f64,
    pub(crate) receipts: Vec<Receipt>,
    /// The quote that the status leans on.
    pub(crate) quote: Option<Digest>,
    /// The backings that have not lapsed.
    pub(crate) live: Vec<Backing>,
}

impl Standing {
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.live.iter().flat_map(|backing| &backing.parts)
    }

    /// Takes in why the turn's own evidence gave nothing.
    pub(crate) fn or_because(mut self, doubt: Doubt) -> Self {
        let (status, reason, detail) = match (self.status, doubt) {
            _ if self.reason == Reason::Ruling => return self,
            // What could not be read might contradict a remembered receipt.
            (Status::Paid | Status::Unpaid, Doubt::Unchecked(reason, detail)) => {
                (self.support, self.quote) = (0.0, None);
                (Status::Unchecked, reason, detail)
            }
            (Status::Unpaid, Doubt::Unpaid(reason))
                if self.reason == Reason::NotSupported || reason.advice().is_some() =>
            {
                (Status::Unpaid, reason, reason.advice().map(str::to_owned))
            }
            _ => return self,
        };
        Self {
            status,
            reason,
            detail,
            ..self
        }
    }

    /// Writes the status, the receipts and the paid/free split into a claim's result.
    pub(crate) fn apply_to(&self, claim: &mut ClaimResult) {
        let confidence = claim.confidence.unwrap_or(1.0);
        claim.status = self.status;
        claim.reason = self.reason;
        claim.detail.clone_from(&self.detail);
        claim.paid = confidence.min(self.support);
        claim.free = confidence - claim.paid;
        claim.receipts.clone_from(&self.receipts);
        claim.score = claim.score.map(|score| score.max(self.support));
    }
}

impl Book<'_> {
    /// The standing of `wording` now, as seen by the turn with this `sequence`, if any.
    pub(crate) fn standing(
        &mut self,
        belief: &str,
        account: &Account,
        wording: Digest,
        sequence: Option<u64>,
    ) -> Result<Standing> {
        let (mut live, mut lapse) = (Vec::new(), None);
        for entry in account
            .entries
            .iter()
            .filter(|entry| entry.wording == wording)
        {
            match self.lapse(&entry.backing, Some(entry.cited_by) == sequence)? {
                None => live.push(entry),
                lapsed => lapse = lapse.or(lapsed),
            }
        }
        live.sort_by(|a, b| b.backing.strength.total_cmp(&a.backing.strength));
        let strongest = |stance| {
            live.iter()
                .map(|entry| &entry.backing)
                .find(|b| b.stance == stance)
        };
        let (support, contradiction) =
            (strongest(Stance::Supports), strongest(Stance::Contradicts));
        let (status, reason) = match (support, contradiction) {
            (Some(_), None) => (Status::Paid, Reason::Supported),
            (None, Some(_)) => (Status::Refuted, Reason::Contradicted),
            (Some(_), Some(_)) => (Status::Contested, Reason::Conflicting),
            (None, None) => (Status::Unpaid, lapse.unwrap_or(Reason::NotSupported)),
        };
        let standing = Standing {
            status,
            reason,
            detail: None,
            support: support.map_or(0.0, |backing| backing.strength),
            receipts: receipts(&live, sequence),
            quote: support.or(contradiction).map(|backing| backing.quote),
            live: live.iter().map(|entry| entry.backing.clone()).collect(),
        };
        Ok(match self.ruling_in_force(belief)? {
            Some((status, reason)) => Standing {
                status,
                reason: Reason::Ruling,
                detail: Some(reason),
                support: (status == Status::Paid).into(),
                quote: None,
                ..standing
            },
            None => standing,
        })
    }

    /// Why a backing no longer counts. Within its own turn, only a revocation ends it.
    fn lapse(&mut self, backing: &Backing, in_own_turn: bool) -> Result<Option<Reason>> {
        for part in &backing.parts {
            if self.is_revoked(part.revocable_as())? {
                return Ok(Some(Reason::Revoked));
            }
            if in_own_turn {
                continue;
            }
            if has_passed(self.rules.receipt_ttl, part.retrieved_at, self.now) {
                return Ok(Some(Reason::Expired));
            }
            for slot in &part.slots {
                let version = self.get(VERSIONS, &[slot])?;
                if !version.is_some_and(|version| version.sentences.contains(&part.sentence)) {
                    return Ok(Some(Reason::Superseded));
                }
            }
        }
        Ok(None)
    }
}

fn receipts(live: &[&Entry], sequence: Option<u64>) -> Vec<Receipt> {
    let mut shown = HashSet::new();
    let mut receipts = Vec::new();
    for Entry {
        backing,
        brought_by,
        ..
    } in live
    {
        let parts = backing.parts.iter();
        let unshown = parts.filter(|part| shown.insert((backing.stance, part.sentence)));
        receipts.extend(unshown.map(|part| Receipt {
            stance: backing.stance,
            passage: part.passage.clone(),
            source: part.source.clone(),
            quote: part.quote.clone(),
            strength: backing.strength,
            new: Some(*brought_by) == sequence,
        }));
    }
    receipts
}
