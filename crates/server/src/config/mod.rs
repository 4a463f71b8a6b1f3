//! Settings. A flag beats its variable, which beats the configuration file.

mod file;
mod flags;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use paidup_attribution::{Thresholds, VerifierConfig};
use paidup_gate::Policy;
use paidup_layer::retriever::RetrieverConfig;
use paidup_layer::{AuditSettings, Mode, RetentionSettings, Settings, VerifySettings};
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;
use url::Url;

pub(crate) use self::file::read_text;
pub(crate) use self::flags::{
    EngineFlags, FileFlag, ModelFlag, ServeFlags, StoreFlags, gate_named,
};
use crate::access::Keyring;
use crate::listener::{self, Limits};
use crate::proxy;
use crate::telemetry::LogFormat;

/// The configuration file. Its plain keys are named after the flags.
#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) listen: SocketAddr,
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) database: Option<String>,
    pub(crate) upstream: Option<Url>,
    mode: Option<Mode>,
    pub(crate) keys: Option<PathBuf>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    pub(crate) log_format: Option<LogFormat>,
    pub(crate) otlp_endpoint: Option<Url>,
    corpus: Option<PathBuf>,
    retriever: Option<Url>,
    pub(crate) model: Option<String>,
    #[serde(with = "humantime_serde")]
    receipt_ttl: Duration,
    #[serde(with = "humantime_serde")]
    deadline: Duration,
    trust_user: bool,
    gate: Policy,
    audit: AuditSettings,
    thresholds: Thresholds,
    pub(crate) retention: RetentionSettings,
    pub(crate) limits: Limits,
    verifier: VerifierConfig,
    retrieval: RetrieverConfig,
    pub(crate) proxy: VerifySettings,
}

impl Default for Config {
    fn default() -> Self {
        let Settings {
            receipt_ttl,
            trust_user,
            deadline,
            gate,
            audit,
            thresholds,
            retention,
        } = Settings::default();
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8787).into(),
            data_dir: None,
            database: None,
            upstream: None,
            mode: None,
            keys: None,
            tls_cert: None,
            tls_key: None,
            log_format: None,
            otlp_endpoint: None,
            corpus: None,
            retriever: None,
            model: None,
            receipt_ttl,
            deadline,
            trust_user,
            gate,
            audit,
            thresholds,
            retention,
            limits: Limits::default(),
            verifier: VerifierConfig::default(),
            retrieval: RetrieverConfig::default(),
            proxy: VerifySettings::default(),
        }
    }
}

impl Config {
    /// Fails with every mistake at once, those that `further` finds included.
    fn load(
        path: Option<&Path>,
        lay_over: impl FnOnce(&mut Self),
        further: fn(&Self) -> Vec<String>,
    ) -> Result<Self> {
        let read = |path| file::parse(&read_text(path)?);
        let (mut config, mut mistakes) = match path {
            Some(path) => read(path).with_context(|| format!("cannot use {}", path.display()))?,
            None => Default::default(),
        };
        lay_over(&mut config);
        mistakes.extend(config.settings().mistakes());
        mistakes.extend(further(&config));
        ensure!(
            mistakes.is_empty(),
            "the settings need correcting:\n  {}",
            mistakes.join("\n  ")
        );
        Ok(config)
    }

    fn mistakes_in_serving(&self) -> Vec<String> {
        let upstream = self.upstream.iter().map(proxy::check_upstream);
        let keys = self
            .keys
            .iter()
            .map(|path| Keyring::load(path).map(drop).context("keys"));
        let checks = [self.check_address(), self.tls().map(drop)]
            .into_iter()
            .chain(upstream)
            .chain(keys);
        let proxy = self
            .proxy
            .validate()
            .err()
            .into_iter()
            .flat_map(|invalid| invalid.0);
        (checks.filter_map(|check| Some(format!("{:#}", check.err()?))))
            .chain(proxy.map(|mistake| format!("proxy: {mistake}")))
            .chain(self.limits.mistakes())
            .collect()
    }

    pub(crate) fn check_address(&self) -> Result<()> {
        ensure!(
            self.keys.is_some() || self.listen.ip().is_loopback(),
            "listen: with no keys, only a loopback address is safe, not {}; make keys with `paidup keys add`",
            self.listen
        );
        Ok(())
    }

    pub(crate) fn tls(&self) -> Result<Option<TlsAcceptor>> {
        match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => listener::acceptor(chain, key).map(Some),
            (None, None) => Ok(None),
            _ => bail!("tls_cert and tls_key go together: set both"),
        }
    }

    /// The data folder that was asked for, or else the default one.
    pub(crate) fn data_folder(&self) -> Result<PathBuf> {
        let default = || dirs::data_local_dir().map(|folder| folder.join("paidup"));
        self.data_dir
            .clone()
            .or_else(default)
            .context("this user has no home folder: give --data-dir")
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings {
            receipt_ttl: self.receipt_ttl,
            deadline: self.deadline,
            trust_user: self.trust_user,
            gate: self.gate,
            audit: self.audit.clone(),
            thresholds: self.thresholds.clone(),
            retention: self.retention.clone(),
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
