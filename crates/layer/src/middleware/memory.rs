//! What the layer remembers from one request to the next. All of it is bounded and safe to lose.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;

pub(super) struct Memory {
    /// Keyed at random, so that nobody can aim a collision at another tenant's entry.
    hasher: RandomState,
    refusals: Cache<u64, Instant>,
    attempts: Cache<u64, String>,
    scopes: Cache<u64, String>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            hasher: RandomState::new(),
            refusals: Cache::new(1024),
            attempts: Cache::new(16_384),
            scopes: Cache::new(65_536),
        }
    }
}

impl Memory {
    pub(super) fn key(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    pub(super) fn refuses_logprobs(&self, shape: u64, pause: Duration) -> bool {
        self.refusals
            .get(&shape)
            .is_some_and(|refused| refused.elapsed() < pause)
    }

    pub(super) fn note_refusal(&self, shape: u64) {
        self.refusals.insert(shape, Instant::now());
    }

    /// Notes the turn that answers a request, and returns the turn that last did.
    pub(super) fn note_attempt(&self, request: impl Hash, turn: &str) -> Option<String> {
        let key = self.key(request);
        let earlier = self.attempts.get(&key);
        self.attempts.insert(key, turn.to_owned());
        earlier
    }

    /// The scope of the turn that a response answered.
    pub(super) fn scope_of(&self, response: impl Hash) -> Option<String> {
        self.scopes.get(&self.key(response))
    }

    pub(super) fn note_scope(&self, response: impl Hash, scope: String) {
        self.scopes.insert(self.key(response), scope);
    }
}
