use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;

use super::{Query, RetrieveError, Retriever};
use crate::Passage;

/// Asks several retrievers at once and takes their results in turn, since scores do not compare.
pub(super) struct Interleaved(pub(super) Vec<Arc<dyn Retriever>>);

#[async_trait]
impl Retriever for Interleaved {
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let mut ranked = Vec::new();
        for found in join_all(self.0.iter().map(|each| each.retrieve(query))).await {
            // One failure fails all: the missing results may hold the contradiction.
            ranked.extend(found?.into_iter().enumerate());
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let best_first = ranked.into_iter().map(|(_, passage)| passage);
        Ok(best_first.take(query.top_k).collect())
    }

    fn depends_on_scope(&self) -> bool {
        self.0.iter().any(|each| each.depends_on_scope())
    }

    fn revision(&self) -> u64 {
        let revisions = self.0.iter().map(|each| each.revision());
        revisions.fold(0, |all, one| all.rotate_left(1) ^ one)
    }
}
