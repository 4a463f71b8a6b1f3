//! From a request to a turn that lacks only its answer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use paidup_ledger::check_name;
use serde_json::Value;

use super::settings::VerifySettings;
use crate::wire::{Api, Declared, Fences, Prompt};
use crate::{Origin, Passage, Turn};

pub(super) struct Detector {
    fences: Fences,
    origins: BTreeMap<String, Origin>,
    detects: bool,
    trusts_user: bool,
    turns_with_nothing: AtomicU64,
    turns_with_system_text: AtomicU64,
}

impl Detector {
    pub(super) fn new(settings: &VerifySettings, trusts_user: bool) -> Result<Self, String> {
        Ok(Self {
            fences: Fences::new(&settings.fences, settings.builtin_fences)?,
            origins: settings.origins.clone(),
            detects: settings.detect_evidence,
            trusts_user,
            turns_with_nothing: AtomicU64::new(0),
            turns_with_system_text: AtomicU64::new(0),
        })
    }

    /// `hosted` holds what the upstream's own tools found while it answered.
    pub(super) fn turn(
        &self,
        api: &dyn Api,
        request: &Value,
        hosted: &[Value],
        declared: Declared,
    ) -> Turn {
        let mut prompt = Prompt::new(&self.fences);
        api.read_request(request, &mut prompt);
        hosted
            .iter()
            .for_each(|item| api.read_hosted(item, &mut prompt));
        let (question, mut detected) = prompt.finish(&self.origins);
        detected.retain(|passage| self.trusts_user || passage.found_in.as_deref() != Some("user"));
        let evidence = match declared.evidence {
            Some(passages) => {
                let found_in = Some("declared".to_owned());
                passages
                    .into_iter()
                    .map(|passage| Passage {
                        found_in: found_in.clone(),
                        ..passage
                    })
                    .collect()
            }
            None if self.detects => detected,
            None => Vec::new(),
        };
        self.count(&evidence);
        Turn {
            scope: declared.scope,
            model: request["model"]
                .as_str()
                .filter(|model| check_name("model", model).is_ok())
                .map(str::to_owned),
            question: declared.question.or(question),
            samples: declared.samples,
            evidence,
            ..Turn::default()
        }
    }

    /// Evidence that is not found makes every claim unpaid, which must not pass in silence.
    fn count(&self, evidence: &[Passage]) {
        let usable = || {
            evidence
                .iter()
                .filter(|passage| !matches!(passage.origin, Origin::User | Origin::Model))
        };
        let (found, warning) =
            if usable().any(|passage| passage.found_in.as_deref() != Some("system")) {
                ("context", None)
            } else if usable().next().is_some() {
                (
                    "system_text",
                    Some((
                        &self.turns_with_system_text,
                        "no evidence found in the request, apart from system text",
                    )),
                )
            } else {
                (
                    "nothing",
                    Some((&self.turns_with_nothing, "no evidence found in the request")),
                )
            };
        metrics::counter!("paidup_proxy_evidence_total", "found" => found).increment(1);
        let Some((count, warning)) = warning else {
            return;
        };
        let turns = count.fetch_add(1, Ordering::Relaxed) + 1;
        if turns == 10_u64.pow(turns.ilog10()) {
            tracing::warn!(
                turns,
                "{warning}. If the application does retrieve, declare its passages in the request's `paidup.evidence`, \
                 or add its delimiters to `fences`"
            );
        }
    }
}
