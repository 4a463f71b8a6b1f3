//! Cuts passages into sentences, and keeps the result for a while: the same evidence often returns.

use std::sync::Arc;
use std::time::Duration;

use paidup_attribution::{Evidence, PassageText, normalise};
use paidup_ledger::{Arrival, Digest, Exhibit, ExhibitSentence, Ledger, Tenant};
use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder};
use tokio::time::Instant;

use super::dossier::word;
use super::limits::bytes_of;
use crate::Passage;

/// Of the passages' text. Split and indexed, it takes about fifteen times that.
const CACHED_BYTES: u64 = 2 << 20;
const LEAST_BYTES: u64 = 512;
/// Another replica's erasure cannot reach this cache, so nothing stays for long.
const KEPT_FOR: Duration = Duration::from_mins(5);

pub(super) struct Splitter {
    ledger: Ledger,
    recent: Cache<(Tenant, Digest), Arc<Split>, TextBytes>,
}

struct Split {
    evidence: Arc<Evidence>,
    /// For each passage.
    sentences: Vec<Vec<ExhibitSentence>>,
    bytes: u64,
    at: Instant,
}

#[derive(Clone)]
struct TextBytes;

impl Weighter<(Tenant, Digest), Arc<Split>> for TextBytes {
    fn weight(&self, _: &(Tenant, Digest), split: &Arc<Split>) -> u64 {
        split.bytes.max(LEAST_BYTES)
    }
}

impl Splitter {
    pub(super) fn new(ledger: Ledger) -> Self {
        // An entry must fit in one shard.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(1024)
            .weight_capacity(CACHED_BYTES)
            .build()
            .expect("the capacities are set");
        let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
        let recent = Cache::with_options(options, TextBytes, hasher, lifecycle);
        Self { ledger, recent }
    }

    /// The passages for the verifier, and for the ledger. Those with no id are named by `place`
    /// and their index.
    pub(super) fn split(
        &self,
        tenant: &Tenant,
        passages: &[Passage],
        place: &str,
        arrival: Arrival,
    ) -> (Arc<Evidence>, Vec<Exhibit>) {
        let texts = passages
            .iter()
            .flat_map(|passage| [passage.title.as_deref().unwrap_or_default(), &passage.text]);
        let key = (tenant.clone(), self.ledger.digest(tenant, texts));
        let split = self.recent.get(&key).unwrap_or_else(|| {
            let split = Arc::new(self.split_afresh(tenant, passages));
            self.recent.insert(key, Arc::clone(&split));
            split
        });
        let exhibits = passages.iter().enumerate().map(|(index, passage)| Exhibit {
            id: passage.id.clone(),
            place: format!("{place}[{index}]"),
            source: passage.source.clone(),
            origin: passage.origin,
            created_at: passage.created_at,
            tool: passage.tool.clone(),
            call: passage.call.clone(),
            arrival: if passage.carried {
                Arrival::Carried
            } else {
                arrival
            },
            sentences: split.sentences[index].clone(),
        });
        (Arc::clone(&split.evidence), exhibits.collect())
    }

    /// Entries do not know their scopes, so an erasure takes all of its tenant's.
    pub(super) fn forget(&self, tenant: &Tenant) {
        self.recent.retain(|(owner, _), _| owner != tenant);
    }

    pub(super) fn forget_old(&self) {
        self.recent.retain(|_, split| split.at.elapsed() < KEPT_FOR);
    }

    fn split_afresh(&self, tenant: &Tenant, passages: &[Passage]) -> Split {
        let texts = passages.iter().map(|passage| PassageText {
            title: passage.title.as_deref(),
            text: &passage.text,
        });
        let mut sentences = vec![Vec::new(); passages.len()];
        let evidence = Evidence::with_terms(texts, |sentence, terms| {
            let words: Vec<_> = terms.into_iter().map(word).collect();
            let hashed = self
                .ledger
                .exhibit_sentence(tenant, &normalise(&sentence.text), &words);
            sentences[sentence.passage].push(hashed);
        });
        Split {
            evidence: Arc::new(evidence),
            sentences,
            bytes: bytes_of(passages) as u64,
            at: Instant::now(),
        }
    }
}
