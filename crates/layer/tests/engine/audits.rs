//! Triggers, budgets, reuse and failure.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use paidup_layer::gate::Gate;
use paidup_layer::*;

use crate::support::*;

#[tokio::test]
async fn with_no_retriever_the_application_is_asked_and_answers() {
    let rig = Rig::literal(|engine| engine).await;
    let asked = rig.claim(with_id("t-1", turn("a", TWO_YEARS, &[]))).await;
    assert_eq!(audit(&asked), Some((Trigger::Gate, Outcome::Requested)));
    assert!(asked.audit.unwrap().query.unwrap().contains("warranty"));

    // The claim's own audit comes before any echo of it.
    let answer = async |text: &str| {
        rig.engine
            .answer_audits(&rig.tenant, "t-1", vec![text.into()])
            .await
            .unwrap()
    };
    let answered = answer(TWO_YEARS).await;
    let claim = &answered.claims[0];
    assert_eq!(
        (claim.status_before_audit, claim.status),
        (Status::Unpaid, Status::Paid)
    );
    assert_eq!(audit(claim), Some((Trigger::Gate, Outcome::Paid)));
    assert_eq!(answer(FIVE_YEARS).await, answered);
    assert_eq!(rig.say("a", TWO_YEARS, &[]).await.status, Status::Paid);
}

#[tokio::test]
async fn a_failed_audit_pays_nothing_and_stays_due() {
    let shelf = Shelf::holding([page("terms#2", TWO_YEARS)]);
    let mut settings = settings();
    settings.gate.live = Gate::Threshold;
    let rig = Rig::literal(|engine| engine.retriever(shelf.clone()).settings(settings)).await;
    let stated = |confidence| Turn {
        confidence: Some(confidence),
        ..turn("a", TWO_YEARS, &[])
    };

    shelf.valve.broken.store(true, SeqCst);
    let failed = rig.claim(stated(0.5)).await;
    assert_eq!(
        (failed.status, audit(&failed)),
        (Status::Unpaid, Some((Trigger::Gate, Outcome::Failed)))
    );
    assert!(rig.belief(&failed).await.belief.due_since.is_some());

    shelf.valve.broken.store(false, SeqCst);
    let retried = rig.claim(stated(0.99)).await;
    assert!(!retried.gate.unwrap().fired);
    assert_eq!(audit(&retried), Some((Trigger::Gate, Outcome::Paid)));
}

#[tokio::test]
async fn concurrent_turns_about_one_belief_share_one_retrieval() {
    // Of unknown origin and in the claim's own words, so a careless order would make it an echo.
    let shelf = Shelf::holding([TWO_YEARS.into()]);
    let rig = Rig::literal(|engine| engine.retriever(shelf.clone())).await;
    let shut = shelf.valve.shut().await;
    let turns: Vec<_> = (0..50)
        .map(|n| rig.start(turn(&format!("chat-{n}"), TWO_YEARS, &[])))
        .collect();
    while rig.decisions().await.len() < 50 {
        tokio::task::yield_now().await;
    }
    drop(shut);
    for turn in turns {
        assert_eq!(turn.await.unwrap().unwrap().claims[0].status, Status::Paid);
    }
    assert_eq!(shelf.calls(), 1);
}

#[tokio::test]
async fn passages_are_reused_across_scopes_only_if_the_retriever_ignores_the_scope() {
    for (per_scope, calls) in [(false, 1), (true, 2)] {
        let shelf = Shelf::holding([page("terms#2", TWO_YEARS)]);
        shelf.per_scope.store(per_scope, SeqCst);
        let rig = Rig::literal(|engine| engine.retriever(shelf.clone())).await;
        rig.say("a", FIVE_YEARS, &[]).await;
        let second = rig.say("b", FIVE_YEARS, &[]).await;
        assert_eq!(
            (second.status, second.audit.unwrap().reused),
            (Status::Refuted, !per_scope)
        );
        assert_eq!(shelf.calls(), calls);
    }
}

#[tokio::test]
async fn a_repeat_audit_looks_deeper_and_a_fruitless_one_is_made_again_in_time() {
    let filler = |count| (0..count).map(|n| page(&format!("faq#{n}"), SHIPPING));
    let shelf = Shelf::holding(filler(5).chain([page("terms#2", TWO_YEARS)]));
    let rig = Rig::literal(|engine| engine.retriever(shelf.clone())).await;
    assert_eq!(rig.say("a", FIVE_YEARS, &[]).await.status, Status::Unpaid);
    assert_eq!(rig.say("b", FIVE_YEARS, &[]).await.status, Status::Refuted);

    shelf.restock(filler(100));
    for _ in 0..10 {
        rig.say("a", TWO_YEARS, &[]).await;
    }
    assert_eq!(shelf.calls(), 2 + 3);
    shelf.restock([page("terms#2", TWO_YEARS)]);
    rig.wait(Duration::from_mins(5));
    assert_eq!(rig.say("a", TWO_YEARS, &[]).await.status, Status::Paid);
}

#[tokio::test]
async fn second_opinions_come_at_doubling_counts_and_stay_due() {
    let shelf = Shelf::holding([page("terms#2", TWO_YEARS)]);
    let mut settings = settings();
    settings.audit.reuse_for = Duration::ZERO;
    let rig = Rig::literal(|engine| engine.retriever(shelf.clone()).settings(settings)).await;
    let mut audited = Vec::new();
    for count in 1..=45 {
        shelf.valve.broken.store(count == 10, SeqCst);
        let claim = rig
            .say(
                &format!("chat-{count}"),
                TWO_YEARS,
                &[page("terms#2", TWO_YEARS)],
            )
            .await;
        assert_eq!(claim.status, Status::Paid);
        audited.extend(audit(&claim).map(|(trigger, _)| (count, trigger)));
    }
    assert_eq!(
        audited,
        [5, 10, 11, 20, 40].map(|count| (count, Trigger::SecondOpinion))
    );
    assert!(
        shelf
            .queries
            .lock()
            .unwrap()
            .iter()
            .all(|query| query.exclude == ["terms#2"])
    );
}

#[tokio::test]
async fn a_spot_check_reaches_a_paid_belief() {
    let mut settings = settings();
    settings.gate.spot_check = 1.0;
    let shelf = Shelf::holding([page("terms#2", TWO_YEARS)]);
    let rig = Rig::literal(|engine| engine.retriever(shelf).settings(settings)).await;
    let claim = rig.say("a", FIVE_YEARS, &[page("faq#1", FIVE_YEARS)]).await;
    assert_eq!(claim.status_before_audit, Status::Paid);
    assert_eq!(
        audit(&claim),
        Some((Trigger::SpotCheck, Outcome::Contested))
    );
}

#[tokio::test]
async fn within_a_turns_budget_the_longest_wait_goes_first() {
    let mut settings = settings();
    settings.audit.per_turn = 1;
    let rig = Rig::literal(|engine| engine.retriever(Shelf::holding([])).settings(settings)).await;
    let answer = format!("{SHIPPING} {FIVE_YEARS} Returns are free of charge.");
    for served in 0..3 {
        rig.wait(Duration::from_mins(10));
        let claims = rig.check(turn("a", &answer, &[])).await.unwrap().claims;
        for (place, claim) in claims.iter().enumerate() {
            let expected = if place == served {
                Outcome::NothingFound
            } else {
                Outcome::Deferred
            };
            assert_eq!(
                audit(claim),
                Some((Trigger::Gate, expected)),
                "turn {served}, claim {place}"
            );
        }
    }
}
