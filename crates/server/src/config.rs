//! Settings. A flag beats its variable, which beats the configuration file.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::BoolishValueParser;
use encoding_rs_io::DecodeReaderBytes;
use paidup_attribution::{Thresholds, VerifierConfig};
use paidup_gate::{Gate, Policy};
use paidup_layer::retriever::RetrieverConfig;
use paidup_layer::{AuditSettings, Mode, Settings, VerifySettings};
use serde::Deserialize;
use url::Url;

use crate::telemetry::LogFormat;

/// The configuration file. Its plain keys are named after the flags.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) upstream: Option<Url>,
    pub(crate) mode: Option<Mode>,
    pub(crate) log_format: Option<LogFormat>,
    pub(crate) otlp_endpoint: Option<Url>,
    corpus: Option<PathBuf>,
    retriever: Option<Url>,
    model: Option<String>,
    #[serde(with = "humantime_serde")]
    receipt_ttl: Option<Duration>,
    #[serde(with = "humantime_serde")]
    deadline: Option<Duration>,
    trust_user: bool,
    gate: Policy,
    audit: AuditSettings,
    thresholds: Thresholds,
    verifier: VerifierConfig,
    retrieval: RetrieverConfig,
    pub(crate) proxy: VerifySettings,
}

/// The flags of every command that runs the engine.
#[derive(Args)]
pub(crate) struct EngineFlags {
    /// A TOML file of settings
    #[arg(long, env = "PAIDUP_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Audit against a folder of text and Markdown, or JSON Lines of {id, title, text}
    #[arg(long, env = "PAIDUP_CORPUS", value_name = "PATH")]
    corpus: Option<PathBuf>,
    /// Audit by posting queries to this endpoint
    #[arg(
        long,
        env = "PAIDUP_RETRIEVER",
        value_name = "URL",
        hide_env_values = true
    )]
    retriever: Option<Url>,
    #[command(flatten)]
    model: ModelFlag,
    /// The live gate; the others are shadows [default: attribution]
    #[arg(long, env = "PAIDUP_GATE", value_parser = gate_named)]
    gate: Option<Gate>,
    /// The audit probability of an unpaid belief [default: 1]
    #[arg(long, env = "PAIDUP_ALPHA")]
    alpha: Option<f64>,
    /// The confidence under which the threshold gate audits [default: 0.9]
    #[arg(long, env = "PAIDUP_THETA")]
    theta: Option<f64>,
    /// The share of skipped decisions that are audited anyway [default: 0.01]
    #[arg(long, env = "PAIDUP_SPOT_CHECK", value_name = "SHARE")]
    spot_check: Option<f64>,
    /// How long a receipt lasts; 0s means this turn only [default: 24h]
    #[arg(long, env = "PAIDUP_RECEIPT_TTL", value_name = "DURATION", value_parser = humantime::parse_duration)]
    receipt_ttl: Option<Duration>,
    /// Let what the user says pay and contradict
    #[arg(long, env = "PAIDUP_TRUST_USER", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    trust_user: Option<bool>,
}

/// The choice of verifier.
#[derive(Args)]
pub(crate) struct ModelFlag {
    /// The verifier: a Hugging Face id or a folder [default: the trained model, downloaded once]
    #[arg(long, env = "PAIDUP_MODEL", value_name = "ID|DIR")]
    pub(crate) model: Option<String>,
}

/// Parses a gate's name, and lists the names if it is none of them.
pub(crate) fn gate_named(name: &str) -> Result<Gate, String> {
    name.parse().map_err(|_| {
        let names: Vec<&str> = Gate::ALL.iter().map(Into::into).collect();
        format!("the gates are {}", names.join(", "))
    })
}

impl EngineFlags {
    /// Reads the file, if there is one, and lays these flags over it.
    pub(crate) fn load(self) -> Result<Config> {
        let mut config = Config::from_file(self.config.as_deref())?;
        config.corpus = self.corpus.or(config.corpus);
        config.retriever = self.retriever.or(config.retriever);
        config.model = self.model.model.or(config.model);
        config.receipt_ttl = self.receipt_ttl.or(config.receipt_ttl);
        config.trust_user = self.trust_user.unwrap_or(config.trust_user);
        config.gate.live = self.gate.unwrap_or(config.gate.live);
        config.gate.alpha = self.alpha.unwrap_or(config.gate.alpha);
        config.gate.theta = self.theta.unwrap_or(config.gate.theta);
        config.gate.spot_check = self.spot_check.unwrap_or(config.gate.spot_check);

        let mistakes = config.settings().mistakes();
        if !mistakes.is_empty() {
            bail!(
                "some settings are out of range:\n  {}",
                mistakes.join("\n  ")
            );
        }
        Ok(config)
    }
}

fn read(path: &Path) -> Result<Config> {
    let text = io::read_to_string(DecodeReaderBytes::new(File::open(path)?))?;
    toml::from_str(&text).map_err(|mut error: toml::de::Error| {
        // The parser would quote the line, which may hold a password.
        let line = error
            .span()
            .map_or(0, |span| text[..span.start].matches('\n').count());
        error.set_input(None);
        anyhow::anyhow!(
            "line {}: {}",
            line + 1,
            error.to_string().trim().replace('\n', " ")
        )
    })
}

impl Config {
    pub(crate) fn from_file(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) => read(path).with_context(|| format!("cannot use {}", path.display())),
            None => Ok(Self::default()),
        }
    }

    pub(crate) fn settings(&self) -> Settings {
        let defaults = Settings::default();
        Settings {
            receipt_ttl: self.receipt_ttl.unwrap_or(defaults.receipt_ttl),
            deadline: self.deadline.unwrap_or(defaults.deadline),
            trust_user: self.trust_user,
            gate: self.gate,
            audit: self.audit.clone(),
            thresholds: self.thresholds.clone(),
        }
    }

    pub(crate) fn verifier(&self) -> VerifierConfig {
        let mut verifier = self.verifier.clone();
        verifier.model = self.model.clone().or(verifier.model);
        verifier
    }

    pub(crate) fn retrieval(&self) -> RetrieverConfig {
        let mut retrieval = self.retrieval.clone();
        if let Some(corpus) = &self.corpus {
            retrieval = retrieval.with_corpus(corpus);
        }
        if let Some(endpoint) = &self.retriever {
            retrieval = retrieval.with_endpoint(endpoint.clone());
        }
        retrieval
    }
}
