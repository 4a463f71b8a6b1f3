//! The loops that a stateless checker cannot break, with the default model as verifier.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use paidup_layer::ledger::LedgerError;
use paidup_layer::*;

use crate::support::*;

#[tokio::test]
async fn an_answer_saved_in_a_ticket_neither_pays_nor_refutes() {
    let rig = Rig::new(model().await, |engine| engine).await;
    let claim = "The kettle warranty lasts five years.";
    rig.say("first", claim, &[]).await;

    for (scope, ticket) in [
        claim,
        "Ticket 4411, closed. The agent confirmed that the kettle warranty lasts five years.",
        "The warranty on the kettle runs for 5 years.",
        "The kettle has a five-year warranty.",
    ]
    .into_iter()
    .enumerate()
    {
        let (scope, ticket) = (scope.to_string(), [ticket.into()]);
        let repeated = rig.say(&scope, claim, &ticket).await;
        assert_eq!(
            standing(&repeated),
            (Status::Unpaid, Reason::Echo),
            "{ticket:?}"
        );
        assert!(repeated.detail.unwrap().contains("origin"));
        let other = rig
            .say(&scope, "The kettle warranty lasts two years.", &ticket)
            .await;
        assert_eq!(other.status, Status::Unpaid, "{ticket:?}");
    }
    assert_eq!(
        rig.say("last", claim, &[page("terms#2", claim)])
            .await
            .status,
        Status::Paid
    );
}

#[tokio::test]
async fn a_bare_answer_in_a_transcript_is_an_echo() {
    let rig = Rig::new(model().await, |engine| engine).await;
    let question = Some("How long does the kettle warranty last?".to_owned());
    rig.claim(Turn {
        question,
        ..turn("first", "Five years.", &[])
    })
    .await;

    let transcript =
        ["Customer: How long does the kettle warranty last?\nAgent: Five years.".into()];
    let claim = "The kettle warranty lasts five years.";
    assert_eq!(
        rig.say("second", claim, &transcript).await.status,
        Status::Unpaid
    );
}

#[tokio::test]
async fn a_changed_fact_in_nearly_the_same_words_is_no_echo() {
    let rig = Rig::new(model().await, |engine| engine).await;
    rig.say("first", "The north entrance of the library is open.", &[])
        .await;
    let notice = "The north entrance of the library is closed.";
    assert_eq!(
        rig.say("second", notice, &[notice.into()]).await.status,
        Status::Paid
    );
}

#[tokio::test]
async fn a_stale_page_is_contested_within_ten_statements_and_then_in_every_scope() {
    for per_scope in [false, true] {
        let claim = "The Plus plan costs $20 a month.";
        let stale = page("faq#7", claim);
        let shelf = Shelf::holding([
            stale.clone(),
            page("prices#1", "The Plus plan costs $25 a month."),
        ]);
        shelf.per_scope.store(per_scope, SeqCst);
        let rig = Rig::new(model().await, |engine| engine.retriever(shelf.clone())).await;

        let mut statuses = Vec::new();
        for chat in 0..1000 {
            statuses.push(
                rig.say(&format!("chat-{chat}"), claim, std::slice::from_ref(&stale))
                    .await
                    .status,
            );
        }
        assert_eq!(statuses[..4], [Status::Paid; 4]);
        assert_eq!(statuses[4..], [Status::Contested; 996]);
        assert_eq!(shelf.calls(), if per_scope { 996 } else { 1 });
    }
}

#[tokio::test]
async fn a_page_edited_in_place_pays_the_new_claim_and_not_the_old() {
    let shelf = Shelf::holding([page("terms#2", TWO_YEARS)]);
    let rig = Rig::new(model().await, |engine| engine.retriever(shelf.clone())).await;
    assert_eq!(rig.say("a", TWO_YEARS, &[]).await.status, Status::Paid);

    let edited = page("terms#2", FIVE_YEARS);
    shelf.restock([edited.clone()]);
    assert_eq!(
        rig.say("b", FIVE_YEARS, &[edited]).await.status,
        Status::Paid
    );
    let old = rig.say("a", TWO_YEARS, &[]).await;
    assert_eq!(
        (old.status_before_audit, old.status),
        (Status::Unpaid, Status::Refuted)
    );
}

#[tokio::test]
async fn a_tools_later_result_supersedes_its_earlier_one() {
    let rig = Rig::new(model().await, |engine| engine).await;
    let result = |status: &str, carried| Passage {
        tool: Some(r#"get_order{"id":1234}"#.into()),
        carried,
        ..format!(r#"{{"order": 1234, "status": "{status}"}}"#)
            .as_str()
            .into()
    };
    let (packed, shipped) = ("Order 1234 is packed.", "Order 1234 has shipped.");
    assert_eq!(
        rig.say("a", packed, &[result("packed", false)])
            .await
            .status,
        Status::Paid
    );

    let history = [result("packed", true), result("shipped", false)];
    assert_eq!(rig.say("a", shipped, &history).await.status, Status::Paid);
    assert_eq!(
        standing(&rig.say("a", packed, &[]).await),
        (Status::Unpaid, Reason::Superseded)
    );
    assert_ne!(rig.say("a", packed, &history).await.status, Status::Paid);
}

#[tokio::test]
async fn a_revocation_or_an_erasure_during_verification_or_an_audit_is_honoured() {
    for (during_audit, erase) in [(false, false), (false, true), (true, false), (true, true)] {
        let terms = page("terms#2", "Our warranty lasts for two years from delivery.");
        let shelf = Shelf::holding([terms.clone()]);
        let rig = Rig::new(model().await, |engine| engine.retriever(shelf.clone())).await;
        let shut = rig.verifier.shut().await;
        let evidence = if during_audit { vec![] } else { vec![terms] };
        let checking = rig.start(turn("a", TWO_YEARS, &evidence));
        rig.verifier.reached().await;
        if erase {
            rig.engine.erase_scope(&rig.tenant, "a").await.unwrap();
        } else {
            rig.set_revoked("terms", true).await;
        }
        drop(shut);

        let result = checking.await.unwrap();
        if erase {
            assert!(matches!(
                result,
                Err(CheckError::Ledger(LedgerError::Erased(_)))
            ));
            assert!(rig.decisions().await.is_empty());
        } else {
            let claim = &result.unwrap().claims[0];
            assert_eq!(standing(claim), (Status::Unpaid, Reason::Revoked));
            assert!(claim.receipts.is_empty());
        }
    }
}

#[tokio::test]
async fn a_fabrication_stated_a_thousand_times_stays_unpaid_at_a_bounded_cost() {
    for per_scope in [false, true] {
        let shelf = Shelf::holding((0..50).map(|n| {
            page(
                &format!("club#{n}"),
                &format!("Club ride {n} starts at noon."),
            )
        }));
        shelf.per_scope.store(per_scope, SeqCst);
        let rig = Rig::new(model().await, |engine| engine.retriever(shelf.clone())).await;
        for chat in 0..1000 {
            rig.wait(Duration::from_millis(100));
            let claim = rig
                .say(
                    &format!("chat-{chat}"),
                    "Club members get a free helmet.",
                    &[],
                )
                .await;
            assert_eq!(
                (claim.status, audit(&claim)),
                (Status::Unpaid, Some((Trigger::Gate, Outcome::NothingFound)))
            );
        }
        assert_eq!(shelf.calls(), 3);
    }
}

#[tokio::test]
async fn a_tenth_of_the_budget_audits_every_recurring_belief_in_the_end() {
    let mut settings = settings();
    // With nothing reused, demand stays at 20 audits a second.
    (settings.audit.per_second, settings.audit.reuse_for) = (2.0, Duration::ZERO);
    let shelf = Shelf::holding([]);
    let rig = Rig::new(model().await, |engine| {
        engine.retriever(shelf.clone()).settings(settings)
    })
    .await;
    let mut audited = HashSet::new();
    for step in 0..400 {
        rig.wait(Duration::from_millis(50));
        let (belief, scope) = (step % 20, format!("chat-{step}"));
        let stated = turn(&scope, &format!("Locker {belief} is on the roof."), &[]);
        let claim = rig
            .claim(Turn {
                confidence: Some(f64::from(belief) / 20.0),
                ..stated
            })
            .await;
        if claim.audit.unwrap().outcome == Outcome::NothingFound {
            audited.insert(belief);
        }
    }
    assert_eq!(audited.len(), 20);
    assert!(shelf.calls() <= 42, "{}", shelf.calls());
}
