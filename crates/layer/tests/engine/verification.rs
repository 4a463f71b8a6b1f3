//! Settings, paraphrases, deadlines and interruptions.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use paidup_layer::ledger::store::SqliteStore;
use paidup_layer::*;

use crate::place::Place;
use crate::support::*;

#[tokio::test]
async fn a_user_who_is_trusted_pays() {
    let rig = Rig::literal(|engine| {
        engine.settings(Settings {
            trust_user: true,
            ..settings()
        })
    })
    .await;
    let said = Passage {
        origin: Origin::User,
        ..FIVE_YEARS.into()
    };
    assert_eq!(rig.say("a", FIVE_YEARS, &[said]).await.status, Status::Paid);
}

#[tokio::test]
async fn a_paraphrase_is_paid_only_if_the_stored_quote_pays_it() {
    let rig = Rig::new(model().await, |engine| engine).await;
    let first = rig
        .say(
            "a",
            "The museum opened in 1987.",
            &[page("guide#1", "The museum opened in 1987.")],
        )
        .await;
    let evidence = [];

    rig.verifier.broken.store(true, SeqCst);
    let unjudged = rig
        .say("a", "It was in 1987 that the museum opened.", &evidence)
        .await;
    assert_ne!(unjudged.status, Status::Paid);

    rig.verifier.broken.store(false, SeqCst);
    let reworded = rig.say("a", "In 1987, the museum opened.", &evidence).await;
    assert_eq!(
        (reworded.status, &reworded.belief),
        (Status::Paid, &first.belief)
    );
    assert!(!reworded.receipts[0].new);
}

#[tokio::test]
async fn a_verifier_that_runs_late_leaves_the_claim_unchecked() {
    let deadline = Duration::from_millis(20);
    let rig = Rig::literal(|engine| {
        engine.settings(Settings {
            deadline,
            ..settings()
        })
    })
    .await;
    let _shut = rig.verifier.shut().await;
    let late = rig
        .say("a", FIVE_YEARS, &[page("terms#2", TWO_YEARS)])
        .await;
    assert_eq!(standing(&late), (Status::Unchecked, Reason::TimedOut));
}

#[tokio::test]
async fn a_turn_is_committed_although_its_caller_hangs_up() {
    let rig = Rig::literal(|engine| engine).await;
    let shut = rig.verifier.shut().await;
    let caller = rig.start(turn("a", FIVE_YEARS, &[page("terms#2", TWO_YEARS)]));
    rig.verifier.reached().await;
    caller.abort();
    drop(shut);
    rig.engine.drain().await;
    assert_eq!(rig.decisions().await[0].claim.status, Status::Refuted);
}

#[tokio::test]
async fn a_reopened_ledger_has_its_receipts_fingerprints_and_revocations_but_nothing_erased() {
    let place = Place::sqlite().await;
    let Place::Sqlite(folder) = &place else {
        unreachable!()
    };
    let rig = place.rig().await;
    let paid = rig.say("a", TWO_YEARS, &[page("terms#2", TWO_YEARS)]).await;
    rig.say("private", "The vault code is quetzal.", &[]).await;
    rig.set_revoked("faq", true).await;
    rig.engine
        .erase_scope(&rig.tenant, "private")
        .await
        .unwrap();
    for file in std::fs::read_dir(folder.path()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(
            !bytes
                .windows(7)
                .any(|word| word == b"quetzal" || word == b"private")
        );
    }
    rig.engine.drain().await;
    drop(rig);

    let store = Arc::new(SqliteStore::open(folder.path()).unwrap());
    let rig = Rig::literal(|engine| engine.store(store).seed([8; 32])).await;
    let remembered = rig.say("a", TWO_YEARS, &[]).await;
    assert_eq!(
        (remembered.status, remembered.belief),
        (Status::Paid, paid.belief)
    );
    assert_eq!(
        rig.say("a", SHIPPING, &[page("faq#1", SHIPPING)])
            .await
            .reason,
        Reason::Revoked
    );
    let secret = "The vault code is quetzal.";
    assert_eq!(
        rig.say("b", secret, &[secret.into()]).await.reason,
        Reason::Echo
    );
}
