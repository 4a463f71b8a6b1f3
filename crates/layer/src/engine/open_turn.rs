//! The way of a turn: claims, intake, verification, decision and audits.

use std::sync::{Arc, mpsc};

use futures_util::future::join_all;
use paidup_attribution::{Claim, ClaimKind, Evidence, audit_query, identity, split_claims};
use paidup_ledger::{
    Arrival, Arrived, ClaimDraft, ClaimResult, Decided, Digest, EvidenceNote, Exhibit, Intake,
    Phrasing, Reason, Tenant, Ticket, TurnDraft, TurnResult, Wording,
};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tracing::Instrument;

use super::confidence::Tokens;
use super::desk::Grant;
use super::dossier::{Dossier, plain, words};
use super::in_flight::Flying;
use super::telemetry::{count_claims, count_turn, stage};
use super::verify::{Case, Verified};
use super::{CheckError, Engine, limits};
use crate::{TokenLogprob, Turn, new_turn_id};

/// Each sample costs a verdict for each claim.
const SAMPLES_READ: usize = 8;

/// A turn that is checked piece by piece, as its answer is written.
pub struct OpenTurn {
    engine: Engine,
    progress: Arc<Mutex<Progress>>,
}

struct Progress {
    engine: Engine,
    ticket: Ticket,
    /// The turn without its answer.
    turn: Arc<Turn>,
    /// Why the verifier is not to be asked.
    skip: Option<Reason>,
    flying: Option<Flying>,
    /// Set by the first piece.
    setting: Option<Setting>,
    answer: String,
    claims: Vec<ClaimResult>,
    retrievals_left: usize,
}

/// What every piece of a turn is checked against.
struct Setting {
    dossier: Dossier,
    head: Head,
}

struct Head {
    /// Stands for all of the turn but its answer.
    digest: Digest,
    samples: Vec<Evidence>,
    notes: Vec<EvidenceNote>,
}

impl OpenTurn {
    pub(super) fn new(
        engine: &Engine,
        tenant: &Tenant,
        mut turn: Turn,
        skip: Option<Reason>,
    ) -> Result<Self, CheckError> {
        limits::check_turn(&turn)?;
        (turn.answer, turn.logprobs) = Default::default();
        let id = turn.id.take().unwrap_or_else(new_turn_id);
        // Our own ids start with the time, so a scope that starts the same is stored beside the last.
        let fresh_scope = || {
            let digest = engine.ledger().digest(tenant, ["fresh scope", &id]);
            format!("s_{}_{digest}", &id[..id.floor_char_boundary(14)])
        };
        let scope = turn.scope.clone().unwrap_or_else(fresh_scope);
        let progress = Progress {
            engine: engine.clone(),
            ticket: engine.ledger().ticket(tenant, id, scope),
            turn: Arc::new(turn),
            skip,
            flying: None,
            setting: None,
            answer: String::new(),
            claims: Vec::new(),
            retrievals_left: engine.settings().audit.per_turn,
        };
        Ok(Self {
            engine: engine.clone(),
            progress: Arc::new(Mutex::new(progress)),
        })
    }

    pub(super) async fn whole(
        engine: &Engine,
        tenant: &Tenant,
        mut turn: Turn,
        skip: Option<Reason>,
    ) -> Result<TurnResult, CheckError> {
        let (answer, logprobs) = (
            std::mem::take(&mut turn.answer),
            std::mem::take(&mut turn.logprobs),
        );
        let Self { progress, .. } = Self::new(engine, tenant, turn, skip)?;
        engine
            .detach(async move { progress.lock().await.advance(answer, logprobs).await })
            .await
    }

    /// Checks and commits the claims of `answer` that earlier calls have not, and returns them all.
    ///
    /// `answer` is all that has been written so far, up to the end of a sentence.
    pub async fn advance(
        &mut self,
        answer: &str,
        logprobs: &[TokenLogprob],
    ) -> Result<TurnResult, CheckError> {
        let mut progress = Arc::clone(&self.progress).lock_owned().await;
        let (answer, logprobs) = (answer.to_owned(), logprobs.to_vec());
        self.engine
            .detach(async move { progress.advance(answer, logprobs).await })
            .await
    }
}

impl Progress {
    async fn advance(
        &mut self,
        answer: String,
        logprobs: Vec<TokenLogprob>,
    ) -> Result<TurnResult, CheckError> {
        limits::check_answer(&answer)?;
        if !answer.starts_with(&self.answer) {
            return Err(CheckError::Invalid(
                "the answer does not continue its earlier part".into(),
            ));
        }
        if self.flying.is_none() {
            self.flying = Some(
                self.engine
                    .0
                    .in_flight
                    .enter(self.ticket.turn_digest())
                    .await,
            );
        }
        let span = tracing::info_span!(
            "turn",
            id = self.ticket.turn(),
            gen_ai.conversation.id = self.turn.scope,
            gen_ai.request.model = self.turn.model
        );
        let (engine, room) = (
            self.engine.clone(),
            limits::room_for(&self.turn.evidence, &answer),
        );
        let _room = engine.0.workbench.acquire_many(room).await;
        self.check_piece(answer, &logprobs).instrument(span).await
    }

    async fn check_piece(
        &mut self,
        answer: String,
        logprobs: &[TokenLogprob],
    ) -> Result<TurnResult, CheckError> {
        let engine = self.engine.clone();
        let is_first = self.claims.is_empty() && self.answer.is_empty();
        let claims = stage("claims", self.new_claims(&answer)).await?;
        let checkable: Vec<&Claim> = claims
            .iter()
            .filter(|claim| claim.kind != ClaimKind::NotAClaim)
            .collect();
        let wordings: Vec<Wording> = checkable.iter().map(|claim| self.wording(claim)).collect();

        let (head, evidence, exhibits) = match self.setting.take() {
            Some(Setting { dossier, head }) => (head, Err(dossier), Vec::new()),
            None => {
                let (head, evidence, exhibits) = stage("evidence", self.prepare()).await?;
                (head, Ok(evidence), exhibits)
            }
        };
        let body = self.body(&head, &answer, logprobs);
        let intake = engine.ledger().intake(
            &mut self.ticket,
            body,
            exhibits,
            wordings.clone(),
            engine.now(),
        );
        let Intake {
            admission,
            candidates,
        } = match stage("intake", intake).await? {
            Arrived::New(intake) => intake,
            Arrived::Again(result) => return Ok(result),
        };
        let dossier = evidence.map_or_else(
            |kept| kept,
            |evidence| Dossier {
                evidence,
                admission,
            },
        );
        let setting = &*self.setting.insert(Setting { dossier, head });

        let case = Case {
            tenant: self.ticket.tenant(),
            dossier: &setting.dossier,
            samples: &setting.head.samples,
            deadline: Instant::now() + engine.settings().deadline,
        };
        let verified = match self.skip {
            Some(reason) => checkable
                .iter()
                .map(|_| Verified::skipped(reason, None))
                .collect(),
            None => {
                let checks = checkable.iter().zip(candidates);
                let checks =
                    checks.map(|(claim, candidates)| engine.verify(&case, claim, candidates));
                stage("verify", join_all(checks)).await
            }
        };

        let (granting, grants) = mpsc::channel();
        let draft = TurnDraft {
            body,
            model: self.turn.model.clone(),
            question: self.turn.question.clone(),
            evidence: setting.head.notes.clone(),
            retry_of: self.turn.retry_of.clone(),
            continues: !is_first,
            claims: self.drafts(
                &answer,
                logprobs,
                &claims,
                wordings.into_iter().zip(verified),
            ),
            answer: answer.clone(),
            retrieval: engine.0.desk.as_ref().map(|desk| match self.skip {
                Some(_) => desk.no_allowance(),
                None => desk.allowance(&self.ticket, self.retrievals_left, granting, engine.now()),
            }),
        };
        let decided = engine.ledger().decide(&self.ticket, draft, engine.now());
        let Decided {
            claims: results,
            orders,
        } = match stage("decide", decided).await? {
            Arrived::New(decided) => decided,
            Arrived::Again(result) => return Ok(result),
        };
        let first = self.claims.len();
        self.claims.extend(results);
        self.answer = answer;
        let grants: Vec<Grant> = grants.try_iter().collect();
        let charged = grants.iter().filter(|grant| grant.charged).count();
        self.retrievals_left = self.retrievals_left.saturating_sub(charged);

        if !orders.is_empty() {
            let question = self.turn.question.as_deref();
            let audits = orders.into_iter().zip(grants).map(|(order, grant)| {
                let claim = &claims[order.claim - first];
                engine.audit(&self.ticket, order, claim, question, grant.retrieval)
            });
            let reports = stage("audit", join_all(audits)).await;
            let settled = engine.ledger().settle(&self.ticket, reports, engine.now());
            for (place, result) in stage("settle", settled).await? {
                self.claims[place] = result;
            }
        }
        if is_first {
            count_turn();
        }
        count_claims(&self.claims[first..]);
        Ok(TurnResult {
            id: self.ticket.turn().to_owned(),
            scope: self.ticket.scope().to_owned(),
            claims: self.claims.clone(),
        })
    }

    /// The claims of `answer` that reach past the part already checked.
    async fn new_claims(&self, answer: &str) -> Result<Vec<Claim>, CheckError> {
        let (turn, answer) = (Arc::clone(&self.turn), answer.to_owned());
        let bytes = answer.len() + turn.question.as_ref().map_or(0, String::len);
        let mut claims = limits::aside(bytes, move || {
            split_claims(&answer, turn.question.as_deref())
        })
        .await?;
        limits::check_claim_count(claims.len())?;
        claims.retain(|claim| claim.bytes.end > self.answer.len());
        Ok(claims)
    }

    fn wording(&self, claim: &Claim) -> Wording {
        let identity = identity(claim);
        let phrasing = Phrasing {
            identity: identity.wording,
            neighbourhoods: identity.neighbourhoods,
            resolved: words(&claim.statement),
            written: words(&claim.text),
            self_contained: claim.kind == ClaimKind::SelfContained,
        };
        self.engine.ledger().wording(&self.ticket, &phrasing)
    }

    async fn prepare(&self) -> Result<(Head, Arc<Evidence>, Vec<Exhibit>), CheckError> {
        let (turn, parts) = (Arc::clone(&self.turn), Arc::clone(&self.engine.0));
        let tenant = self.ticket.tenant().clone();
        let samples = turn.samples.iter().chain(&turn.question).map(String::len);
        let bytes = limits::bytes_of(&turn.evidence) + samples.sum::<usize>();
        let prepare = move || {
            let (evidence, exhibits) =
                parts
                    .splitter
                    .split(&tenant, &turn.evidence, "evidence", Arrival::Fresh);
            let notes = turn
                .evidence
                .iter()
                .zip(&exhibits)
                .map(|(passage, exhibit)| EvidenceNote {
                    passage: exhibit.id.as_ref().unwrap_or(&exhibit.place).clone(),
                    source: passage.source.clone(),
                    origin: passage.origin,
                    found_in: passage.found_in.clone(),
                    characters: passage.text.chars().count(),
                });
            // A sample's bare answers and pronouns are resolved as the answer's are.
            let samples = turn.samples.iter().take(SAMPLES_READ).map(|sample| {
                let claims = split_claims(sample, turn.question.as_deref());
                let statements: Vec<_> = claims.into_iter().map(|claim| claim.statement).collect();
                plain(&statements.join("\n\n"))
            });
            let json = serde_json::to_vec(&*turn).expect("a turn is plain data");
            let head = Head {
                digest: parts.ledger.digest(&tenant, [json]),
                samples: samples.collect(),
                notes: notes.collect(),
            };
            (head, evidence, exhibits)
        };
        limits::aside(bytes, prepare).await
    }

    fn body(&self, head: &Head, answer: &str, logprobs: &[TokenLogprob]) -> Digest {
        let logprobs: Vec<u8> = logprobs
            .iter()
            .flat_map(|token| token.logprob.to_le_bytes())
            .collect();
        let head = head.digest.to_string();
        self.engine.ledger().digest(
            self.ticket.tenant(),
            [head.as_bytes(), answer.as_bytes(), &logprobs],
        )
    }

    /// Pairs each stretch of the answer with its verdicts, which `verified` has for claims only.
    fn drafts(
        &self,
        answer: &str,
        logprobs: &[TokenLogprob],
        claims: &[Claim],
        mut verified: impl Iterator<Item = (Wording, Verified)>,
    ) -> Vec<(ClaimResult, Option<ClaimDraft>)> {
        let mut tokens = Tokens::align(answer, logprobs);
        let (mut byte, mut code_point) = (0, 0);
        let mut code_points_to = |next: usize| {
            code_point += answer[byte..next].chars().count();
            byte = next;
            code_point
        };
        let drafts = claims.iter().map(|claim| {
            let (start, end) = (
                code_points_to(claim.bytes.start),
                code_points_to(claim.bytes.end),
            );
            let mut result = ClaimResult::not_a_claim(claim.text.clone(), start, end);
            let is_claim = claim.kind != ClaimKind::NotAClaim;
            let Some((wording, verified)) = is_claim.then(|| verified.next()).flatten() else {
                return (result, None);
            };
            result.score = verified.score;
            result.confidence = self
                .turn
                .confidence
                .or_else(|| tokens.confidence(&claim.bytes));
            let draft = ClaimDraft {
                statement: claim.statement.clone(),
                wording,
                matched: verified.matched,
                query: audit_query(claim, self.turn.question.as_deref()),
                samples_agree: verified.samples_agree,
                found: verified.found,
                rejudged: verified.rejudged,
                doubt: verified.doubt,
                verifier_seconds: verified.seconds,
            };
            (result, Some(draft))
        });
        drafts.collect()
    }
}
