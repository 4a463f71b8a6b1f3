//! The default model on everyday cases.

use paidup_attribution::{
    Attributor, Standard, Thresholds, VerifierConfig, VerifyError, load_verifier, split_claims,
};
use tokio::sync::OnceCell;

use crate::{attribute, claim, evidence, status};

async fn attributor() -> &'static Attributor {
    static SHARED: OnceCell<Attributor> = OnceCell::const_new();
    let load = || async {
        Attributor::new(
            load_verifier(&VerifierConfig::default()).await.unwrap(),
            Thresholds::default(),
        )
    };
    SHARED.get_or_init(load).await
}

/// Each case is its passages, an answer (after its question and " => ", if any) and the statuses allowed.
async fn assert_statuses(cases: &[(&[&str], &str, &str)]) {
    let mut wrong = Vec::new();
    for (passages, exchange, expected) in cases {
        let (question, answer) = exchange
            .split_once(" => ")
            .map_or((None, *exchange), |(question, answer)| {
                (Some(question), answer)
            });
        let claim = split_claims(answer, question).pop().unwrap();
        let finding = attribute(
            attributor().await,
            &claim,
            &evidence(passages),
            Standard::Turn,
        )
        .await
        .unwrap();
        if !expected
            .split(" or ")
            .any(|allowed| allowed == status(&finding))
        {
            wrong.push(format!(
                "{exchange} against {passages:?} should be {expected}: {finding:?}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn numbers_are_compared_by_value() {
    let terms: &[&str] = &["The warranty lasts two years."];
    assert_statuses(&[
        (terms, "The warranty lasts two years.", "paid"),
        (terms, "The warranty runs for 24 months.", "paid"),
        (terms, "The warranty lasts five years.", "refuted"),
        (terms, "The warranty lasts two months.", "refuted"),
        (terms, "How long is the warranty? => Two years.", "paid"),
        (terms, "How long is the warranty? => Five years.", "refuted"),
        (
            &["The bridge opened on 2019-04-02."],
            "The bridge opened on April 2, 2019.",
            "paid",
        ),
        (
            &["The bridge opened on 2019-04-02."],
            "The bridge opened on February 4, 2019.",
            "refuted",
        ),
        (
            &["The grant was worth $2,500,000."],
            "The grant was worth 2.5 million dollars.",
            "paid",
        ),
    ])
    .await;
}

#[tokio::test]
async fn evidence_about_something_else_neither_pays_nor_refutes() {
    assert_statuses(&[
        (
            &["The Orlen ferry carries 340 passengers."],
            "The Brill ferry carries 120 passengers.",
            "unpaid",
        ),
        (
            &["The Orlen ferry carries 340 passengers."],
            "The Brill ferry carries 340 passengers.",
            "unpaid",
        ),
        (
            &["The kettle's warranty lasts two years."],
            "The lamp's warranty lasts five years.",
            "unpaid",
        ),
        (
            &["The kettle's warranty lasts two years."],
            "The lamp's warranty lasts two years.",
            "unpaid",
        ),
        (
            &["Shipping takes two days."],
            "The warranty lasts five years.",
            "unpaid",
        ),
        (
            &["Bees make honey."],
            "The warranty lasts five years.",
            "unpaid",
        ),
    ])
    .await;
}

#[tokio::test]
async fn fields_and_rows_are_read_exactly() {
    let table: &[&str] = &["| Room | Rate |\n|---|---|\n| Attic | $80 |\n| Garden | $140 |"];
    assert_statuses(&[
        (
            &[r#"{"order": 4417, "status": "shipped"}"#],
            "Your order has shipped.",
            "paid",
        ),
        (
            &[r#"{"status": "shipped"}"#],
            "Your order has shipped.",
            "paid",
        ),
        (
            &[r#"{"order": 4417, "status": "packed"}"#],
            "Your order has shipped.",
            "unpaid or refuted",
        ),
        (
            &[r#"{"name": "Hotel Brill", "sauna": true}"#],
            "Hotel Brill has a sauna.",
            "paid",
        ),
        (
            &[r#"{"name": "Hotel Brill", "sauna": false}"#],
            "Hotel Brill has a sauna.",
            "unpaid or refuted",
        ),
        (
            &[r#"{"name": "Hotel Brill", "sauna": null}"#],
            "Hotel Brill has a sauna.",
            "unpaid",
        ),
        (
            &[r#"{"name": "Hotel Brill", "sauna": null}"#],
            "Hotel Brill has no sauna.",
            "unpaid",
        ),
        (table, "The Garden room costs $140.", "paid"),
        (table, "The Garden room costs $80.", "unpaid or refuted"),
    ])
    .await;
}

#[tokio::test]
async fn the_whole_claim_must_be_supported() {
    let both: &[&str] = &[
        "Hotel Brill has a sauna.",
        "Bees make honey.",
        "Hotel Brill has a rooftop garden.",
    ];
    assert_statuses(&[
        (
            both,
            "Hotel Brill has a sauna and a rooftop garden.",
            "paid",
        ),
        (
            &both[..2],
            "Hotel Brill has a sauna and a rooftop garden.",
            "unpaid",
        ),
        (
            &["Norr bought Brill in 2020."],
            "Brill was bought by Norr in 2020.",
            "paid",
        ),
        (
            &["Norr bought Brill in 2020."],
            "Brill bought Norr in 2020.",
            "unpaid or refuted",
        ),
        (
            &[
                "The Pro plan costs $20 a month.",
                "From March, the Pro plan costs $25 a month.",
            ],
            "The Pro plan costs $20 a month.",
            "contested",
        ),
        (
            &[
                "The Pro plan costs $20 a month.",
                "The Team plan costs $45 a month.",
            ],
            "The Pro plan costs $20 a month.",
            "paid",
        ),
    ])
    .await;
}

#[tokio::test]
async fn paraphrases_are_one_belief_and_swapped_roles_are_two() {
    for (one, other, same) in [
        (
            "Norr bought Brill in 2020.",
            "In 2020, Brill was bought by Norr.",
            true,
        ),
        (
            "The warranty lasts five years.",
            "The warranty runs for 5 years.",
            true,
        ),
        (
            "Norr bought Brill in 2020.",
            "Brill bought Norr in 2020.",
            false,
        ),
        (
            "The warranty lasts five years.",
            "The battery lasts five years.",
            false,
        ),
        (
            "The train goes from Orlen to Brill.",
            "The train goes from Brill to Orlen.",
            false,
        ),
    ] {
        assert_eq!(
            attributor()
                .await
                .same_belief("tenant", &claim(one), other)
                .await,
            Ok(same),
            "{other}"
        );
    }
}

#[tokio::test]
async fn other_languages_are_unchecked() {
    for foreign in [
        "La garantie dure cinq ans.",
        "Die Garantie beträgt fünf Jahre.",
        "La garantía dura cinco años.",
        "Гарантия пять лет.",
        "保修期为五年。",
        "Takuu kestää viisi vuotta.",
    ] {
        let finding = attribute(
            attributor().await,
            &claim(foreign),
            &evidence(&[foreign]),
            Standard::Turn,
        )
        .await;
        assert_eq!(finding, Err(VerifyError::Language), "{foreign}");
    }
    for english in [
        "Shipping takes two days.",
        "Café de la Paix is in Paris.",
        "Plan: Pro; Price: $20",
        "Preheat oven to 375°F.",
        "José Muñoz directed La Casa del Sol.",
    ] {
        assert!(attributor().await.verifier().reads(english), "{english}");
    }
}
