//! An endpoint for LiteLLM's generic guardrail API.
//!
//! LiteLLM calls once with the request's messages, and again with only the answer's texts.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Json, Router};
use paidup_layer::ledger::check_name;
use paidup_layer::{Tenant, Turn, VerifyLayer, new_turn_id};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Body, Problem};

/// The memory that requests may hold while the model answers them.
const WAITING_BYTES: u64 = 256 << 20;

/// What LiteLLM sends for a header that it is not told to forward.
const HIDDEN_HEADER: &str = "[present]";

struct Guardrail {
    layer: VerifyLayer,
    waiting: Cache<(Tenant, String), Arc<Waiting>, EvidenceBytes>,
}

/// A request whose answer is still to come.
#[derive(Default)]
struct Waiting {
    turn: Turn,
    /// How many texts have been checked for it: one for each choice, or each look at a stream.
    texts: AtomicUsize,
}

#[derive(Clone)]
struct EvidenceBytes;

impl<Key> Weighter<Key, Arc<Waiting>> for EvidenceBytes {
    fn weight(&self, _: &Key, waiting: &Arc<Waiting>) -> u64 {
        let Turn {
            evidence, question, ..
        } = &waiting.turn;
        let texts = evidence.iter().map(|passage| &passage.text).chain(question);
        texts.map(|text| text.len() as u64 + 256).sum::<u64>() + 2048
    }
}

#[derive(Deserialize)]
struct Call {
    input_type: InputType,
    litellm_call_id: Option<String>,
    /// The caller's session id, or else unique to the call.
    litellm_trace_id: Option<String>,
    model: Option<String>,
    structured_messages: Option<Value>,
    texts: Option<Vec<String>>,
    request_headers: Option<HashMap<String, String>>,
    additional_provider_specific_params: Option<Options>,
}

#[derive(Deserialize)]
struct Options {
    /// Whether to edit the answer rather than refuse it. It is not the default because LiteLLM
    /// ignores edits to most streams, and does not tell us which answers are streamed.
    #[serde(default)]
    rewrite: bool,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum InputType {
    Request,
    Response,
}

/// LiteLLM appends this path to its `api_base`.
pub(crate) fn routes<S>(layer: &VerifyLayer) -> Router<S> {
    let waiting = Cache::with_weighter(1024, WAITING_BYTES, EvidenceBytes);
    Router::new()
        .route("/beta/litellm_basic_guardrail_api", post(check))
        .with_state(Arc::new(Guardrail {
            layer: layer.clone(),
            waiting,
        }))
}

async fn check(
    State(guardrail): State<Arc<Guardrail>>,
    Extension(tenant): Extension<Tenant>,
    Body(call): Body<Call>,
) -> Result<Json<Value>, Problem> {
    let scope = call
        .request_headers
        .and_then(|mut headers| headers.remove("x-paidup-scope"));
    let scope = scope
        .filter(|scope| scope != HIDDEN_HEADER)
        .or(call.litellm_trace_id);
    let id = call.litellm_call_id.unwrap_or_else(new_turn_id);
    check_name("litellm_call_id", &id)?;
    scope
        .iter()
        .try_for_each(|scope| check_name("the scope", scope))?;
    let key = (tenant, id);
    let read = |messages| {
        let turn = guardrail
            .layer
            .read_request(&json!({"model": call.model, "messages": messages}));
        Arc::new(Waiting {
            turn,
            ..Waiting::default()
        })
    };
    if call.input_type == InputType::Request {
        guardrail
            .waiting
            .insert(key, read(call.structured_messages));
        return Ok(Json(json!({"action": "NONE"})));
    }

    let waiting = guardrail.waiting.get(&key).unwrap_or_else(|| {
        if call.structured_messages.is_none() {
            tracing::warn!("LiteLLM sent an answer without its request: set the guardrail's mode to [pre_call, post_call]");
        }
        let waiting = read(call.structured_messages);
        guardrail.waiting.insert(key.clone(), waiting.clone());
        waiting
    });
    let (tenant, id) = key;
    let mut texts = call.texts.unwrap_or_default();
    let mut edited = None;
    for text in texts.iter_mut().filter(|text| !text.trim().is_empty()) {
        let (id, retry_of) = match waiting.texts.fetch_add(1, Ordering::Relaxed) {
            0 => (id.clone(), None),
            earlier => (format!("{id}.{earlier}"), Some(id.clone())),
        };
        let turn = Turn {
            id: Some(id),
            scope: scope.clone(),
            retry_of,
            answer: text.clone(),
            ..waiting.turn.clone()
        };
        if let Some(replacement) = guardrail.layer.review(&tenant, turn).await.replacement {
            *text = edited.insert(replacement).clone();
        }
    }
    let rewrites = call
        .additional_provider_specific_params
        .is_some_and(|options| options.rewrite);
    Ok(Json(match edited {
        None => json!({"action": "NONE"}),
        Some(_) if rewrites => json!({"action": "GUARDRAIL_INTERVENED", "texts": texts}),
        Some(answer) => json!({"action": "BLOCKED", "blocked_reason": answer}),
    }))
}
