use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The randomness of one decision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Draw {
    /// Uniform in `[0, 1)`, and shared by all gates.
    gates: f64,
    /// Independent of `gates`, so that spot checks sample every shadow's decisions fairly.
    spot_check: f64,
}

impl Draw {
    /// Derives the draw from the ledger's secret seed, so that a log replays exactly
    /// and no caller can pick a turn id that dodges an audit.
    pub fn new(seed: &[u8; 32], tenant: &str, turn: &str, belief: &str) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(seed);
        for part in [tenant, turn, belief] {
            hasher.update(&(part.len() as u64).to_le_bytes());
            hasher.update(part.as_bytes());
        }
        let mut stream = hasher.finalize_xof();
        let mut uniform = || {
            let mut word = [0; 8];
            stream.fill(&mut word);
            (u64::from_le_bytes(word) >> 11) as f64 / (1_u64 << 53) as f64
        };
        Self {
            gates: uniform(),
            spot_check: uniform(),
        }
    }

    /// Whether a gate with this audit probability fires.
    pub fn fires(self, probability: f64) -> bool {
        self.gates < probability
    }

    pub(crate) fn is_sampled(self, rate: f64) -> bool {
        self.spot_check < rate
    }
}
