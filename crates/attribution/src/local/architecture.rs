//! What `config.json` says about a model, and which of those we can run.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) enum Family {
    #[serde(rename = "deberta-v2")]
    Deberta,
    #[serde(rename = "roberta", alias = "xlm-roberta")]
    Roberta,
    #[serde(rename = "bert")]
    Bert,
}

#[derive(Debug, Deserialize)]
pub(super) struct Architecture {
    #[serde(rename = "model_type")]
    pub(super) family: Family,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_attention_heads: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) layer_norm_eps: f32,
    pub(super) max_position_embeddings: usize,
    #[serde(default)]
    pub(super) position_buckets: i64,
    #[serde(default)]
    id2label: BTreeMap<usize, String>,
}

/// Which of the classifier's outputs means what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Labels {
    pub(super) count: usize,
    pub(super) supports: usize,
    /// A model with two labels cannot tell a contradiction from silence, so it never refutes.
    pub(super) contradicts: Option<usize>,
}

impl Architecture {
    pub(super) fn parse(json: &[u8]) -> Result<Self, String> {
        let config: Value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        if Family::deserialize(&config["model_type"]).is_err() {
            return Err(format!(
                "its model_type is {}, not a DeBERTa-v3, RoBERTa or BERT",
                config["model_type"]
            ));
        }
        let parsed = Self::deserialize(&config).map_err(|error| error.to_string())?;
        let absent_or =
            |key: &str, expected: Value| config[key].is_null() || config[key] == expected;
        let mut checks = vec![
            ("hidden_act", absent_or("hidden_act", "gelu".into())),
            (
                "position_embedding_type",
                absent_or("position_embedding_type", "absolute".into()),
            ),
            (
                "num_attention_heads",
                parsed.hidden_size > 0
                    && parsed.hidden_size.checked_rem(parsed.num_attention_heads) == Some(0),
            ),
            (
                "max_position_embeddings",
                parsed.max_position_embeddings > 8,
            ),
        ];
        if parsed.family == Family::Deberta {
            let kinds = config["pos_att_type"].to_string();
            checks.extend([
                (
                    "pos_att_type",
                    kinds.contains("c2p") && kinds.contains("p2c"),
                ),
                ("share_att_key", config["share_att_key"] == true),
                (
                    "position_biased_input",
                    config["position_biased_input"] == false,
                ),
                ("norm_rel_ebd", config["norm_rel_ebd"] == "layer_norm"),
                ("position_buckets", parsed.position_buckets > 1),
                (
                    "max_relative_positions",
                    absent_or("max_relative_positions", (-1).into()),
                ),
                ("conv_kernel_size", absent_or("conv_kernel_size", 0.into())),
            ]);
        }
        match checks.into_iter().find(|(_, supported)| !supported) {
            Some((key, _)) => Err(format!("{key} = {} is not supported", config[key])),
            None => Ok(parsed),
        }
    }

    /// The most tokens that one pass takes.
    pub(super) fn window(&self) -> usize {
        (self.max_position_embeddings - self.first_position()).min(512)
    }

    /// RoBERTa counts positions from after its padding token.
    pub(super) fn first_position(&self) -> usize {
        if self.family == Family::Roberta { 2 } else { 0 }
    }

    pub(super) fn labels(&self) -> Result<Labels, String> {
        let find = |names: &[&str]| {
            let named = |label: &str| {
                names
                    .iter()
                    .any(|name| label.to_lowercase().starts_with(name))
            };
            self.id2label.values().position(|label| named(label))
        };
        // Two unnamed labels are "no" and "yes", by every convention.
        let count = if self.id2label.is_empty() {
            2
        } else {
            self.id2label.len()
        };
        let unnamed = self.id2label.is_empty() || count == 2 && find(&["label_1", "1"]) == Some(1);
        let supports = find(&[
            "entail",
            "support",
            "consistent",
            "faithful",
            "grounded",
            "factual",
        ])
        .or(unnamed.then_some(1));
        match (count, supports, find(&["contradict", "refute"])) {
            (2, Some(supports), _) => Ok(Labels {
                count,
                supports,
                contradicts: None,
            }),
            (3, Some(supports), contradicts @ Some(_)) => Ok(Labels {
                count,
                supports,
                contradicts,
            }),
            _ => Err(format!(
                "id2label must name two or three labels, such as entailment, neutral and contradiction, not {:?}",
                Vec::from_iter(self.id2label.values())
            )),
        }
    }
}
