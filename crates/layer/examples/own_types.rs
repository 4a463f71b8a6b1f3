//! The layer around a service with request and response types of its own.
//!
//! `cargo run --example own_types`

use std::convert::Infallible;

use http::Extensions;
use paidup_layer::attribution::{VerifierConfig, load_verifier};
use paidup_layer::middleware::Extractor;
use paidup_layer::{Engine, Mode, Passage, Turn, TurnResult, VerifyLayer};
use tower::{ServiceBuilder, ServiceExt};

struct Ask {
    conversation: String,
    question: String,
}

struct Answer {
    text: String,
    retrieved: Vec<Passage>,
    extensions: Extensions,
}

/// Stands in for a pipeline that retrieves well and then answers badly.
async fn pipeline(_ask: Ask) -> Result<Answer, Infallible> {
    Ok(Answer {
        text: "The warranty lasts five years.".into(),
        retrieved: vec!["The warranty lasts two years.".into()],
        extensions: Extensions::new(),
    })
}

struct Pipeline;

impl Extractor<Ask, Answer> for Pipeline {
    fn turn(&self, ask: &Ask) -> Option<Turn> {
        Some(Turn {
            scope: Some(ask.conversation.clone()),
            question: Some(ask.question.clone()),
            ..Turn::default()
        })
    }

    fn complete(&self, turn: &mut Turn, answer: &Answer) {
        turn.evidence.extend_from_slice(&answer.retrieved);
    }

    fn answer<'a>(&self, answer: &'a mut Answer) -> Option<&'a mut String> {
        Some(&mut answer.text)
    }

    fn extensions<'a>(&self, answer: &'a mut Answer) -> &'a mut Extensions {
        &mut answer.extensions
    }
}

#[tokio::main]
async fn main() -> Result<(), tower::BoxError> {
    let verifier = load_verifier(&VerifierConfig::default()).await?;
    let engine = Engine::builder(verifier).build().await?;
    let service = ServiceBuilder::new()
        .layer(VerifyLayer::new(engine, Mode::Annotate).extractor(Pipeline))
        .service_fn(pipeline);

    let ask = Ask {
        conversation: "chat-4".into(),
        question: "How long is the warranty?".into(),
    };
    let answer = service.oneshot(ask).await?;
    for claim in &answer
        .extensions
        .get::<TurnResult>()
        .ok_or("the check failed")?
        .claims
    {
        println!("{}: {}", claim.status, claim.text);
        claim
            .receipts
            .iter()
            .for_each(|receipt| println!("  {}: {}", receipt.stance, receipt.quote));
    }
    Ok(())
}
