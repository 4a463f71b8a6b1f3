//! Each HTTP service's request and reply, as a template and paths.

use std::collections::BTreeMap;

use http::HeaderName;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::client::{BEARER, Client, HttpSearch, KeyConfig, Scheme};
use super::fields::Fields;
use super::{Context, Remote, secret};
use crate::Origin;

const ENDPOINT_KEY: &str = "PAIDUP_RETRIEVER_KEY";

/// An endpoint that speaks our own protocol.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EndpointConfig {
    pub(crate) url: Option<Url>,
    key: Option<KeyConfig>,
    origin: Origin,
    /// Promises that every scope gets the same results, so that they can be reused.
    ignores_scope: bool,
}

impl EndpointConfig {
    pub(crate) fn open(&self, context: &Context) -> Result<Remote, String> {
        let url = self.url.clone().ok_or("`url` is missing")?;
        let usual_key = secret(context.environment, ENDPOINT_KEY).map(|_| KeyConfig {
            env: ENDPOINT_KEY.into(),
            header: None,
            user: None,
        });
        let key = self.key.clone().or(usual_key.ok());
        let client = Client::new(url, key.as_ref(), BEARER, context)?;
        let body = json!({
            "query": "{{query}}",
            "top_k": "{{top_k}}",
            "exclude": "{{exclude}}",
            "tenant": "{{tenant}}",
            "scope": "{{scope}}",
        });
        let search = HttpSearch::new(client, Some(&body), "passages")?;
        Ok(Remote {
            depends_on_scope: !self.ignores_scope,
            ..Remote::new(search, Fields::native(), self.origin, context)?
        })
    }
}

/// Any JSON endpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JsonConfig {
    url: Url,
    key: Option<KeyConfig>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    params: BTreeMap<String, Value>,
    body: Option<Value>,
    /// The path of the list of results. Empty when the reply is that list.
    #[serde(default)]
    results: String,
    #[serde(default)]
    fields: Fields,
    #[serde(default)]
    origin: Origin,
}

impl JsonConfig {
    pub(crate) fn open(&self, context: &Context) -> Result<Remote, String> {
        let (url, key) = (self.url.clone(), self.key.as_ref());
        if url.as_str().replace("%7B", "{").contains("{{") {
            return Err("placeholders go in `params` or `body`, not in `url`".into());
        }
        let client = Client::new(url, key, BEARER, context)?;
        let client = client.with_headers(&self.headers)?;
        let body = self.body.as_ref().map(table_or_json).transpose()?;
        let search = HttpSearch::new(client, body.as_ref(), &self.results)?;
        let search = search.with_params(&self.params)?;
        Remote::new(search, self.fields.clone(), self.origin, context)
    }
}

/// OpenSearch and Elasticsearch differ only in keys and vector search.
#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    OpenSearch,
    Elasticsearch,
}

/// An OpenSearch or Elasticsearch index.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SearchConfig {
    url: Url,
    index: String,
    key: Option<KeyConfig>,
    /// The field to search by vector. With none, text and title are searched by keyword.
    vector_field: Option<String>,
    filter: Option<Value>,
    #[serde(default)]
    fields: Fields,
    #[serde(default)]
    origin: Origin,
}

impl SearchConfig {
    pub(crate) fn open(&self, dialect: Dialect, context: &Context) -> Result<Remote, String> {
        let mut url = joined(&self.url, &[&self.index, "_search"]);
        // The shard that failed may hold the contradiction.
        url.query_pairs_mut()
            .append_pair("allow_partial_search_results", "false");
        let scheme = match dialect {
            Dialect::OpenSearch => BEARER,
            Dialect::Elasticsearch => Scheme::Authorization("ApiKey"),
        };
        let client = Client::new(url, self.key.as_ref(), scheme, context)?;
        let search = HttpSearch::new(client, Some(&self.body(dialect)?), "hits.hits")?;
        let fields = self.fields.under("_source", "_id");
        Remote::new(search, fields, self.origin, context)
    }

    fn body(&self, dialect: Dialect) -> Result<Value, String> {
        let filter = self.filter.as_ref().map(table_or_json).transpose()?;
        let with_filter = |mut clause: Value| {
            if let Some(filter) = filter {
                clause["filter"] = filter;
            }
            clause
        };
        let mut body = json!({"size": "{{top_k}}", "_source": self.fields.paths()});
        match (&self.vector_field, dialect) {
            (None, _) => {
                let keywords = json!({"multi_match": {
                    "query": "{{query}}",
                    "fields": [self.fields.text, self.fields.title],
                    "type": "most_fields",
                }});
                body["query"] = json!({"bool": with_filter(json!({"must": keywords}))});
            }
            (Some(field), Dialect::OpenSearch) => {
                let knn = with_filter(json!({"vector": "{{vector}}", "k": "{{top_k}}"}));
                body["query"] = json!({"knn": {field: knn}});
            }
            (Some(field), Dialect::Elasticsearch) => {
                body["knn"] = with_filter(json!({
                    "field": field,
                    "query_vector": "{{vector}}",
                    "k": "{{top_k}}",
                }));
            }
        }
        Ok(body)
    }
}

/// A Qdrant collection.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct QdrantConfig {
    url: Url,
    collection: String,
    key: Option<KeyConfig>,
    /// The named vector to search.
    using: Option<String>,
    /// Has Qdrant itself embed the query, with a model such as `qdrant/bm25`.
    model: Option<String>,
    filter: Option<Value>,
    #[serde(default)]
    fields: Fields,
    #[serde(default)]
    origin: Origin,
}

impl QdrantConfig {
    pub(crate) fn open(&self, context: &Context) -> Result<Remote, String> {
        let path = ["collections", &self.collection, "points", "query"];
        let url = joined(&self.url, &path);
        let scheme = Scheme::Header(HeaderName::from_static("api-key"));
        let client = Client::new(url, self.key.as_ref(), scheme, context)?;
        let query = match &self.model {
            Some(model) => json!({"text": "{{query}}", "model": model}),
            None => json!("{{vector}}"),
        };
        let mut body = json!({"query": query, "limit": "{{top_k}}", "with_payload": true});
        if let Some(using) = &self.using {
            body["using"] = json!(using);
        }
        if let Some(filter) = &self.filter {
            body["filter"] = table_or_json(filter)?;
        }
        let search = HttpSearch::new(client, Some(&body), "result.points")?;
        let fields = self.fields.under("payload", "id");
        Remote::new(search, fields, self.origin, context)
    }
}

fn joined(root: &Url, segments: &[&str]) -> Url {
    let mut url = root.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// JSON copied from a service's manual can be pasted as a string, rather than turned into TOML.
fn table_or_json(value: &Value) -> Result<Value, String> {
    match value {
        Value::String(text) => serde_json::from_str(text).map_err(|error| {
            format!("the template is not JSON (placeholders go inside quotes): {error}")
        }),
        table => Ok(table.clone()),
    }
}
