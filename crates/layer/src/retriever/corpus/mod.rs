//! The built-in corpus: files on disk, searched by BM25 and watched for changes.

mod chunk;
mod files;
mod index;
mod sync;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use self::index::Index;
use self::sync::Synchronizer;
use super::{Progress, Query, RetrieveError, Retriever};
use crate::Passage;

/// After looking for changes, rest this many times as long, so a huge folder costs 5% of a core.
const REST_FACTOR: u32 = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CorpusConfig {
    pub(super) path: Option<PathBuf>,
    /// How often to look for changed files. Zero means never.
    #[serde(with = "humantime_serde")]
    reload: Duration,
}

impl Default for CorpusConfig {
    fn default() -> Self {
        Self {
            path: None,
            reload: Duration::from_secs(2),
        }
    }
}

impl CorpusConfig {
    pub(super) async fn open(
        &self,
        index_dir: Option<PathBuf>,
        progress: Option<Box<dyn FnMut(Progress) + Send>>,
    ) -> Result<Corpus, String> {
        let root = self.path.clone().ok_or("`path` is missing")?;
        let first_sync = spawn_blocking(move || {
            let index = Arc::new(Index::open(index_dir.as_deref())?);
            let mut progress = progress.unwrap_or_else(|| Box::new(|_| {}));
            let synchronizer = Synchronizer::start(root, Arc::clone(&index), &mut progress)?;
            Ok::<_, String>((index, synchronizer))
        });
        let (index, synchronizer) = first_sync.await.map_err(|error| error.to_string())??;
        let watcher = (!self.reload.is_zero())
            .then(|| AbortOnDropHandle::new(tokio::spawn(watch(synchronizer, self.reload))));
        Ok(Corpus {
            index,
            _watcher: watcher,
        })
    }
}

/// Polls, since change notifications miss network mounts and swapped symbolic links.
async fn watch(mut synchronizer: Synchronizer, interval: Duration) {
    let mut rest = interval;
    loop {
        sleep(rest).await;
        let started = Instant::now();
        let reload = spawn_blocking(move || (synchronizer.reload(), synchronizer));
        let Ok((changed, returned)) = reload.await else {
            return;
        };
        synchronizer = returned;
        rest = interval;
        if !changed {
            rest = rest.max(started.elapsed() * REST_FACTOR);
        }
    }
}

pub(super) struct Corpus {
    index: Arc<Index>,
    _watcher: Option<AbortOnDropHandle<()>>,
}

#[async_trait]
impl Retriever for Corpus {
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let failed = |cause: String| RetrieveError::Transient(format!("the corpus index: {cause}"));
        let (index, query) = (Arc::clone(&self.index), query.clone());
        let found = spawn_blocking(move || index.search(&query)).await;
        let found = found.map_err(|error| failed(error.to_string()))?;
        found.map_err(|error| failed(error.to_string()))
    }

    fn depends_on_scope(&self) -> bool {
        false
    }

    fn revision(&self) -> u64 {
        self.index.revision()
    }
}
