//! The ledger's rules. Each runs against every store.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use paidup_layer::gate::Gate;
use paidup_layer::ledger::{BeliefFilter, DecisionFilter, LedgerError, Ruling};
use paidup_layer::*;

use crate::place::on_every_store;
use crate::support::*;

on_every_store!(with_rig:
    only_evidence_about_the_claim_pays,
    paid_and_free_add_up_to_the_confidence,
    the_model_and_the_user_do_not_pay,
    what_was_seen_or_written_before_the_claim_is_no_echo,
    a_claim_about_one_conversation_echoes_only_there,
    the_same_quote_pays_once_and_history_renews_nothing,
    a_receipt_counts_in_its_scope_and_can_be_contradicted,
    a_revoked_source_counts_again_when_reinstated,
    doubt_never_pays,
    near_misses_are_different_beliefs,
    a_retry_counts_once_and_another_body_conflicts,
    a_ruling_overrides_the_verifier_until_it_is_withdrawn,
    erasure_takes_the_text_and_leaves_the_fingerprint,
    nothing_crosses_tenants,
    pages_cover_every_row_once,
    a_streamed_turn_is_one_turn,
);

async fn only_evidence_about_the_claim_pays(rig: Rig) {
    let sure = Turn {
        confidence: Some(1.0),
        samples: vec![FIVE_YEARS.into()],
        ..turn("a", FIVE_YEARS, &[])
    };
    let bare = rig.claim(sure).await;
    assert_eq!(standing(&bare), (Status::Unpaid, Reason::NoEvidence));
    assert!(bare.gate.unwrap().fired);
    assert!(
        !bare.shadows[&Gate::Threshold].unwrap().fired
            && !bare.shadows[&Gate::Agreement].unwrap().fired
    );

    let cited = rig
        .say(
            "a",
            "The warranty lasts five years [1].",
            &[page("faq#1", SHIPPING)],
        )
        .await;
    assert_eq!(standing(&cited), (Status::Unpaid, Reason::NotSupported));
    assert_eq!(cited.belief, bare.belief);
    assert_eq!(cited.shadows[&Gate::Threshold], None);
}

async fn paid_and_free_add_up_to_the_confidence(rig: Rig) {
    let evidence = [
        page("terms#2", TWO_YEARS),
        page("faq#1", "Our warranty lasts two years in all."),
    ];
    for confidence in [None, Some(0.0), Some(0.6), Some(1.0)] {
        let claim = rig
            .claim(Turn {
                confidence,
                ..turn("a", TWO_YEARS, &evidence)
            })
            .await;
        let whole = confidence.unwrap_or(1.0);
        assert_eq!((claim.status, claim.confidence), (Status::Paid, confidence));
        assert_eq!(claim.paid, whole.min(claim.receipts[0].strength));
        assert_eq!(claim.free, whole - claim.paid);
    }
}

async fn the_model_and_the_user_do_not_pay(rig: Rig) {
    for (origin, reason) in [
        (Origin::Model, Reason::Echo),
        (Origin::User, Reason::UserSaid),
    ] {
        let said = [Passage {
            origin,
            ..FIVE_YEARS.into()
        }];
        assert_eq!(
            standing(&rig.say("a", FIVE_YEARS, &said).await),
            (Status::Unpaid, reason)
        );
        assert_eq!(rig.say("a", TWO_YEARS, &said).await.status, Status::Unpaid);
    }
    assert_eq!(
        rig.say("b", FIVE_YEARS, &[FIVE_YEARS.into()]).await.reason,
        Reason::Echo
    );
}

async fn what_was_seen_or_written_before_the_claim_is_no_echo(rig: Rig) {
    rig.say("a", SHIPPING, &[TWO_YEARS.into()]).await;
    rig.say("b", TWO_YEARS, &[]).await;
    assert_eq!(
        rig.say("c", TWO_YEARS, &[TWO_YEARS.into()]).await.status,
        Status::Paid
    );

    let written = |seconds| {
        let created_at = Some(rig.engine.now() + jiff::SignedDuration::from_secs(seconds));
        [Passage {
            created_at,
            ..SHIPPING.into()
        }]
    };
    assert_eq!(
        rig.say("d", SHIPPING, &written(1)).await.reason,
        Reason::Echo
    );
    assert_eq!(
        rig.say("e", SHIPPING, &written(-1)).await.status,
        Status::Paid
    );
}

async fn a_claim_about_one_conversation_echoes_only_there(rig: Rig) {
    let shipped = "Your order has shipped.";
    let first = rig.say("ours", shipped, &[]).await;
    let theirs = rig.say("theirs", shipped, &[shipped.into()]).await;
    assert_eq!(theirs.status, Status::Paid);
    assert_ne!(theirs.belief, first.belief);
    assert_eq!(
        rig.say("ours", shipped, &[shipped.into()]).await.reason,
        Reason::Echo
    );
}

async fn the_same_quote_pays_once_and_history_renews_nothing(rig: Rig) {
    let first = rig.say("a", TWO_YEARS, &[page("terms#2", TWO_YEARS)]).await;
    assert!(first.receipts[0].new);

    rig.wait(Duration::from_hours(20));
    let rechunked = page("copy#9", &format!("{SHIPPING} {TWO_YEARS}"));
    let again = rig
        .say("a", TWO_YEARS, std::slice::from_ref(&rechunked))
        .await;
    assert_eq!((again.receipts.len(), again.receipts[0].new), (1, false));

    let carried = [Passage {
        carried: true,
        ..rechunked
    }];
    rig.wait(Duration::from_hours(20));
    assert_eq!(rig.say("a", TWO_YEARS, &carried).await.status, Status::Paid);
    rig.wait(Duration::from_hours(5));
    assert_eq!(
        standing(&rig.say("a", TWO_YEARS, &carried).await),
        (Status::Unpaid, Reason::Expired)
    );
}

async fn a_receipt_counts_in_its_scope_and_can_be_contradicted(rig: Rig) {
    rig.say("a", TWO_YEARS, &[page("terms#2", TWO_YEARS)]).await;
    assert_eq!(rig.say("a", TWO_YEARS, &[]).await.status, Status::Paid);
    assert_eq!(rig.say("b", TWO_YEARS, &[]).await.status, Status::Unpaid);
    assert_eq!(
        rig.say("a", TWO_YEARS, &[page("news#1", FIVE_YEARS)])
            .await
            .status,
        Status::Contested
    );
}

async fn a_revoked_source_counts_again_when_reinstated(rig: Rig) {
    let paid = rig.say("a", TWO_YEARS, &[page("terms#2", TWO_YEARS)]).await;
    rig.say("a", SHIPPING, &[page("faq#1", SHIPPING)]).await;
    rig.set_revoked("terms", true).await;

    assert_eq!(rig.belief(&paid).await.belief.reason, Reason::Revoked);
    assert_eq!(
        standing(&rig.say("a", TWO_YEARS, &[]).await),
        (Status::Unpaid, Reason::Revoked)
    );
    assert_eq!(
        rig.say("b", TWO_YEARS, &[page("terms#2", TWO_YEARS)])
            .await
            .reason,
        Reason::Revoked
    );
    assert_eq!(
        rig.say("b", FIVE_YEARS, &[page("terms#2", TWO_YEARS)])
            .await
            .status,
        Status::Unpaid
    );
    assert_eq!(rig.say("a", SHIPPING, &[]).await.status, Status::Paid);

    rig.set_revoked("terms", false).await;
    assert_eq!(rig.say("a", TWO_YEARS, &[]).await.status, Status::Paid);
}

async fn doubt_never_pays(rig: Rig) {
    rig.say("a", TWO_YEARS, &[page("terms#2", TWO_YEARS)]).await;
    rig.verifier.broken.store(true, SeqCst);
    let unread = turn("a", TWO_YEARS, &[page("news#1", FIVE_YEARS)]);

    let failed = rig.claim(unread.clone()).await;
    assert_eq!(
        (standing(&failed), failed.paid),
        ((Status::Unchecked, Reason::VerifierFailed), 0.0)
    );
    assert!(failed.gate.unwrap().fired);

    let shed = rig
        .engine
        .record_unchecked(&rig.tenant, unread, Reason::Overloaded)
        .await
        .unwrap();
    assert_eq!(
        standing(&shed.claims[0]),
        (Status::Unchecked, Reason::Overloaded)
    );
}

async fn near_misses_are_different_beliefs(rig: Rig) {
    let ask = async |question: &str| {
        let question = Some(question.into());
        rig.claim(Turn {
            question,
            ..turn("a", "It lasts five years.", &[])
        })
        .await
        .belief
    };
    let mut beliefs = vec![
        ask("How long does the lease last?").await,
        ask("How long does the battery last?").await,
    ];
    for answer in [
        FIVE_YEARS,
        TWO_YEARS,
        "The warranty does not last two years.",
    ] {
        beliefs.push(rig.say("a", answer, &[]).await.belief);
    }
    assert_eq!(
        beliefs
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        5
    );
    assert_eq!(
        rig.say("b", "the warranty lasts 5 years!", &[])
            .await
            .belief,
        beliefs[2]
    );
}

async fn a_retry_counts_once_and_another_body_conflicts(rig: Rig) {
    let original = with_id("t-1", turn("a", TWO_YEARS, &[page("terms#2", TWO_YEARS)]));
    let (first, racing) = tokio::join!(rig.check(original.clone()), rig.check(original.clone()));
    let first = first.unwrap();
    assert_eq!(racing.unwrap(), first);
    assert_eq!(rig.check(original.clone()).await.unwrap(), first);

    let other = rig
        .check(Turn {
            confidence: Some(0.5),
            ..original.clone()
        })
        .await;
    assert!(matches!(
        other,
        Err(CheckError::Ledger(LedgerError::Conflict(_)))
    ));
    assert_eq!(rig.decisions().await.len(), 1);

    rig.check(Turn {
        retry_of: Some("t-1".into()),
        ..with_id("t-2", original)
    })
    .await
    .unwrap();
    assert_eq!(rig.belief(&first.claims[0]).await.belief.statements, 1);
}

async fn a_ruling_overrides_the_verifier_until_it_is_withdrawn(rig: Rig) {
    let evidence = [page("terms#2", TWO_YEARS)];
    let claim = rig.say("a", TWO_YEARS, &evidence).await;
    let rule = async |status| {
        let ruling = Ruling {
            status,
            reason: "The page is wrong.".into(),
            at: rig.engine.now(),
        };
        rig.engine
            .ledger()
            .rule(&rig.tenant, claim.belief.clone().unwrap(), ruling)
            .await
    };
    rule(Some(Status::Refuted)).await.unwrap();
    let overruled = rig.say("b", TWO_YEARS, &evidence).await;
    assert_eq!(
        (standing(&overruled), overruled.paid),
        ((Status::Refuted, Reason::Ruling), 0.0)
    );

    assert!(rule(Some(Status::Unchecked)).await.is_err());
    rule(None).await.unwrap();
    assert_eq!(rig.say("b", TWO_YEARS, &[]).await.status, Status::Paid);
    let belief = rig.belief(&claim).await;
    assert_eq!(
        (belief.rulings.len(), belief.history[0].claim.status),
        (2, Status::Paid)
    );
}

async fn erasure_takes_the_text_and_leaves_the_fingerprint(rig: Rig) {
    rig.say("gone", FIVE_YEARS, &[]).await;
    rig.say("gone", SHIPPING, &[page("faq#1", SHIPPING)]).await;
    let kept = rig.say("kept", SHIPPING, &[]).await;
    rig.check(with_id(
        "paying",
        turn("kept", SHIPPING, &[page("faq#1", SHIPPING)]),
    ))
    .await
    .unwrap();

    assert_eq!(
        rig.engine.erase_scope(&rig.tenant, "gone").await.unwrap(),
        2
    );
    let ledger = rig.engine.ledger();
    assert_eq!(
        ledger
            .erase_turn(&rig.tenant, "paying", rig.engine.now())
            .await
            .unwrap(),
        1
    );

    let beliefs = ledger
        .beliefs(&rig.tenant, BeliefFilter::default(), rig.engine.now())
        .await
        .unwrap()
        .items;
    assert_eq!((beliefs.len(), beliefs[0].scope.as_str()), (1, "kept"));
    assert_eq!(rig.belief(&kept).await.history.len(), 1);
    for scope in ["gone", "kept"] {
        assert_eq!(rig.say(scope, SHIPPING, &[]).await.status, Status::Unpaid);
    }
    assert_eq!(
        rig.say("new", FIVE_YEARS, &[FIVE_YEARS.into()])
            .await
            .reason,
        Reason::Echo
    );
}

async fn nothing_crosses_tenants(rig: Rig) {
    let other = rig.as_tenant("default 2");
    let ours = rig.claim(with_id("t-1", turn("a", FIVE_YEARS, &[]))).await;
    rig.set_revoked("faq", true).await;
    assert!(other.decisions().await.is_empty());

    let faq = Passage {
        source: Some("faq".into()),
        ..FIVE_YEARS.into()
    };
    let theirs = other
        .claim(with_id("t-1", turn("a", FIVE_YEARS, &[faq])))
        .await;
    assert_eq!(theirs.status, Status::Paid);
    assert_ne!(theirs.belief, ours.belief);
    other.engine.erase_scope(&other.tenant, "a").await.unwrap();
    assert_eq!(rig.decisions().await.len(), 1);
}

async fn pages_cover_every_row_once(rig: Rig) {
    for years in 2..9 {
        rig.say("a", &format!("The warranty lasts {years} years."), &[])
            .await;
    }
    rig.say("b", FIVE_YEARS, &[]).await;
    let (ledger, now) = (rig.engine.ledger(), rig.engine.now());

    let (mut positions, mut filter) = (
        Vec::new(),
        DecisionFilter {
            limit: Some(3),
            ..Default::default()
        },
    );
    while positions.is_empty() || filter.after.is_some() {
        let page = ledger
            .decisions(&rig.tenant, filter.clone(), now)
            .await
            .unwrap();
        positions.extend(page.items.iter().map(|decision| decision.position));
        filter.after = page.next;
    }
    assert_eq!(positions, [1, 2, 3, 4, 5, 6, 7, 8]);

    let status = Some(Status::Unpaid);
    let (mut counts, mut filter) = (
        Vec::new(),
        BeliefFilter {
            status,
            limit: Some(2),
            ..Default::default()
        },
    );
    while counts.is_empty() || filter.after.is_some() {
        let page = ledger
            .beliefs(&rig.tenant, filter.clone(), now)
            .await
            .unwrap();
        counts.extend(page.items.iter().map(|belief| belief.statements));
        filter.after = page.next;
    }
    assert_eq!(counts, [2, 1, 1, 1, 1, 1, 1]);
}

async fn a_streamed_turn_is_one_turn(rig: Rig) {
    let head = with_id("t-1", turn("a", "", &[page("terms#2", TWO_YEARS)]));
    let answer = format!("Hello! 👋\n\n{TWO_YEARS} {FIVE_YEARS} {TWO_YEARS}");
    let mut open = rig.engine.open(&rig.tenant, head.clone()).unwrap();
    open.advance(&answer[..answer.find(FIVE_YEARS).unwrap()], &[])
        .await
        .unwrap();
    let streamed = open.advance(&answer, &[]).await.unwrap();
    drop(open);

    assert_eq!(
        rig.check(Turn {
            answer: answer.clone(),
            ..head
        })
        .await
        .unwrap(),
        streamed
    );
    let claims: Vec<_> = streamed
        .claims
        .iter()
        .filter(|claim| claim.belief.is_some())
        .collect();
    let statuses: Vec<_> = claims.iter().map(|claim| claim.status).collect();
    assert_eq!(statuses, [Status::Paid, Status::Refuted, Status::Paid]);
    assert_eq!(
        answer
            .chars()
            .take(claims[1].end)
            .skip(claims[1].start)
            .collect::<String>(),
        FIVE_YEARS
    );
    assert_eq!(rig.belief(claims[0]).await.belief.statements, 1);
}
