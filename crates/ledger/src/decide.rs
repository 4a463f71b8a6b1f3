//! A turn's second transaction: file the receipts, read the gates, log, and reserve audits.

use std::collections::HashSet;

use jiff::Timestamp;
use paidup_gate::{Draw, Outcome, Provenance, Signals, Status};

use crate::account::{ACCOUNTS, Standing};
use crate::belief::{BELIEFS, Belief, own_id};
use crate::book::{Book, Sortable};
use crate::error::Result;
use crate::schedule::Due;
use crate::turn::{Line, SCOPE_TURNS, Stated, TURN_ORDER, TURNS, TurnRecord};
use crate::{
    Allowance, Arrived, Audit, AuditOrder, Backing, ClaimResult, Decision, Digest, EvidenceNote,
    GateInputs, Ledger, LedgerError, Reason, Ticket, Wording,
};

/// A verified turn, or the next piece of a streamed one.
pub struct TurnDraft {
    /// Stands for the whole turn so far.
    pub body: Digest,
    /// The model that answered.
    pub model: Option<String>,
    /// What it was asked.
    pub question: Option<String>,
    /// What it has said so far.
    pub answer: String,
    /// What it was given.
    pub evidence: Vec<EvidenceNote>,
    /// The turn that this one tries again.
    pub retry_of: Option<String>,
    /// Whether earlier pieces of it are decided.
    pub continues: bool,
    /// The stretches of the answer that are not yet decided. Those that are claims have a draft.
    pub claims: Vec<(ClaimResult, Option<ClaimDraft>)>,
    /// The retriever's revision and budget. Without them, audits are requested of the application.
    pub retrieval: Option<(u64, Allowance)>,
}

/// What the verifier made of one claim.
pub struct ClaimDraft {
    /// The claim, made self-contained where it could be.
    pub statement: String,
    /// Its identity.
    pub wording: Wording,
    /// The candidate belief that it was found to state.
    pub matched: Option<String>,
    /// What an audit should search for.
    pub query: String,
    /// Whether the sampled answers agree with it.
    pub samples_agree: Option<bool>,
    /// What the turn's evidence says about it.
    pub found: Vec<Backing>,
    /// The candidate's backings that hold for this wording too.
    pub rejudged: Vec<Backing>,
    /// What to say if no receipt decides it.
    pub doubt: Doubt,
    /// Time spent waiting for the verifier.
    pub verifier_seconds: f64,
}

/// Why a turn's evidence may have left a claim open.
#[derive(Clone, Debug)]
pub enum Doubt {
    /// It was read.
    Unpaid(Reason),
    /// It could not be read, so the claim is not paid even by a remembered receipt.
    Unchecked(Reason, Option<String>),
}

impl Doubt {
    /// The doubt that an earlier result records.
    pub(crate) fn left_on(claim: &ClaimResult) -> Self {
        match (claim.status, claim.reason) {
            (Status::Unchecked, reason) => Self::Unchecked(reason, claim.detail.clone()),
            (Status::Unpaid, reason) if reason != Reason::Ruling => Self::Unpaid(reason),
            _ => Self::Unpaid(Reason::NotSupported),
        }
    }
}

/// A turn that is in the ledger.
pub struct Decided {
    /// The results of the draft's claims.
    pub claims: Vec<ClaimResult>,
    /// The audits that have their budget. They are logged as deferred until they are settled.
    pub orders: Vec<AuditOrder>,
}

/// A decision that is not yet logged.
struct Pending {
    decision: Decision,
    quote: Option<Digest>,
    order: Option<AuditOrder>,
}

impl Ledger {
    /// Decides a draft's claims. Any revocation or erasure since its intake is honoured.
    pub async fn decide(
        &self,
        ticket: &Ticket,
        draft: TurnDraft,
        now: Timestamp,
    ) -> Result<Arrived<Decided>> {
        let owned = ticket.clone();
        self.write(&ticket.tenant, now, move |book| book.decide(&owned, draft))
            .await
    }
}

impl Book<'_> {
    fn decide(&mut self, ticket: &Ticket, draft: TurnDraft) -> Result<Arrived<Decided>> {
        let drafts = draft.claims.iter().filter_map(|(_, draft)| draft.as_ref());
        self.expect_turn(ticket, drafts.map(|draft| &draft.wording));
        self.honour_erasures(ticket)?;
        let (at, lines) = match self.get(TURNS, &[&ticket.turn])? {
            Some(turn) if turn.sequence == ticket.sequence => (turn.at, turn.lines),
            Some(turn) => return self.result_for_retry(&turn, draft.body).map(Arrived::Again),
            // Retention has taken the earlier pieces.
            None if draft.continues => return Err(LedgerError::Erased(ticket.turn.clone())),
            None => (self.now, Vec::new()),
        };
        let mut turn = TurnRecord {
            id: ticket.turn.clone(),
            scope: ticket.scope.clone(),
            sequence: ticket.sequence,
            body: draft.body,
            at,
            model: draft.model,
            question: draft.question,
            answer: draft.answer,
            evidence: draft.evidence,
            lines,
        };
        let retried = match &draft.retry_of {
            Some(id) => self.get(TURNS, &[id])?,
            None => None,
        };
        let earlier = retried.iter().chain([&turn]).flat_map(TurnRecord::stated);
        let mut stated: HashSet<String> = earlier.map(|stated| stated.belief.clone()).collect();

        let revision = draft.retrieval.as_ref().map(|(revision, _)| *revision);
        let (mut claims, mut orders) = (Vec::new(), Vec::new());
        for (claim, claim_draft) in draft.claims {
            let Some(claim_draft) = claim_draft else {
                let ClaimResult {
                    text, start, end, ..
                } = claim.clone();
                turn.lines.push(Line::NotAClaim { text, start, end });
                claims.push(claim);
                continue;
            };
            let Pending {
                decision,
                quote,
                order,
            } = self.decide_claim(&turn, claim, claim_draft, &mut stated, revision)?;
            self.write_decision(None, &decision)?;
            let (position, belief) = (decision.position, decision.belief().to_owned());
            turn.lines.push(Line::Claim(Stated {
                position,
                belief,
                quote,
            }));
            claims.push(decision.claim);
            orders.extend(order);
        }
        self.put(TURNS, &[&turn.id], &turn);
        self.put(
            TURN_ORDER,
            &[&Sortable(turn.sequence)],
            &(turn.id.clone(), turn.at),
        );
        self.put(
            SCOPE_TURNS,
            &[&turn.scope, &Sortable(turn.sequence)],
            &turn.id,
        );

        if let Some((_, allowance)) = draft.retrieval {
            orders = self.reserve(orders, allowance)?;
        }
        Ok(Arrived::New(Decided { claims, orders }))
    }

    fn decide_claim(
        &mut self,
        turn: &TurnRecord,
        mut claim: ClaimResult,
        draft: ClaimDraft,
        stated: &mut HashSet<String>,
        retriever_revision: Option<u64>,
    ) -> Result<Pending> {
        let position = self.count(|counters| &mut counters.position)?;
        let wording = draft.wording.digest;
        let mut belief = self.resolve(&draft)?;
        let repeat = !stated.insert(belief.id.clone());
        belief.statements += u64::from(!repeat);

        let mut account = self.get_or_default(ACCOUNTS, &[&turn.scope, &belief.id])?;
        for backing in draft.rejudged {
            account.refile(backing, wording);
        }
        for backing in draft.found {
            account.file(backing, wording, turn.sequence);
        }
        self.put(ACCOUNTS, &[&turn.scope, &belief.id], &account);
        let standing = self.standing(&belief.id, &account, wording, Some(turn.sequence))?;
        let standing = standing.or_because(draft.doubt);
        standing.apply_to(&mut claim);

        let inputs = GateInputs {
            policy: self.rules.policy,
            signals: Signals {
                confidence: claim.confidence,
                samples_agree: draft.samples_agree,
                evidence_arrived: !turn.evidence.is_empty(),
                statements: belief.statements,
            },
            provenance: Provenance {
                status: claim.status,
                paid: claim.paid,
                free: claim.free,
            },
            draw: Draw::new(self.seed, self.tenant.as_str(), &turn.id, &belief.id),
        };
        let readings = inputs
            .policy
            .decide(&inputs.signals, &inputs.provenance, inputs.draw);
        let mut order = None;
        if let Some(due) = self.due(&belief, &standing, &readings, repeat)? {
            let mut wanted = AuditOrder {
                claim: turn.lines.len(),
                statement: draft.statement.clone(),
                belief: belief.id.clone(),
                trigger: due.trigger,
                exclude: Vec::new(),
                due_since: belief.due_since,
                disputed: due.disputed,
                held: Vec::new(),
                round: None,
            };
            let revision = retriever_revision.unwrap_or_default();
            let worth_searching = self.aim(&mut wanted, &belief, &standing, &due, revision)?;
            let outcome = match (worth_searching, retriever_revision) {
                (false, _) => Outcome::NothingFound,
                (true, None) => Outcome::Requested,
                (true, Some(_)) => Outcome::Deferred,
            };
            claim.audit = Some(self.call_audit(&belief, &standing, &due, outcome, draft.query)?);
            order = (outcome == Outcome::Deferred).then_some(wanted);
        }
        belief.last = (position, claim.status);
        self.save_belief(&belief)?;

        claim.belief = Some(belief.id);
        claim.status_before_audit = claim.status;
        (claim.gate, claim.shadows) = (Some(readings.gate), readings.shadows);
        let decision = Decision {
            position,
            at: self.now,
            turn: turn.id.clone(),
            scope: turn.scope.clone(),
            model: turn.model.clone(),
            statement: draft.statement,
            wording,
            repeat,
            claim,
            inputs,
            verifier_seconds: draft.verifier_seconds,
            audit_verifier_seconds: 0.0,
        };
        Ok(Pending {
            decision,
            quote: standing.quote,
            order,
        })
    }

    /// The belief that a claim states: the one its wording has, the one it matched, or a new one.
    fn resolve(&mut self, draft: &ClaimDraft) -> Result<Belief> {
        let wording = &draft.wording;
        if let Some(belief) = self.belief_worded(wording.digest)? {
            return Ok(belief);
        }
        if let Some(id) = &draft.matched
            && let Some(mut belief) = self.get(BELIEFS, &[id])?
        {
            self.alias(wording.digest, &mut belief);
            return Ok(belief);
        }
        let id = own_id(wording.digest);
        self.join_neighbourhoods(&id, &wording.neighbourhoods)?;
        Ok(Belief {
            id,
            text: draft.statement.clone(),
            first_stated_at: self.now,
            statements: 0,
            audits: 0,
            last: (0, Status::Unpaid),
            due_since: None,
            search: None,
            neighbourhoods: wording.neighbourhoods.clone(),
            aliases: Vec::new(),
        })
    }

    fn call_audit(
        &mut self,
        belief: &Belief,
        standing: &Standing,
        due: &Due,
        outcome: Outcome,
        query: String,
    ) -> Result<Audit> {
        let requested = outcome == Outcome::Requested;
        // An application that ignores the request is not asked again until the count doubles.
        if let Some(quote) = standing.quote.filter(|_| requested && due.review) {
            self.review(&belief.id, quote, false)?;
        }
        Ok(Audit {
            trigger: due.trigger,
            outcome,
            reused: outcome == Outcome::NothingFound,
            query: requested.then_some(query),
            error: None,
        })
    }

    /// Offers the budget to the longest-waiting belief first, and leaves the rest waiting.
    fn reserve(
        &mut self,
        mut orders: Vec<AuditOrder>,
        mut allowance: Allowance,
    ) -> Result<Vec<AuditOrder>> {
        orders.sort_by_key(|order| order.due_since.unwrap_or(Timestamp::MAX));
        let mut granted = Vec::new();
        for order in orders {
            if allowance(&order) {
                granted.push(order);
            } else {
                let mut belief = self.follow(BELIEFS, &[&order.belief])?;
                self.note_outcome(&mut belief, &order, Outcome::Deferred, &[]);
                self.save_belief(&belief)?;
            }
        }
        Ok(granted)
    }
}
