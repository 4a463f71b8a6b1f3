//! From settings to an engine.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use paidup_attribution::{VerifierConfig, load_verifier};
use paidup_layer::retriever::{OpenOptions, Progress, RetrieverConfig};
use paidup_layer::{Engine, EngineBuilder};
use paidup_ledger::store::{PostgresStore, SqliteStore, Store};

use crate::config::Config;

/// The seed of runs that keep no state, so that the same input gives the same ids and draws.
pub(crate) const REPEATABLE_SEED: [u8; 32] = [0; 32];

#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// Of a ledger that exists, and may be in use.
    Read,
    Write,
}

pub(crate) async fn open_store(config: &Config, access: Access) -> Result<Arc<dyn Store>> {
    if let Some(url) = &config.database {
        let store = match access {
            Access::Read => PostgresStore::open_read_only(url).await,
            Access::Write => PostgresStore::open(url).await,
        };
        return Ok(Arc::new(
            store.context("cannot open the ledger in --database")?,
        ));
    }
    let folder = config.data_folder()?;
    let shown = folder.display();
    let store = match access {
        Access::Read => SqliteStore::open_read_only(&folder).with_context(|| {
            format!("cannot read a ledger in {shown} (give the server's --data-dir)")
        }),
        Access::Write => {
            SqliteStore::open(&folder).with_context(|| format!("cannot open the ledger in {shown}"))
        }
    }?;
    tracing::info!("the ledger is in {shown}");
    Ok(Arc::new(store))
}

/// Opens the retrievers and loads the verifier. A corpus keeps its index in `index_dir`.
pub(crate) async fn engine_builder(
    verifier: &VerifierConfig,
    retrieval: &RetrieverConfig,
    index_dir: Option<PathBuf>,
) -> Result<EngineBuilder> {
    let style =
        ProgressStyle::with_template("Indexing the corpus {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let progress = move |progress: Progress| {
        bar.set_length(progress.total_bytes);
        bar.set_position(progress.done_bytes);
    };
    let options = OpenOptions {
        index_dir,
        progress: Some(Box::new(progress)),
        trace_headers: crate::telemetry::pass_on_trace,
        ..OpenOptions::default()
    };
    let retriever = retrieval.open(options).await?;

    let builder = Engine::builder(
        load_verifier(verifier)
            .await
            .context("cannot load the verifier")?,
    );
    Ok(match retriever {
        Some(retriever) => builder.retriever(retriever),
        None => builder,
    })
}
