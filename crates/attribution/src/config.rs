//! Choosing and loading a verifier.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::verifier::Verifier;

/// Which verifier to use. The default is the trained local model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VerifierConfig {
    /// A Hugging Face id, or a folder with `config.json`, `tokenizer.json` and `model.safetensors`:
    /// a DeBERTa-v3, RoBERTa or BERT classifier with two or three labels.
    pub model: Option<String>,
    /// The hub revision of `model`. The default is `main`, as it was when first downloaded.
    pub revision: Option<String>,
    /// The arithmetic of the local model.
    pub precision: Precision,
    /// How many pairs are judged at once, one a thread. The default is the number of cores.
    pub threads: Option<usize>,
    /// Whether the default model runs as its authors published it, without the trained adapter.
    pub untuned: bool,
    /// Whether `model` knows languages besides English. If not, claims in those are `unchecked`.
    pub multilingual: bool,
    /// A chat model to ask in place of a local one.
    pub judge: Option<JudgeConfig>,
}

/// The arithmetic of the local model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Eight-bit integers: about twice as fast. A processor on which they can overflow uses `f32`.
    #[default]
    Int8,
    /// The arithmetic that the model was published in.
    F32,
}

/// A chat model behind an OpenAI-compatible endpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JudgeConfig {
    /// The API's base, such as `https://api.openai.com/v1`.
    pub url: String,
    /// The model's name there.
    pub model: String,
    /// The environment variable that holds the key, if one is needed.
    #[serde(default)]
    pub key_env: Option<String>,
    /// How long to wait for one verdict. The default is 30.
    #[serde(default)]
    pub timeout_seconds: Option<u64>,
}

/// Why a verifier could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The settings are wrong.
    #[error("{0}")]
    Config(String),
    /// A file could not be fetched. Trying again may help.
    #[error(
        "cannot download {url}: {reason}. To work offline, set the model to a folder that holds its files"
    )]
    Download {
        /// What was asked for.
        url: String,
        /// What went wrong.
        reason: String,
    },
    /// A file of the model is missing, unreadable or not what it should be.
    #[error("cannot load {}: {reason}", path.display())]
    File {
        /// The file or folder.
        path: std::path::PathBuf,
        /// What is wrong with it.
        reason: String,
    },
}

/// Loads the configured verifier, downloading a hub model on first use.
pub async fn load_verifier(config: &VerifierConfig) -> Result<Arc<dyn Verifier>, LoadError> {
    let refuse = |reason: &str| Err(LoadError::Config(reason.to_owned()));
    match &config.judge {
        Some(_) if config.model.is_some() => {
            refuse("set either the verifier's `model` or its `judge`, not both")
        }
        #[cfg(feature = "judge")]
        Some(judge) => Ok(Arc::new(crate::judge::Judge::new(judge)?)),
        #[cfg(not(feature = "judge"))]
        Some(_) => refuse("this build lacks the `judge` feature"),
        #[cfg(feature = "local-model")]
        None => Ok(Arc::new(crate::local::LocalModel::load(config).await?)),
        #[cfg(not(feature = "local-model"))]
        None => refuse("this build lacks the `local-model` feature: supply a verifier of your own"),
    }
}

/// An error with its causes, which is where an HTTP client says what went wrong.
#[cfg(any(feature = "judge", feature = "local-model"))]
pub(crate) fn with_causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
