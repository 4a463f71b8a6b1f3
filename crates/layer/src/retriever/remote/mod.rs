//! Retrievers that call a service. Each is a request with placeholders, and paths into the reply.

mod client;
mod embeddings;
mod fields;
#[cfg(feature = "pgvector")]
mod pgvector;
mod services;
mod template;

use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderMap;
use serde_json::Value;

use self::embeddings::Embedder;
use self::fields::{Fields, is_digest};
use self::template::{Arguments, Placeholder};
use super::config::Environment;
use super::{Query, RetrieveError, Retriever};
use crate::{Origin, Passage};

pub(super) use embeddings::EmbeddingsConfig;
#[cfg(feature = "pgvector")]
pub(super) use pgvector::PgvectorConfig;
pub(super) use services::{Dialect, EndpointConfig, JsonConfig, QdrantConfig, SearchConfig};

const MAX_REPLY_BYTES: usize = 8 << 20;
/// The most results asked for only to be dropped, from a service that cannot exclude them.
const MAX_OVERFETCH: usize = 200;

/// What opening any remote retriever needs.
pub(super) struct Context<'a> {
    environment: &'a Environment,
    trace_headers: fn() -> HeaderMap,
    embedder: Option<Arc<Embedder>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        environment: &'a Environment,
        trace_headers: fn() -> HeaderMap,
        embeddings: Option<&EmbeddingsConfig>,
    ) -> Result<Self, String> {
        let mut context = Self {
            environment,
            trace_headers,
            embedder: None,
        };
        if let Some(config) = embeddings {
            context.embedder = Some(Arc::new(config.open(&context)?));
        }
        Ok(context)
    }
}

/// Runs one search, and returns its results as the service shapes them.
#[async_trait]
trait Service: Send + Sync + 'static {
    async fn search(&self, arguments: &Arguments<'_>) -> Result<Vec<Value>, RetrieveError>;

    fn uses(&self, placeholder: Placeholder) -> bool;
}

/// A service, and how its results become passages.
pub(super) struct Remote {
    service: Box<dyn Service>,
    embedder: Option<Arc<Embedder>>,
    fields: Fields,
    origin: Origin,
    depends_on_scope: bool,
}

impl Remote {
    fn new(
        service: impl Service,
        fields: Fields,
        origin: Origin,
        context: &Context,
    ) -> Result<Self, String> {
        let embedder = if service.uses(Placeholder::Vector) {
            let missing = "a vector search needs a [retrieval.embeddings] table";
            Some(context.embedder.clone().ok_or(missing)?)
        } else if service.uses(Placeholder::Query) {
            None
        } else {
            return Err("the request must use {{query}} or {{vector}}".into());
        };
        Ok(Self {
            depends_on_scope: service.uses(Placeholder::Scope),
            service: Box::new(service),
            embedder,
            fields,
            origin,
        })
    }
}

#[async_trait]
impl Retriever for Remote {
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let vector = match &self.embedder {
            Some(embedder) => embedder.embed(&query.query).await?,
            None => Vec::new(),
        };
        let can_exclude = self.service.uses(Placeholder::Exclude);
        let excluded = query.exclude.iter().map(String::as_str);
        let (exclude, dropped_here): (Vec<_>, Vec<_>) = excluded
            .clone()
            .partition(|id| can_exclude && !is_digest(id));
        let arguments = Arguments {
            query: &query.query,
            top_k: query.top_k + dropped_here.len().min(MAX_OVERFETCH),
            exclude,
            tenant: &query.tenant,
            scope: &query.scope,
            vector,
        };
        let results = self.service.search(&arguments).await?;
        let passages = self.fields.passages(&results, self.origin);
        let mut passages = passages.map_err(RetrieveError::Permanent)?;
        let excluded: HashSet<&str> = excluded.collect();
        passages.retain(|passage| {
            !passage
                .id
                .as_deref()
                .is_some_and(|id| excluded.contains(id))
        });
        passages.truncate(query.top_k);
        Ok(passages)
    }

    fn depends_on_scope(&self) -> bool {
        self.depends_on_scope
    }
}

/// Reads a variable that the configuration names.
fn secret(environment: &Environment, name: &str) -> Result<String, String> {
    // A key pasted where its variable's name belongs must not be echoed into a log.
    let is_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    let shown = if name.chars().all(is_name) {
        name
    } else {
        "that is named here"
    };
    let value = environment(name).map(|value| value.trim().to_owned());
    value
        .filter(|value| !value.is_empty())
        .ok_or_else(|| format!("the environment variable {shown} is not set"))
}

/// The innermost error: client libraries wrap "connection refused" in several vaguer ones.
fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

fn too_large(service: &str) -> RetrieveError {
    let limit = MAX_REPLY_BYTES >> 20;
    RetrieveError::Permanent(format!("the reply of {service} is over {limit} MiB"))
}
