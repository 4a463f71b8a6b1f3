use std::time::Duration;

use bytesize::ByteSize;
use paidup_attribution::Thresholds;
use paidup_gate::Policy;
use paidup_ledger::Rules;
use serde::{Deserialize, Serialize};

const MAX_TOP_K: usize = 100;
const MAX_DEPTH: u32 = 10;

/// What an [`Engine`](super::Engine) pays, audits and waits for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long a receipt lasts: 24 hours. Longer saves audits, and notices a change later.
    /// Zero means this turn only.
    #[serde(with = "humantime_serde")]
    pub receipt_ttl: Duration,
    /// Whether what the user says can pay and contradict: no.
    pub trust_user: bool,
    /// How long a turn's verification may take, and then each of its audits: 60 seconds.
    /// A claim that runs late is `unchecked`, and an audit `failed`.
    #[serde(with = "humantime_serde")]
    pub deadline: Duration,
    /// The live gate, and the parameters of them all.
    pub gate: Policy,
    /// How much auditing is done.
    pub audit: AuditSettings,
    /// The verifier's scores that pay and refute.
    pub thresholds: Thresholds,
    /// How much history is kept.
    pub retention: RetentionSettings,
}

/// How much of each tenant's history is kept. Revocations and rulings always are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    /// How long a turn is kept, with its decisions and receipts: 30 days.
    #[serde(with = "humantime_serde")]
    pub max_age: Duration,
    /// How long the model's claims are known as its own when they come back: 365 days.
    #[serde(with = "humantime_serde")]
    pub fingerprint_age: Duration,
    /// Past this size the oldest rows go: 10 GiB in a database, and 128 MiB in memory.
    pub max_size: Option<ByteSize>,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        Self {
            max_age: Duration::from_hours(30 * 24),
            fingerprint_age: Duration::from_hours(365 * 24),
            max_size: None,
        }
    }
}

/// How much auditing is done.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditSettings {
    /// The most retrievals for one turn: 16. Further audits are deferred.
    pub per_turn: usize,
    /// The most retrievals a second for one tenant: 20. Infinity means no limit.
    pub per_second: f64,
    /// How many passages an audit reads: 5. More find more, and fool the verifier more.
    pub top_k: usize,
    /// How many fruitless searches, each past the last, are made before the outcome is reused: 3.
    pub depth: u32,
    /// How long retrieved passages and fruitless outcomes are reused: 5 minutes. Zero means never.
    #[serde(with = "humantime_serde")]
    pub reuse_for: Duration,
    /// How many statements on one quote call for a second opinion: 5. Zero means never.
    pub second_opinion_after: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            receipt_ttl: Duration::from_hours(24),
            trust_user: false,
            deadline: Duration::from_secs(60),
            gate: Policy::default(),
            audit: AuditSettings::default(),
            thresholds: Thresholds::default(),
            retention: RetentionSettings::default(),
        }
    }
}

impl Default for AuditSettings {
    fn default() -> Self {
        Self {
            per_turn: 16,
            per_second: 20.0,
            top_k: 5,
            depth: 3,
            reuse_for: Duration::from_mins(5),
            second_opinion_after: 5,
        }
    }
}

impl Settings {
    /// Names every setting that is out of range, by its key.
    pub fn mistakes(&self) -> Vec<String> {
        let (audit, retention) = (&self.audit, &self.retention);
        let checks = [
            (
                !self.deadline.is_zero(),
                "deadline must be more than zero".to_owned(),
            ),
            (
                audit.per_second > 0.0,
                "audit.per_second must be more than zero".to_owned(),
            ),
            (
                (1..=MAX_TOP_K).contains(&audit.top_k),
                format!("audit.top_k must be between 1 and {MAX_TOP_K}"),
            ),
            (
                (1..=MAX_DEPTH).contains(&audit.depth),
                format!("audit.depth must be between 1 and {MAX_DEPTH}"),
            ),
            (
                !retention.max_age.is_zero(),
                "retention.max_age must be more than zero".to_owned(),
            ),
            (
                !retention.fingerprint_age.is_zero(),
                "retention.fingerprint_age must be more than zero".to_owned(),
            ),
            (
                retention
                    .max_size
                    .is_none_or(|size| size >= ByteSize::mib(1)),
                "retention.max_size must be at least 1 MiB".to_owned(),
            ),
        ];
        let own = checks
            .into_iter()
            .filter_map(|(holds, mistake)| (!holds).then_some(mistake));
        let gate = self
            .gate
            .mistakes()
            .into_iter()
            .map(|mistake| format!("gate.{mistake}"));
        let thresholds = self.thresholds.validate().err();
        own.chain(gate)
            .chain(thresholds.map(|mistake| format!("thresholds: {mistake}")))
            .collect()
    }

    /// The part of the settings that the ledger's rules depend on.
    pub fn rules(&self) -> Rules {
        Rules {
            policy: self.gate,
            receipt_ttl: self.receipt_ttl,
            trust_user: self.trust_user,
            second_opinion_after: self.audit.second_opinion_after,
            search_depth: self.audit.depth,
            reuse_for: self.audit.reuse_for,
        }
    }
}
