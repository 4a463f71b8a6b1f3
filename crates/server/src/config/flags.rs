//! The flags, and how they lie over the file.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use clap::builder::BoolishValueParser;
use paidup_gate::Gate;
use paidup_layer::Mode;
use url::Url;

use super::Config;
use crate::telemetry::TelemetryFlags;

#[derive(Args)]
pub(crate) struct FileFlag {
    /// A TOML file of settings
    #[arg(long, env = "PAIDUP_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

/// Where the ledger is.
#[derive(Args)]
pub(crate) struct StoreFlags {
    /// The folder of the ledger and the corpus index [default: paidup, in your user data folder]
    #[arg(long, env = "PAIDUP_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Keep the ledger in PostgreSQL instead, such as postgres://user:password@host/paidup
    #[arg(
        long,
        env = "PAIDUP_DATABASE",
        value_name = "URL",
        hide_env_values = true
    )]
    database: Option<String>,
}

#[derive(Args)]
pub(crate) struct ServeFlags {
    /// The address to listen on; beyond loopback it needs --keys [default: 127.0.0.1:8787]
    #[arg(long, env = "PAIDUP_LISTEN", value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    store: StoreFlags,
    /// The model server's root, to which each request's path is appended
    #[arg(
        long,
        env = "PAIDUP_UPSTREAM",
        value_name = "URL",
        hide_env_values = true
    )]
    upstream: Option<Url>,
    /// What the proxy does with an answer: observe, annotate, block or repair [default: observe]
    #[arg(long, env = "PAIDUP_MODE")]
    mode: Option<Mode>,
    /// Admit only the keys in this file, which `paidup keys` writes
    #[arg(long, env = "PAIDUP_KEYS", value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, env = "PAIDUP_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, env = "PAIDUP_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    telemetry: TelemetryFlags,
}

/// The flags of every command that runs the engine.
#[derive(Args)]
pub(crate) struct EngineFlags {
    #[command(flatten)]
    file: FileFlag,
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

impl FileFlag {
    /// Reads the file, if there is one, and lays flags over it.
    pub(crate) fn load(&self, lay_over: impl FnOnce(&mut Config)) -> Result<Config> {
        Config::load(self.config.as_deref(), lay_over, |_| Vec::new())
    }
}

impl StoreFlags {
    pub(crate) fn lay_over(self, config: &mut Config) {
        prefer(self.data_dir, &mut config.data_dir);
        prefer(self.database, &mut config.database);
    }
}

impl EngineFlags {
    pub(crate) fn load(mut self) -> Result<Config> {
        let file = self.file.config.take();
        Config::load(
            file.as_deref(),
            |config| self.lay_over(config),
            |_| Vec::new(),
        )
    }

    fn lay_over(self, config: &mut Config) {
        prefer(self.corpus, &mut config.corpus);
        prefer(self.retriever, &mut config.retriever);
        prefer(self.model.model, &mut config.model);
        config.receipt_ttl = self.receipt_ttl.unwrap_or(config.receipt_ttl);
        config.trust_user = self.trust_user.unwrap_or(config.trust_user);
        config.gate.live = self.gate.unwrap_or(config.gate.live);
        config.gate.alpha = self.alpha.unwrap_or(config.gate.alpha);
        config.gate.theta = self.theta.unwrap_or(config.gate.theta);
        config.gate.spot_check = self.spot_check.unwrap_or(config.gate.spot_check);
    }
}

impl ServeFlags {
    pub(crate) fn load(mut self) -> Result<Config> {
        let file = self.engine.file.config.take();
        let lay_over = |config: &mut Config| {
            config.listen = self.listen.unwrap_or(config.listen);
            prefer(self.upstream, &mut config.upstream);
            config.proxy.mode = self.mode.or(config.mode).unwrap_or(config.proxy.mode);
            config.mode = Some(config.proxy.mode);
            prefer(self.keys, &mut config.keys);
            prefer(self.tls_cert, &mut config.tls_cert);
            prefer(self.tls_key, &mut config.tls_key);
            prefer(self.telemetry.log_format, &mut config.log_format);
            prefer(self.telemetry.otlp_endpoint, &mut config.otlp_endpoint);
            self.store.lay_over(config);
            self.engine.lay_over(config);
        };
        Config::load(file.as_deref(), lay_over, Config::mistakes_in_serving)
    }
}

fn prefer<T>(flag: Option<T>, setting: &mut Option<T>) {
    if flag.is_some() {
        *setting = flag;
    }
}
