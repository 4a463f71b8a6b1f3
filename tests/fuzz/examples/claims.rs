//! Any text splits into claims that tile it, and that later text cannot change.
#![no_main]

use paidup_layer::attribution::{
    Evidence, PassageText, audit_query, identity, settled_len, split_claims,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let (answer, question) = match text.split_once('\0') {
        Some((answer, question)) => (answer, Some(question)),
        None => (&*text, None),
    };
    let claims = split_claims(answer, question);
    assert!(claims.is_sorted_by(|a, b| a.bytes.end <= b.bytes.start));
    for claim in &claims {
        assert_eq!(answer[claim.bytes.clone()], claim.text);
        identity(claim);
        audit_query(claim, question);
    }
    let settled = settled_len(&answer[..answer.floor_char_boundary(answer.len() * 2 / 3)]);
    assert!(claims.starts_with(&split_claims(&answer[..settled], question)));
    Evidence::new([PassageText {
        title: question,
        text: answer,
    }]);
});
