use std::sync::Arc;

use paidup_layer::retriever::{OpenOptions, RetrieverConfig};
use paidup_layer::{Passage, Query, Retriever};

pub(crate) const KEY: &str = "s3cret-k3y";

/// Opens a `[retrieval]` table. `KEY` is in the environment, beside the process's own.
pub(crate) async fn open(table: &str) -> Result<Arc<dyn Retriever>, String> {
    let config: RetrieverConfig = toml::from_str(table).map_err(|error| error.to_string())?;
    let options = OpenOptions {
        environment: Box::new(|name| match name {
            "KEY" => Some(format!("{KEY}\n")),
            _ => std::env::var(name).ok(),
        }),
        ..OpenOptions::default()
    };
    let opened = config.open(options).await;
    Ok(opened.map_err(|error| error.to_string())?.unwrap())
}

pub(crate) fn query(text: &str, top_k: usize, exclude: &[&str]) -> Query {
    Query {
        query: text.into(),
        top_k,
        exclude: exclude.iter().map(|&id| id.into()).collect(),
        tenant: "acme".into(),
        scope: "chat-4".into(),
    }
}

pub(crate) fn ids(passages: &[Passage]) -> Vec<&str> {
    passages
        .iter()
        .map(|it| it.id.as_deref().unwrap())
        .collect()
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T, impl ToString>, cause: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(cause), "{cause:?} is not in {message:?}");
    assert!(!message.contains(KEY), "the key is in {message:?}");
}
