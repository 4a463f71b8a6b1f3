//! Which sentences of the evidence may count, before any verifier reads them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::account::{Backing, Part};
use crate::book::{Book, Shelf};
use crate::echo::{Fingerprint, Likeness, Mark, SCOPE_FINGERPRINTS, likeness};
use crate::error::Result;
use crate::ledger::has_passed;
use crate::names::Digester;
use crate::store::Table;
use crate::{Arrival, AuditOrder, Digest, Exhibit, Ledger, Origin, Reason, Stance, Ticket, Word};

pub(crate) const SIGHTINGS: Shelf<Sighting> = Shelf::new(Table::Sightings);
pub(crate) const RETRIEVALS: Shelf<Timestamp> = Shelf::new(Table::Retrievals);
pub(crate) const VERSIONS: Shelf<Version> = Shelf::new(Table::Versions);

const RESEMBLANCES_KEPT: usize = 4;
/// How many sentences' rows a remote store is asked for at once.
const SENTENCES_AT_ONCE: usize = 256;

/// Tells whether the turn with this [`Ticket::turn_digest`] still has audits under way.
pub type Unsettled = Arc<dyn Fn(Digest) -> bool + Send + Sync>;

/// The tenant's first sight of a sentence. Only earlier claims can make it an echo,
/// so what it resembles is worked out once.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sighting {
    sequence: u64,
    /// Roughly when it was last seen.
    pub(crate) seen_at: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    resembles: Vec<Resemblance>,
}

#[derive(Serialize, Deserialize)]
struct Resemblance {
    likeness: Likeness,
    claimed_at: Timestamp,
    wording: Digest,
}

/// What a passage id or a tool call last held.
#[derive(Serialize, Deserialize)]
pub(crate) struct Version {
    pub(crate) sentences: BTreeSet<Digest>,
    pub(crate) at: Timestamp,
}

/// A turn's or an audit's evidence, with the ledger's word on each sentence.
///
/// Sentences are numbered through all the exhibits, in order.
pub struct Admission {
    digester: Digester,
    passages: Vec<Passage>,
    sentences: Vec<Sentence>,
}

struct Passage {
    exhibit: Exhibit,
    sentences: std::ops::Range<usize>,
    id_slot: Option<Digest>,
    tool_slot: Option<Digest>,
    retrieved_at: Timestamp,
}

struct Sentence {
    passage: usize,
    digest: Digest,
    marks: Arc<[Mark]>,
    bar: Option<Reason>,
    suspected_of: Vec<String>,
}

impl Passage {
    fn slots(&self) -> impl Iterator<Item = Digest> {
        self.id_slot.into_iter().chain(self.tool_slot)
    }

    /// A passage with no source can be revoked by its id.
    fn revocable_as(&self) -> Option<&str> {
        self.exhibit
            .source
            .as_deref()
            .or(self.exhibit.id.as_deref())
    }
}

impl Admission {
    pub(crate) fn new(
        digester: Digester,
        scope: &str,
        exhibits: Vec<Exhibit>,
        now: Timestamp,
    ) -> Self {
        let (mut passages, mut sentences) = (Vec::new(), Vec::new());
        for (passage, mut exhibit) in exhibits.into_iter().enumerate() {
            let first = sentences.len();
            sentences.extend(exhibit.sentences.drain(..).map(|sentence| Sentence {
                passage,
                digest: sentence.digest,
                marks: sentence.marks,
                bar: None,
                suspected_of: Vec::new(),
            }));
            let source = exhibit.source.as_deref().unwrap_or_default();
            passages.push(Passage {
                sentences: first..sentences.len(),
                id_slot: (exhibit.id.as_deref()).map(|id| digester.digest(["id", source, id])),
                // The same call can answer differently for another user, so it stays in its scope.
                tool_slot: (exhibit.tool.as_deref())
                    .map(|tool| digester.digest(["tool", scope, tool])),
                retrieved_at: match exhibit.arrival {
                    Arrival::Reused(at) => at,
                    Arrival::Fresh | Arrival::Carried => now,
                },
                exhibit,
            });
        }
        Self {
            digester,
            passages,
            sentences,
        }
    }

    /// For each sentence, whether it may pay or contradict, in the turn itself or in an `audit`.
    pub fn usable(&self, audit: Option<&AuditOrder>) -> Vec<bool> {
        let held = audit.map_or(&[][..], |audit| &audit.held);
        let usable =
            |sentence: &Sentence| sentence.bar.is_none() && !held.contains(&sentence.digest);
        self.sentences.iter().map(usable).collect()
    }

    /// The model's earlier claims that a usable sentence nearly repeats.
    /// If it supports one of them, it is an echo.
    pub fn suspected_of(&self, sentence: usize) -> &[String] {
        &self.sentences[sentence].suspected_of
    }

    /// Whether any passage is known to have changed since it was retrieved.
    pub fn is_outdated(&self) -> bool {
        (self.sentences.iter()).any(|sentence| sentence.bar == Some(Reason::Superseded))
    }

    /// Why a sentence that repeats the claim with these words does not count, if one does.
    pub fn bar_on(&self, words: &[Word]) -> Option<Reason> {
        let claim = Mark::all(&self.digester, words);
        let repeats = |sentence: &Sentence| likeness(&claim, &sentence.marks).is_some();
        (self.sentences.iter()).find_map(|sentence| sentence.bar.filter(|_| repeats(sentence)))
    }

    /// Records that these sentences, given by number and text, together decide a claim.
    pub fn cite<'a>(
        &self,
        stance: Stance,
        strength: f64,
        quotes: impl IntoIterator<Item = (usize, &'a str)>,
    ) -> Backing {
        let parts = quotes.into_iter().map(|(index, quote)| {
            let sentence = &self.sentences[index];
            let passage = &self.passages[sentence.passage];
            let Exhibit {
                id, place, source, ..
            } = &passage.exhibit;
            Part {
                passage: id.as_ref().unwrap_or(place).clone(),
                has_id: id.is_some(),
                source: source.clone(),
                quote: quote.to_owned(),
                sentence: sentence.digest,
                slots: passage.slots().collect(),
                retrieved_at: passage.retrieved_at,
            }
        });
        Backing::new(&self.digester, stance, strength, parts.collect())
    }

    fn digests(&self, passage: &Passage) -> impl Iterator<Item = Digest> {
        self.sentences[passage.sentences.clone()]
            .iter()
            .map(|sentence| sentence.digest)
    }
}

impl Ledger {
    /// Admits what an audit retrieved. A claim's own audits come before any echo of it,
    /// so the claims of `unsettled` turns make none.
    pub async fn admit(
        &self,
        ticket: &Ticket,
        exhibits: Vec<Exhibit>,
        unsettled: Unsettled,
        now: Timestamp,
    ) -> Result<Admission> {
        let tenant = &ticket.tenant;
        let mut admission = Admission::new(self.digester(tenant), &ticket.scope, exhibits, now);
        let ticket = ticket.clone();
        self.write(tenant, now, move |book| {
            book.honour_erasures(&ticket)?;
            let sequence = book.count(|counters| &mut counters.sequence)?;
            book.admit(&mut admission, &ticket.scope, sequence, &*unsettled)?;
            Ok(admission)
        })
        .await
    }
}

impl Book<'_> {
    pub(crate) fn admit(
        &mut self,
        admission: &mut Admission,
        scope: &str,
        sequence: u64,
        unsettled: &dyn Fn(Digest) -> bool,
    ) -> Result<()> {
        self.expect_passages(admission, scope);
        let versions = self.advance_versions(admission)?;
        let slack = self.sighting_slack()?;
        let scope_claims = self.scope_fingerprints(scope)?;
        let pending = scope_claims.iter().filter(|claim| unsettled(claim.turn));
        let sequence = pending.map(|claim| claim.sequence).fold(sequence, u64::min);

        for passage in &mut admission.passages {
            let bar = self.bar_on_passage(passage)?;
            for index in passage.sentences.clone() {
                if index % SENTENCES_AT_ONCE == 0 {
                    self.expect_sentences(&admission.sentences[index..])?;
                }
                let sentence = &mut admission.sentences[index];
                let current = |slot| versions[&slot].sentences.contains(&sentence.digest);
                let superseded = !passage.slots().all(current);
                sentence.bar = bar.or(superseded.then_some(Reason::Superseded));
                // A sighting would shield these words when they return with no origin.
                if matches!(bar, Some(Reason::Echo | Reason::UserSaid)) {
                    continue;
                }
                let sighting = self.sight(sentence, sequence, slack, unsettled)?;
                if passage.exhibit.origin == Origin::Unknown && sentence.bar.is_none() {
                    self.screen(sentence, passage, sighting, &scope_claims)?;
                }
            }
        }
        Ok(())
    }

    /// Dates each carried passage from when its scope retrieved it, and bars it if that is too long ago.
    pub(crate) fn date_carried(&mut self, admission: &mut Admission, scope: &str) -> Result<()> {
        for index in 0..admission.passages.len() {
            let digest = self
                .digester
                .combine(admission.digests(&admission.passages[index]));
            let passage = &mut admission.passages[index];
            let retrieved_at = match passage.exhibit.arrival {
                Arrival::Carried => self.get(RETRIEVALS, &[&scope, &digest])?,
                Arrival::Fresh | Arrival::Reused(_) => None,
            };
            let Some(retrieved_at) = retrieved_at else {
                self.put(RETRIEVALS, &[&scope, &digest], &passage.retrieved_at);
                continue;
            };
            passage.retrieved_at = retrieved_at;
            if has_passed(self.rules.receipt_ttl, retrieved_at, self.now) {
                for sentence in &mut admission.sentences[passage.sentences.clone()] {
                    sentence.bar.get_or_insert(Reason::Expired);
                }
            }
        }
        Ok(())
    }

    fn expect_passages(&mut self, admission: &Admission, scope: &str) {
        self.expect(SCOPE_FINGERPRINTS, &[&scope]);
        for passage in &admission.passages {
            passage
                .slots()
                .for_each(|slot| self.expect(VERSIONS, &[&slot]));
            self.expect_revocation(passage.revocable_as());
        }
    }

    fn expect_sentences(&mut self, sentences: &[Sentence]) -> Result<()> {
        if !self.tables.is_remote() {
            return Ok(());
        }
        let sentences = || sentences.iter().take(SENTENCES_AT_ONCE);
        sentences().for_each(|sentence| self.expect(SIGHTINGS, &[&sentence.digest]));
        for sentence in sentences() {
            if self.get(SIGHTINGS, &[&sentence.digest])?.is_none() {
                self.expect_anchors(&sentence.marks);
            }
        }
        Ok(())
    }

    fn bar_on_passage(&mut self, passage: &Passage) -> Result<Option<Reason>> {
        Ok(match passage.exhibit.origin {
            Origin::Model => Some(Reason::Echo),
            Origin::User if !self.rules.trust_user => Some(Reason::UserSaid),
            _ => self
                .is_revoked(passage.revocable_as())?
                .then_some(Reason::Revoked),
        })
    }

    /// Records what each passage id and tool call now holds, and returns it all.
    fn advance_versions(&mut self, admission: &Admission) -> Result<HashMap<Digest, Version>> {
        let mut holders: HashMap<Digest, Vec<&Passage>> = HashMap::new();
        for passage in &admission.passages {
            for slot in passage.slots() {
                holders.entry(slot).or_default().push(passage);
            }
        }
        let mut versions = HashMap::new();
        for (slot, passages) in holders {
            let last = passages[passages.len() - 1];
            let is_tool = last.tool_slot == Some(slot);
            let arrived_with_last = |passage: &&&Passage| {
                let (this, that) = (&passage.exhibit, &last.exhibit);
                std::ptr::eq(this, that)
                    || match is_tool {
                        true => this.call.is_some() && this.call == that.call,
                        false => this.arrival != Arrival::Carried,
                    }
            };
            let latest = passages.iter().filter(arrived_with_last);
            let offered = Version {
                sentences: latest
                    .flat_map(|passage| admission.digests(passage))
                    .collect(),
                at: last.retrieved_at,
            };
            let is_newer = |stored: &Version| match last.exhibit.arrival {
                Arrival::Fresh => true,
                // A history holds its own tool calls in order, but may hold an old copy of a page.
                Arrival::Carried => is_tool,
                Arrival::Reused(at) => at > stored.at,
            };
            let version = match self.get(VERSIONS, &[&slot])? {
                Some(stored) if stored.sentences == offered.sentences || !is_newer(&stored) => {
                    stored
                }
                _ => {
                    self.put(VERSIONS, &[&slot], &offered);
                    offered
                }
            };
            versions.insert(slot, version);
        }
        Ok(versions)
    }

    fn sight(
        &mut self,
        sentence: &Sentence,
        sequence: u64,
        slack: Duration,
        unsettled: &dyn Fn(Digest) -> bool,
    ) -> Result<Sighting> {
        if let Some(mut sighting) = self.get(SIGHTINGS, &[&sentence.digest])? {
            if has_passed(slack, sighting.seen_at, self.now) {
                sighting.seen_at = self.now;
                self.put(SIGHTINGS, &[&sentence.digest], &sighting);
            }
            return Ok(sighting);
        }
        let claims = self.fingerprints_near(&sentence.marks)?;
        let settled = claims.iter().filter(|claim| !unsettled(claim.turn));
        let mut resembles = resemblances(settled, sentence);
        resembles.sort_by_key(|resemblance| (resemblance.likeness, resemblance.claimed_at));
        resembles.truncate(RESEMBLANCES_KEPT);
        let sighting = Sighting {
            sequence,
            seen_at: self.now,
            resembles,
        };
        self.put(SIGHTINGS, &[&sentence.digest], &sighting);
        Ok(sighting)
    }

    /// Bars a sentence that is surely an echo, and notes the claims that it may be an echo of.
    fn screen(
        &mut self,
        sentence: &mut Sentence,
        passage: &Passage,
        sighting: Sighting,
        scope_claims: &[Fingerprint],
    ) -> Result<()> {
        let earlier = scope_claims
            .iter()
            .filter(|claim| claim.sequence < sighting.sequence);
        let mut resembles = resemblances(earlier, sentence);
        resembles.extend(sighting.resembles);
        let created_at = passage.exhibit.created_at;
        resembles
            .retain(|claim| created_at.is_none_or(|created_at| created_at >= claim.claimed_at));

        for Resemblance {
            likeness, wording, ..
        } in resembles
        {
            // With the claim's text erased, nothing can clear a near match.
            match (likeness, self.belief_worded(wording)?) {
                (Likeness::Near, Some(belief)) => sentence.suspected_of.push(belief.text),
                _ => sentence.bar = Some(Reason::Echo),
            }
        }
        Ok(())
    }
}

fn resemblances<'a>(
    claims: impl Iterator<Item = &'a Fingerprint>,
    sentence: &Sentence,
) -> Vec<Resemblance> {
    let resemblances = claims.filter_map(|claim| {
        Some(Resemblance {
            likeness: claim.likeness_to(&sentence.marks)?,
            claimed_at: claim.at,
            wording: claim.wording,
        })
    });
    resemblances.collect()
}
