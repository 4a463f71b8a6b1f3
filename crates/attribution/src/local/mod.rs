//! A classifier that runs in this process.

mod architecture;
mod attention;
mod encoder;
pub(crate) mod hub;
mod math;
pub(crate) mod pair;
mod tensor_file;
mod weights;
mod workers;

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rten_simd::SimdOp;
use rten_vecmath::Softmax;
use tokenizers::{EncodeOptions, Override, Tokenizer};

use crate::config::{LoadError, VerifierConfig};
use crate::text::language::is_english;
use crate::verifier::{Verdict, Verifier, VerifyError};
use architecture::{Architecture, Labels};
use encoder::Encoder;
use math::Kernels;
use pair::Pair;
use weights::{Tensor, Weights};
use workers::Workers;

/// What training added to the default model. See `model/README.md`.
const ADAPTER: &[u8] = include_bytes!("../../model/adapter.safetensors");

/// Models call any two different facts a contradiction. This is the most that one may score when
/// the premise never names the claim's subject.
const OTHER_SUBJECT_CEILING: f64 = 0.3;

pub(crate) struct LocalModel {
    name: String,
    multilingual: bool,
    classifier: Arc<Classifier>,
    workers: Workers,
}

struct Classifier {
    tokenizer: Tokenizer,
    encoder: Encoder,
    labels: Labels,
    window: usize,
    /// A row for each label, which weighs the logits, the word features and a constant.
    combiner: Option<Tensor>,
    adapted: bool,
}

impl LocalModel {
    pub(crate) async fn load(config: &VerifierConfig) -> Result<Self, LoadError> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = config.threads.unwrap_or_else(cores);
        if !(1..=1024).contains(&threads) {
            return Err(LoadError::Config(format!(
                "the verifier's `threads` must be from 1 to 1024, not {threads}"
            )));
        }
        let folder = hub::fetch_model(config).await?;
        let workers = Workers::start(threads).map_err(|error| {
            LoadError::Config(format!("cannot start the verifier's threads: {error}"))
        })?;
        let (path, settings) = (folder.clone(), config.clone());
        let loaded = workers
            .run(move || Classifier::load(&path, &settings))
            .await;
        let classifier =
            loaded.ok_or_else(|| unusable(&folder, "its files do not make a model"))??;

        let mut name = config
            .model
            .as_deref()
            .unwrap_or(hub::DEFAULT_MODEL)
            .to_owned();
        if classifier.adapted {
            name = format!("{name}+paidup-{}", &blake3::hash(ADAPTER).to_hex()[..8]);
        }
        Ok(Self {
            name,
            multilingual: config.multilingual,
            classifier: Arc::new(classifier),
            workers,
        })
    }
}

#[async_trait]
impl Verifier for LocalModel {
    fn name(&self) -> &str {
        &self.name
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        let (classifier, premise, claim) = (
            Arc::clone(&self.classifier),
            premise.to_owned(),
            claim.to_owned(),
        );
        let verdict = self
            .workers
            .run(move || classifier.judge(&Pair::new(&premise, &claim)))
            .await;
        verdict.ok_or_else(|| VerifyError::Failed("the model panicked".to_owned()))?
    }

    fn reads(&self, text: &str) -> bool {
        self.multilingual || is_english(text)
    }
}

impl Classifier {
    fn load(folder: &Path, config: &VerifierConfig) -> Result<Self, LoadError> {
        let read = |path: &Path| std::fs::read(path).map_err(|error| unusable(path, error));
        let path = folder.join("config.json");
        let model = Architecture::parse(&read(&path)?).map_err(|reason| unusable(&path, reason))?;
        let labels = model.labels().map_err(|reason| unusable(&path, reason))?;

        let path = folder.join("tokenizer.json");
        let tokenizer = tokenizers::from_file(&path).map_err(|error| unusable(&path, error))?;

        let path = folder.join("model.safetensors");
        let file = File::open(&path).map_err(|error| unusable(&path, error))?;
        let weights = Weights::new(file, (!config.untuned).then_some(ADAPTER))
            .map_err(|reason| unusable(&path, reason))?;
        let precision = Kernels::new().safe(config.precision);
        let encoder = Encoder::load(&weights, &model, labels.count, precision)
            .map_err(|reason| unusable(&path, reason))?;
        Ok(Self {
            tokenizer,
            encoder,
            labels,
            window: model.window(),
            combiner: weights.added("combiner"),
            adapted: weights.is_adapted(),
        })
    }

    fn judge(&self, pair: &Pair) -> Result<Verdict, VerifyError> {
        // A "[SEP]" in the text is text, and nothing is ever cut to fit.
        let mut options = EncodeOptions::default();
        options.encode_special_tokens = true;
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let encoded = self
            .tokenizer
            .encode((&pair.premise, &pair.claim), &options)
            .wait();
        let encodings = encoded.map_err(|error| VerifyError::Failed(error.to_string()))?;
        let encoding = encodings
            .first()
            .filter(|encoding| encoding.len() <= self.window)
            .ok_or(VerifyError::TooLong)?;
        let mut scores = self
            .encoder
            .logits(encoding.ids(), encoding.type_ids())
            .map_err(VerifyError::Failed)?;
        if let Some(combiner) = &self.combiner {
            let inputs = || scores.iter().chain(&pair.features).chain(&[1.0]);
            let rows = combiner.values.chunks_exact(combiner.columns());
            scores = rows
                .map(|row| {
                    row.iter()
                        .zip(inputs())
                        .map(|(weight, input)| weight * input)
                        .sum()
                })
                .collect();
        }
        Softmax::new_mut(&mut scores).dispatch();
        let probability = |label: usize| f64::from(scores[label]).clamp(0.0, 1.0);
        let ceiling = if pair.other_subject {
            OTHER_SUBJECT_CEILING
        } else {
            1.0
        };
        Ok(Verdict {
            supports: probability(self.labels.supports),
            contradicts: self
                .labels
                .contradicts
                .map_or(0.0, probability)
                .min(ceiling),
        })
    }
}

fn unusable(path: &Path, reason: impl Display) -> LoadError {
    LoadError::File {
        path: path.to_owned(),
        reason: reason.to_string(),
    }
}
