//! Made-up turns, written through the ledger's public interface.

use std::sync::Arc;
use std::time::Duration;

use paidup_gate::Policy;
use paidup_ledger::store::Store;
use paidup_ledger::{
    Arrived, AuditReport, ClaimDraft, ClaimResult, Doubt, Found, Ledger, Phrasing, Reason, Rules,
    Tenant, Timestamp, TurnDraft,
};

pub(crate) async fn open(store: impl Store) -> Ledger {
    let rules = Rules {
        policy: Policy {
            alpha: 0.2,
            spot_check: 0.05,
            ..Policy::default()
        },
        receipt_ttl: Duration::ZERO,
        trust_user: false,
        second_opinion_after: 0,
        search_depth: 2,
        reuse_for: Duration::from_secs(600),
    };
    Ledger::open(Arc::new(store), rules, [1; 32]).await.unwrap()
}

/// A number under `bound` that looks random, and is the same on every run.
pub(crate) fn pick(bound: u64, key: impl std::fmt::Debug) -> u64 {
    let hash = blake3::hash(format!("{key:?}").as_bytes());
    u64::from_le_bytes(*hash.as_bytes().first_chunk().unwrap()) % bound
}

/// Decides and audits turn `number`. Half of all turns share the scope `big`.
pub(crate) async fn write_turn(
    ledger: &Ledger,
    number: u64,
    claims: u64,
    beliefs: u64,
    at: Timestamp,
) {
    let tenant = Tenant::default();
    let scope = match pick(2, ("scope", number)) {
        0 => "big".to_owned(),
        _ => format!("chat-{}", number / 8),
    };
    let mut ticket = ledger.ticket(&tenant, number.to_string(), scope);
    let body = ticket.turn_digest();
    ledger
        .intake(&mut ticket, body, Vec::new(), Vec::new(), at)
        .await
        .unwrap();
    let claim = |place: u64| {
        let text = format!("Fact {} holds.", pick(beliefs, (number, place)));
        let mut result = ClaimResult::not_a_claim(text.clone(), 0, text.len());
        let percent = pick(110, ("confidence", number, place));
        result.confidence = (percent <= 100).then_some(percent as f64 / 100.0);
        let draft = ClaimDraft {
            wording: ledger.wording(
                &ticket,
                &Phrasing {
                    identity: text.to_string(),
                    self_contained: true,
                    ..Phrasing::default()
                },
            ),
            query: text.clone(),
            statement: text,
            matched: None,
            samples_agree: None,
            found: Vec::new(),
            rejudged: Vec::new(),
            doubt: match place % 7 {
                6 => Doubt::Unchecked(Reason::TimedOut, None),
                _ => Doubt::Unpaid(Reason::NoEvidence),
            },
            verifier_seconds: 0.013,
        };
        (result, Some(draft))
    };
    let draft = TurnDraft {
        continues: false,
        body,
        model: [Some("small"), Some("large"), None][pick(3, number) as usize].map(Into::into),
        question: None,
        answer: String::new(),
        evidence: Vec::new(),
        retry_of: None,
        claims: (0..claims).map(claim).collect(),
        retrieval: Some((0, Box::new(|order| order.claim % 5 != 4))),
    };
    let Arrived::New(decided) = ledger.decide(&ticket, draft, at).await.unwrap() else {
        panic!("turn {number} was written twice");
    };
    let reports = decided.orders.into_iter().map(|order| AuditReport {
        order,
        found: Ok(Found::default()),
        reused: false,
        verifier_seconds: 0.07,
    });
    ledger.settle(&ticket, reports.collect(), at).await.unwrap();
}
