//! The layer around an axum router that serves Chat Completions.
//!
//! `cargo run --example axum_router`

use axum::routing::post;
use axum::{Json, Router};
use paidup_layer::attribution::{VerifierConfig, load_verifier};
use paidup_layer::{Engine, Mode, VerifyLayer};
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Stands in for a model that misreads its context.
async fn complete() -> Json<Value> {
    let answer = "Shipping takes two days. The warranty lasts five years.";
    Json(json!({"choices": [{"index": 0, "message": {"role": "assistant", "content": answer}}]}))
}

#[tokio::main]
async fn main() -> Result<(), tower::BoxError> {
    let verifier = load_verifier(&VerifierConfig::default()).await?;
    let engine = Engine::builder(verifier).build().await?;
    let app = Router::new()
        .route("/v1/chat/completions", post(complete))
        .layer(VerifyLayer::new(engine, Mode::Block));

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1/chat/completions", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());

    let request = json!({"messages": [
        {"role": "system", "content": "<context>\nShipping takes two days. The warranty lasts two years.\n</context>"},
        {"role": "user", "content": "What are the terms?"},
    ]});
    let response = reqwest::Client::builder()
        .no_proxy()
        .build()?
        .post(url)
        .json(&request)
        .send()
        .await?;
    let reply: Value = response.json().await?;
    println!("{}", reply["choices"][0]["message"]["content"]);
    Ok(())
}
