use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Context;
use super::client::{BEARER, Client, KeyConfig};
use super::fields::find;
use crate::retriever::RetrieveError;

/// An OpenAI-compatible embeddings endpoint. It must serve the model that built the index.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EmbeddingsConfig {
    url: Url,
    model: String,
    key: Option<KeyConfig>,
    /// Goes before each query, for models that were trained with one, such as `query: `.
    #[serde(default)]
    prefix: String,
    dimensions: Option<u32>,
}

impl EmbeddingsConfig {
    pub(super) fn open(&self, context: &Context) -> Result<Embedder, String> {
        Ok(Embedder {
            client: Client::new(self.url.clone(), self.key.as_ref(), BEARER, context)?,
            config: self.clone(),
        })
    }
}

pub(super) struct Embedder {
    client: Client,
    config: EmbeddingsConfig,
}

impl Embedder {
    pub(super) async fn embed(&self, query: &str) -> Result<Vec<f32>, RetrieveError> {
        let EmbeddingsConfig { model, prefix, .. } = &self.config;
        let mut request = json!({"model": model, "input": [format!("{prefix}{query}")]});
        if let Some(dimensions) = self.config.dimensions {
            request["dimensions"] = dimensions.into();
        }
        let reply = self.client.post(&request).await?;
        find(&reply, "data.0.embedding")
            .and_then(|numbers| Vec::deserialize(numbers).ok())
            .filter(|vector| !vector.is_empty())
            .ok_or_else(|| {
                let cause = "the embeddings reply has no numbers at `data.0.embedding`";
                RetrieveError::Permanent(cause.into())
            })
    }
}
