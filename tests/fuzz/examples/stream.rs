//! Any stream, however it is cut, passes `observe` unchanged and comes to an end in `block`.
#![no_main]

use std::sync::LazyLock;

use paidup_fuzz::{exchange, layer};
use paidup_layer::{Mode, VerifyLayer};
use serde_json::json;

static OBSERVE: LazyLock<VerifyLayer> = LazyLock::new(|| layer(Mode::Observe));
static BLOCK: LazyLock<VerifyLayer> = LazyLock::new(|| layer(Mode::Block));

libfuzzer_sys::fuzz_target!(|reply: &[u8]| {
    let request = json!({"stream": true, "paidup": {"evidence": ["The warranty lasts 2 years."]}});
    let size = 1 + reply.len() % 97;
    for path in ["/chat/completions", "/responses", "/v1/messages"] {
        assert_eq!(exchange(&OBSERVE, path, &request, reply, size).0, reply);
        exchange(&BLOCK, path, &request, reply, size);
    }
});
