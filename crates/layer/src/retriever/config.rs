use std::path::PathBuf;
use std::sync::Arc;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use url::Url;

#[cfg(feature = "corpus")]
use super::corpus::CorpusConfig;
use super::interleave::Interleaved;
#[cfg(feature = "pgvector")]
use super::remote::PgvectorConfig;
use super::remote::{
    Context, Dialect, EmbeddingsConfig, EndpointConfig, JsonConfig, QdrantConfig, SearchConfig,
};
use super::{Guarded, Limits, Retriever};

/// The built-in retrievers: the `[retrieval]` table of the configuration file.
///
/// Each retriever is a table inside it. When there are several, an audit asks them all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetrieverConfig {
    #[cfg(feature = "corpus")]
    corpus: Option<CorpusConfig>,
    endpoint: Option<EndpointConfig>,
    json: Option<JsonConfig>,
    opensearch: Option<SearchConfig>,
    elasticsearch: Option<SearchConfig>,
    qdrant: Option<QdrantConfig>,
    #[cfg(feature = "pgvector")]
    pgvector: Option<PgvectorConfig>,
    embeddings: Option<EmbeddingsConfig>,
    limits: Limits,
}

/// Looks up an environment variable.
pub(super) type Environment = dyn Fn(&str) -> Option<String> + Send + Sync;

/// What the program that opens retrievers provides.
pub struct OpenOptions {
    /// Where the corpus keeps its index between runs. With none, the index is in memory.
    pub index_dir: Option<PathBuf>,
    /// Called as the corpus is first indexed.
    pub progress: Option<Box<dyn FnMut(Progress) + Send>>,
    /// Where keys are read. Default: the process's environment.
    pub environment: Box<Environment>,
    /// Gives the headers, such as `traceparent`, that put a request in the current trace.
    pub trace_headers: fn() -> HeaderMap,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            index_dir: None,
            progress: None,
            environment: Box::new(|name| std::env::var(name).ok()),
            trace_headers: HeaderMap::new,
        }
    }
}

/// How far indexing has come, through the files that are new or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The bytes indexed so far.
    pub done_bytes: u64,
    /// The bytes to index.
    pub total_bytes: u64,
}

/// A retriever is misconfigured, or its files cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("retrieval.{table}: {cause}")]
pub struct OpenError {
    table: &'static str,
    cause: String,
}

impl RetrieverConfig {
    /// Searches a folder of text and Markdown, or a JSON Lines file.
    #[cfg(feature = "corpus")]
    #[must_use]
    pub fn with_corpus(mut self, path: impl Into<PathBuf>) -> Self {
        self.corpus.get_or_insert_default().path = Some(path.into());
        self
    }

    /// Posts each [`Query`](super::Query) to `url`, which answers `{"passages": [...]}`.
    #[must_use]
    pub fn with_endpoint(mut self, url: Url) -> Self {
        self.endpoint.get_or_insert_default().url = Some(url);
        self
    }

    /// Indexes the corpus and reads keys. Gives `None` when no retriever is configured.
    ///
    /// No service is called yet, so one that is down fails audits, not start-up.
    pub async fn open(
        &self,
        options: OpenOptions,
    ) -> Result<Option<Arc<dyn Retriever>>, OpenError> {
        if self.limits.timeout.is_zero() || self.limits.breaker_failures == 0 {
            let cause = "`timeout` and `breaker_failures` must be above 0".into();
            return Err(in_table("limits")(cause));
        }
        let context = Context::new(
            &*options.environment,
            options.trace_headers,
            self.embeddings.as_ref(),
        )
        .map_err(in_table("embeddings"))?;
        let mut all = Vec::new();
        if let Some(config) = &self.endpoint {
            all.push(self.guard("endpoint", config.open(&context))?);
        }
        if let Some(config) = &self.json {
            all.push(self.guard("json", config.open(&context))?);
        }
        if let Some(config) = &self.opensearch {
            all.push(self.guard("opensearch", config.open(Dialect::OpenSearch, &context))?);
        }
        if let Some(config) = &self.elasticsearch {
            let opened = config.open(Dialect::Elasticsearch, &context);
            all.push(self.guard("elasticsearch", opened)?);
        }
        if let Some(config) = &self.qdrant {
            all.push(self.guard("qdrant", config.open(&context))?);
        }
        #[cfg(feature = "pgvector")]
        if let Some(config) = &self.pgvector {
            all.push(self.guard("pgvector", config.open(self.limits.timeout, &context))?);
        }
        // Last, so that a mistake above is reported before a long indexing run.
        #[cfg(feature = "corpus")]
        if let Some(config) = &self.corpus {
            let opened = config.open(options.index_dir, options.progress).await;
            all.push(self.guard("corpus", opened)?);
        }
        Ok(match all.len() {
            0 | 1 => all.pop(),
            _ => Some(Arc::new(Interleaved(all))),
        })
    }

    fn guard(
        &self,
        table: &'static str,
        opened: Result<impl Retriever, String>,
    ) -> Result<Arc<dyn Retriever>, OpenError> {
        let retriever = opened.map_err(in_table(table))?;
        Ok(Arc::new(Guarded::new(table, retriever, self.limits)))
    }
}

fn in_table(table: &'static str) -> impl FnOnce(String) -> OpenError {
    move |cause| OpenError { table, cause }
}
