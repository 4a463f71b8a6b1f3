//! The layer around an HTTP client that calls a model server, such as llama.cpp.
//!
//! `cargo run --example http_client -- http://127.0.0.1:8080`

use http::Request;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use paidup_layer::attribution::{VerifierConfig, load_verifier};
use paidup_layer::middleware::PendingResult;
use paidup_layer::{Engine, Mode, VerifyLayer};
use serde_json::json;
use tower::{ServiceBuilder, ServiceExt};

#[tokio::main]
async fn main() -> Result<(), tower::BoxError> {
    let server = std::env::args()
        .nth(1)
        .ok_or("give the model server's root URL")?;
    let verifier = load_verifier(&VerifierConfig::default()).await?;
    let engine = Engine::builder(verifier).build().await?;
    let client = ServiceBuilder::new()
        .layer(VerifyLayer::new(engine, Mode::Observe))
        .service(Client::builder(TokioExecutor::new()).build_http());

    let question = json!({"stream": true, "temperature": 0, "max_tokens": 40, "messages": [
        {"role": "system", "content": "Answer from this context only.\n----------------\nThe Harbor Bridge in Velmora opened in 1987."},
        {"role": "user", "content": "When did the Harbor Bridge open?"},
    ]});
    let request = Request::post(format!("{server}/v1/chat/completions"))
        .header("content-type", "application/json")
        .body(Full::<bytes::Bytes>::from(question.to_string()))?;
    let (mut head, body) = client.oneshot(request).await?.into_parts();

    // The stream is not held up. Its result follows once it has been read.
    let pending: PendingResult = head
        .extensions
        .remove()
        .ok_or(format!("the server said {}", head.status))?;
    body.collect().await?;
    for claim in pending
        .get()
        .await
        .ok_or("there was no answer to check")?
        .claims
    {
        println!(
            "{}: {} (confidence {:.2?})",
            claim.status, claim.text, claim.confidence
        );
    }
    Ok(())
}
