//! A turn's first transaction, before any verifier runs.
//!
//! The model's words are fingerprinted here rather than at the decision, so that they are
//! known as its own even if they come back while their turn is still being verified.

use jiff::Timestamp;

use crate::account::ACCOUNTS;
use crate::book::{Book, COUNTERS};
use crate::echo::{Fingerprint, Mark};
use crate::erase::ERASURES;
use crate::error::Result;
use crate::turn::TURNS;
use crate::{Admission, Backing, Digest, Exhibit, Ledger, Tenant, TurnResult, Word};

/// Names a turn on its way through the ledger.
#[derive(Clone, Debug)]
pub struct Ticket {
    pub(crate) tenant: Tenant,
    pub(crate) turn: String,
    pub(crate) scope: String,
    pub(crate) turn_digest: Digest,
    /// Zero until the turn's first intake. An erasure with a later sequence cancels the turn.
    pub(crate) sequence: u64,
}

impl Ticket {
    /// The turn's tenant.
    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    /// The turn's id.
    pub fn turn(&self) -> &str {
        &self.turn
    }

    /// The turn's scope.
    pub fn scope(&self) -> &str {
        &self.scope
    }

    /// Stands for the tenant and the turn's id.
    pub fn turn_digest(&self) -> Digest {
        self.turn_digest
    }
}

/// One way of putting a belief.
#[derive(Clone, Debug, Default)]
pub struct Phrasing {
    /// Claims that share this state the same belief.
    pub identity: String,
    /// Keys that its paraphrases are likely to share.
    pub neighbourhoods: Vec<String>,
    /// Its content words, once it is made self-contained.
    pub resolved: Vec<Word>,
    /// Its content words as the model wrote them.
    pub written: Vec<Word>,
    /// Whether it means the same in every scope.
    pub self_contained: bool,
}

/// A [`Phrasing`], as keyed hashes.
#[derive(Clone, Debug)]
pub struct Wording {
    pub(crate) digest: Digest,
    pub(crate) neighbourhoods: Vec<Digest>,
    resolved: Vec<Mark>,
    written: Vec<Mark>,
    self_contained: bool,
}

/// A belief that a claim may be stating.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The belief's id.
    pub belief: String,
    /// Its text, unless the claim's very wording is known to state it.
    pub text: Option<String>,
    /// What backs it in this scope under other wordings. None counts until it is judged again.
    pub unjudged: Vec<Backing>,
}

/// What the ledger has to say about a new turn.
pub struct Intake {
    /// The turn's evidence.
    pub admission: Admission,
    /// For each wording, the beliefs that it may be stating.
    pub candidates: Vec<Vec<Candidate>>,
}

/// Whether a turn is new.
pub enum Arrived<T> {
    /// It is.
    New(T),
    /// It is a retry, and this was its result.
    Again(TurnResult),
}

impl Ledger {
    /// Stands for a tenant and a turn's id.
    pub fn turn_digest(&self, tenant: &Tenant, turn: &str) -> Digest {
        self.digest(tenant, ["turn", turn])
    }

    /// Names a turn, for [`Ledger::intake`].
    pub fn ticket(&self, tenant: &Tenant, turn: String, scope: String) -> Ticket {
        Ticket {
            turn_digest: self.turn_digest(tenant, &turn),
            tenant: tenant.clone(),
            turn,
            scope,
            sequence: 0,
        }
    }

    /// Hashes a claim's identity. One that is not self-contained is bound to the ticket's scope.
    pub fn wording(&self, ticket: &Ticket, phrasing: &Phrasing) -> Wording {
        let digester = self.digester(&ticket.tenant);
        let realm = if phrasing.self_contained {
            ""
        } else {
            &ticket.scope
        };
        let neighbourhood = |key: &String| digester.digest(["neighbourhood", realm, key]);
        Wording {
            digest: digester.digest(["wording", realm, &phrasing.identity]),
            neighbourhoods: phrasing.neighbourhoods.iter().map(neighbourhood).collect(),
            resolved: Mark::all(&digester, &phrasing.resolved),
            written: Mark::all(&digester, &phrasing.written),
            self_contained: phrasing.self_contained,
        }
    }

    /// Admits a turn's evidence, fingerprints its claims and looks up their beliefs.
    ///
    /// A streamed turn comes back with the same ticket for each further piece.
    pub async fn intake(
        &self,
        ticket: &mut Ticket,
        body: Digest,
        exhibits: Vec<Exhibit>,
        wordings: Vec<Wording>,
        now: Timestamp,
    ) -> Result<Arrived<Intake>> {
        let digester = self.digester(&ticket.tenant);
        let mut admission = Admission::new(digester, &ticket.scope, exhibits, now);
        let mut issued = ticket.clone();
        let work = move |book: &mut Book| {
            book.expect_turn(&issued, &wordings);
            if issued.sequence == 0 {
                if let Some(turn) = book.get(TURNS, &[&issued.turn])? {
                    return Ok((0, Arrived::Again(book.result_for_retry(&turn, body)?)));
                }
                issued.sequence = book.count(|counters| &mut counters.sequence)?;
            }
            book.honour_erasures(&issued)?;
            book.admit(&mut admission, &issued.scope, issued.sequence, &|_| false)?;
            book.date_carried(&mut admission, &issued.scope)?;
            book.fingerprint(&issued, &wordings)?;
            let candidates = wordings
                .iter()
                .map(|wording| book.candidates(&issued, wording));
            let candidates = candidates.collect::<Result<_>>()?;
            Ok((
                issued.sequence,
                Arrived::New(Intake {
                    admission,
                    candidates,
                }),
            ))
        };
        let (sequence, arrived) = self.write(&ticket.tenant, now, work).await?;
        ticket.sequence = sequence;
        Ok(arrived)
    }
}

impl Book<'_> {
    /// Saves round trips for the rows that each transaction of a turn reads.
    pub(crate) fn expect_turn<'w>(
        &mut self,
        ticket: &Ticket,
        wordings: impl IntoIterator<Item = &'w Wording>,
    ) {
        self.expect(COUNTERS, &[]);
        self.expect(TURNS, &[&ticket.turn]);
        for erased in self.erasable_as(ticket) {
            self.expect(ERASURES, &[&erased]);
        }
        for wording in wordings {
            self.expect_belief(&ticket.scope, wording);
        }
    }

    fn fingerprint(&mut self, ticket: &Ticket, wordings: &[Wording]) -> Result<()> {
        let mut bound_to_scope = Vec::new();
        for wording in wordings {
            let Wording {
                resolved, written, ..
            } = wording;
            let is_elliptical = resolved.iter().any(|mark| !written.contains(mark));
            let forms = [
                Some((resolved, false)),
                is_elliptical.then_some((written, true)),
            ];
            for (marks, elliptical) in forms
                .into_iter()
                .flatten()
                .filter(|(marks, _)| !marks.is_empty())
            {
                let fingerprint = Fingerprint {
                    marks: marks.clone(),
                    elliptical,
                    wording: wording.digest,
                    turn: ticket.turn_digest,
                    sequence: ticket.sequence,
                    at: self.now,
                };
                if wording.self_contained {
                    self.file_fingerprint(&fingerprint)?;
                } else {
                    bound_to_scope.push(fingerprint);
                }
            }
        }
        self.file_scope_fingerprints(&ticket.scope, bound_to_scope)
    }

    fn candidates(&mut self, ticket: &Ticket, wording: &Wording) -> Result<Vec<Candidate>> {
        let (beliefs, known) = match self.belief_worded(wording.digest)? {
            Some(belief) => (vec![belief], true),
            None => (self.neighbours(&wording.neighbourhoods)?, false),
        };
        let candidates = beliefs.into_iter().map(|belief| {
            let account = self.get_or_default(ACCOUNTS, &[&ticket.scope, &belief.id])?;
            Ok(Candidate {
                belief: belief.id,
                text: (!known).then_some(belief.text),
                unjudged: account.unjudged_for(wording.digest),
            })
        });
        candidates.collect()
    }
}
