//! The engine with a verifier and a retriever of your own. It needs no model.
//!
//! `cargo run --example own_parts`

use std::sync::Arc;

use paidup_layer::{
    Engine, Origin, Passage, Query, RetrieveError, Retriever, Tenant, Turn, Verdict, Verifier,
    VerifyError, async_trait,
};

/// For answers that must quote their source: only the very words pay, and nothing refutes.
struct Verbatim;

#[async_trait]
impl Verifier for Verbatim {
    fn name(&self) -> &str {
        "verbatim-1"
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        Ok(Verdict {
            supports: premise.contains(claim).into(),
            contradicts: 0.0,
        })
    }
}

/// A handbook so short that every search returns all that it has not returned before.
struct Handbook(Vec<(&'static str, &'static str)>);

#[async_trait]
impl Retriever for Handbook {
    async fn retrieve(&self, query: &Query) -> Result<Vec<Passage>, RetrieveError> {
        let unread = self
            .0
            .iter()
            .filter(|(id, _)| !query.exclude.iter().any(|read| read == id));
        let passages = unread.map(|&(id, text)| Passage {
            id: Some(id.into()),
            origin: Origin::Source,
            ..text.into()
        });
        Ok(passages.take(query.top_k).collect())
    }
}

#[tokio::main]
async fn main() -> Result<(), tower::BoxError> {
    let handbook = Handbook(vec![
        ("shipping", "Shipping takes two days."),
        ("warranty", "The warranty lasts two years."),
    ]);
    let engine = Engine::builder(Arc::new(Verbatim))
        .retriever(Arc::new(handbook))
        .build()
        .await?;

    // The turn brings no evidence, so both claims are audited.
    let turn = Turn {
        answer: "The warranty lasts two years. Returns are free for members.".into(),
        ..Turn::default()
    };
    for claim in engine.check(&Tenant::default(), turn).await?.claims {
        println!(
            "{}, then {}: {}",
            claim.status_before_audit, claim.status, claim.text
        );
    }
    Ok(())
}
