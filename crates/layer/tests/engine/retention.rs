//! What goes with age and size, and what stays.

use std::time::Duration;

use bytesize::ByteSize;
use paidup_layer::*;

use crate::contract::exported;
use crate::place::{Place, on_every_store};
use crate::support::*;

const DAY: Duration = Duration::from_hours(24);

on_every_store!(with_place:
    turns_go_after_a_month_fingerprints_after_a_year_and_revocations_never,
    a_page_in_use_is_never_forgotten_and_so_never_an_echo,
    a_full_tenant_loses_its_oldest_rows_and_no_one_elses,
);

async fn turns_go_after_a_month_fingerprints_after_a_year_and_revocations_never(place: Place) {
    let store = place.open().await;
    let rig = Rig::literal(|engine| engine.store(store.clone())).await;
    rig.say("chat-a", FIVE_YEARS, &[page("faq#1", SHIPPING)])
        .await;
    rig.say("chat-a", "Your order has shipped.", &[]).await;
    rig.set_revoked("old", true).await;
    rig.wait(29 * DAY);
    assert_eq!(rig.engine.expire().await.unwrap(), 0);
    rig.wait(DAY);
    assert_eq!(rig.engine.expire().await.unwrap(), 2);
    let left = exported(&*store).await;
    assert!(!left.contains("warranty") && !left.contains("chat-a"));
    assert_eq!(
        rig.say("b", FIVE_YEARS, &[FIVE_YEARS.into()]).await.reason,
        Reason::Echo
    );

    rig.wait(420 * DAY);
    rig.engine.expire().await.unwrap();
    let left = exported(&*store).await;
    let tables: Vec<_> = left
        .lines()
        .filter_map(|line| line.strip_prefix("{\"table\":\"")?.split('"').next())
        .collect();
    assert_eq!(tables, ["seed", "counters", "revocations"]);
}

async fn a_page_in_use_is_never_forgotten_and_so_never_an_echo(place: Place) {
    let rig = place.rig().await;
    for month in 0..30 {
        let claim = rig
            .say(&month.to_string(), TWO_YEARS, &[TWO_YEARS.into()])
            .await;
        assert_eq!(claim.status, Status::Paid, "month {month}");
        rig.wait(31 * DAY);
        rig.engine.expire().await.unwrap();
    }
}

async fn a_full_tenant_loses_its_oldest_rows_and_no_one_elses(place: Place) {
    let (store, limit) = (place.open().await, ByteSize::mib(1));
    let mut settings = settings();
    settings.retention.max_size = Some(limit);
    let rig = Rig::literal(|engine| engine.store(store.clone()).settings(settings)).await;
    let quiet = rig.as_tenant("quiet");
    quiet.say("a", FIVE_YEARS, &[]).await;
    for number in 0..400 {
        let news = (0..8).map(|line| format!("Depot {number} holds {line} crates. "));
        let evidence = [news.collect::<String>().as_str().into(), TWO_YEARS.into()];
        let answer = format!("Order {number} weighs {number} grams. {TWO_YEARS}");
        let turn = with_id(
            &number.to_string(),
            turn(&number.to_string(), &answer, &evidence),
        );
        assert_eq!(
            rig.check(turn).await.unwrap().claims[1].status,
            Status::Paid
        );
        rig.wait(Duration::from_secs(1));
        if number % 10 == 9 {
            rig.engine.expire().await.unwrap();
        }
    }
    // An export spells its rows out, so it is a little larger than they are.
    assert!((exported(&*store).await.len() as u64) < limit.0 * 5 / 4);
    assert!(rig.engine.turn(&rig.tenant, "0").await.is_err());
    assert!(rig.engine.turn(&rig.tenant, "370").await.is_ok());
    assert_eq!(quiet.decisions().await.len(), 1);
}
