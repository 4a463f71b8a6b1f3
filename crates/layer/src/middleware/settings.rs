use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use paidup_gate::Status;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::Origin;
use crate::wire::{Fence, Fences};

const MEBIBYTE: usize = 1 << 20;

/// What the client gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The answer, unchanged and undelayed. The check runs afterwards.
    #[default]
    Observe,
    /// The answer, with the result in an extra `paidup` field.
    Annotate,
    /// The answer, with a notice in place of what was refuted.
    Block,
    /// The model's second try, given what the audit found. If that fails too, as `Block`.
    Repair,
}

impl Mode {
    pub(super) fn withholds(self) -> bool {
        matches!(self, Self::Block | Self::Repair)
    }
}

impl FromStr for Mode {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// What `block` and `repair` do with text that could not be checked. It is never called paid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailurePolicy {
    /// Let it through.
    #[default]
    Open,
    /// Withhold it.
    Closed,
}

/// How a [`VerifyLayer`](super::VerifyLayer) behaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VerifySettings {
    /// Default `observe`.
    pub mode: Mode,
    /// The statuses that `block` and `repair` act on. Default `refuted`; adding `unpaid` also
    /// removes true statements that the evidence happens not to cover.
    pub act_on: Vec<Status>,
    /// Stands in for a withheld claim.
    pub notice: String,
    /// Default `open`.
    pub on_failure: FailurePolicy,
    /// The longest that a client waits for one check, which in a stream is for one batch of
    /// sentences. Default 30 s; after it, `on_failure` applies.
    #[serde(with = "humantime_serde")]
    pub deadline: Duration,
    /// Whether to ask the upstream for logprobs when the client did not. Default true. It makes
    /// replies larger; without it, the gates that need confidence are unavailable.
    pub logprobs: bool,
    /// How long not to ask after a refusal, for that model and shape of request. Default 10 min.
    #[serde(with = "humantime_serde")]
    pub logprobs_pause: Duration,
    /// Whether to look for evidence in prompts. Default true. Users can type a fence, so turn it
    /// off if the application declares its evidence.
    pub detect_evidence: bool,
    /// The application's own fences, tried first.
    pub fences: Vec<Fence>,
    /// Whether to know popular frameworks' fences too. Default true.
    pub builtin_fences: bool,
    /// The origin of evidence by where it is found: `system`, `document`, `tool:<name>` or
    /// `fence:<name>`. Default unknown.
    pub origins: BTreeMap<String, Origin>,
    /// The largest request that is read, after decompression. Default 32 MiB.
    pub max_request_bytes: usize,
    /// The largest reply that is read, streamed or whole, after decompression. Default 32 MiB.
    pub max_reply_bytes: usize,
    /// How many turns may wait for their check in `observe`. Default 1024; later ones are recorded
    /// as unchecked. A longer queue rides out longer bursts, with staler results.
    pub queue_turns: usize,
    /// How much memory they may hold. Default 64 MiB.
    pub queue_bytes: usize,
    /// How many of them are checked at once. Default 8; raise it for a slow retriever.
    pub concurrency: usize,
}

impl Default for VerifySettings {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            act_on: vec![Status::Refuted],
            notice: "[A statement was removed because it could not be verified.]".to_owned(),
            on_failure: FailurePolicy::default(),
            deadline: Duration::from_secs(30),
            logprobs: true,
            logprobs_pause: Duration::from_mins(10),
            detect_evidence: true,
            fences: Vec::new(),
            builtin_fences: true,
            origins: BTreeMap::new(),
            max_request_bytes: 32 * MEBIBYTE,
            max_reply_bytes: 32 * MEBIBYTE,
            queue_turns: 1024,
            queue_bytes: 32 * MEBIBYTE,
            concurrency: 8,
        }
    }
}

/// Every mistake in a [`VerifySettings`].
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct InvalidSettings(pub Vec<String>);

impl VerifySettings {
    /// Reports every mistake at once.
    pub fn validate(&self) -> Result<(), InvalidSettings> {
        let mut mistakes = Vec::new();
        if self.act_on.is_empty()
            || self
                .act_on
                .iter()
                .any(|status| matches!(status, Status::Paid | Status::NotAClaim))
        {
            mistakes.push(
                "`act_on` takes one or more of refuted, contested, unpaid and unchecked".to_owned(),
            );
        }
        if self.notice.trim().is_empty() {
            mistakes.push("`notice` must not be empty".to_owned());
        }
        let zero = [
            ("deadline", self.deadline.is_zero()),
            ("max_request_bytes", self.max_request_bytes == 0),
            ("max_reply_bytes", self.max_reply_bytes == 0),
            ("queue_turns", self.queue_turns == 0),
            ("queue_bytes", self.queue_bytes == 0),
            ("concurrency", self.concurrency == 0),
        ];
        mistakes.extend(
            zero.iter()
                .filter(|(_, zero)| *zero)
                .map(|(name, _)| format!("`{name}` must be above zero")),
        );
        for place in self.origins.keys() {
            if !matches!(
                place.split_once(':').unwrap_or((place, "")),
                ("system" | "document" | "tool", "") | ("tool" | "fence", _)
            ) {
                mistakes.push(format!(
                    "`origins` has `{place}`; use system, document, tool:<name> or fence:<name>"
                ));
            }
        }
        mistakes.extend(
            self.fences
                .chunks(1)
                .filter_map(|fence| Fences::new(fence, false).err()),
        );
        if mistakes.is_empty() {
            Ok(())
        } else {
            Err(InvalidSettings(mistakes))
        }
    }

    pub(super) fn fails_closed(&self) -> bool {
        self.mode.withholds() && self.on_failure == FailurePolicy::Closed
    }
}
