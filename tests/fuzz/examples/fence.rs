//! Any prompt is searched for evidence, and its answer is still checked.
#![no_main]

use std::sync::LazyLock;

use paidup_fuzz::{exchange, layer};
use paidup_layer::{Mode, VerifyLayer};
use serde_json::json;

const REPLY: &[u8] = br#"{"choices": [{"index": 0, "message": {"content": "It costs $7."}}]}"#;

static LAYER: LazyLock<VerifyLayer> = LazyLock::new(|| layer(Mode::Observe));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let roles = ["user", "system", "tool"].into_iter().zip(text.split('\0'));
    let messages = roles.map(|(role, content)| json!({"role": role, "content": content}));
    let request = json!({"messages": Vec::from_iter(messages)});
    let (_, result) = exchange(&LAYER, "/chat/completions", &request, REPLY, REPLY.len());
    assert_eq!(result.expect("a result").claims.len(), 1);
});
