use paidup_attribution::{TermKind, identity, terms};

use crate::claim;

fn wording(answer: &str) -> String {
    identity(&claim(answer)).wording
}

#[test]
fn values_are_the_same_however_they_are_written() {
    for (one, other) in [
        ("two years", "24 months"),
        ("$1.5 million", "1,500,000 dollars"),
        ("1.1 kg", "1100 grams"),
        ("15%", "fifteen percent"),
        ("2021-03-09", "March 9th, 2021"),
        ("9 March 2021", "Mar. 9, 2021"),
        ("9:30 p.m.", "21:30"),
        ("two hundred and six", "206"),
        ("twenty-one days", "3 weeks"),
        ("$20.00", "$20"),
        ("$2k", "$2,000"),
    ] {
        assert_eq!(
            wording(&format!("The figure is {one}")),
            wording(&format!("The figure is {other}"))
        );
    }
}

#[test]
fn near_misses_have_different_wordings() {
    for (one, other) in [
        ("two years", "two months"),
        ("$5", "€5"),
        ("-5", "5"),
        ("1.5", "15"),
        ("9 am", "9 pm"),
        ("2021-03-09", "2021-09-03"),
        ("< 5", "> 5"),
        ("C++", "C#"),
        ("v1.10", "v1.1"),
        ("1.2.10", "1.2.1"),
        ("007", "7"),
        ("not five", "five"),
        ("12345678901234567", "12345678901234568"),
        ("五年", "三年"),
    ] {
        assert_ne!(
            wording(&format!("The figure is {one}")),
            wording(&format!("The figure is {other}"))
        );
    }
}

#[test]
fn a_pronoun_said_of_another_thing_is_another_belief() {
    assert_ne!(
        wording("The lease is new. It lasts five years."),
        wording("The warranty is new. It lasts five years.")
    );
}

#[test]
fn paraphrases_share_a_neighbourhood_and_other_numbers_do_not() {
    let shared = |one, other| {
        let keys = identity(&claim(other)).neighbourhoods;
        identity(&claim(one))
            .neighbourhoods
            .iter()
            .any(|key| keys.contains(key))
    };
    assert!(shared(
        "The warranty lasts five years.",
        "The warranty runs for 5 years."
    ));
    assert!(shared(
        "Ida Amsel founded Norr in 1990.",
        "In 1990, Norr was set up by Ida Amsel."
    ));
    assert!(!shared(
        "The warranty lasts five years.",
        "The warranty lasts two years."
    ));
}

#[test]
fn terms_have_kinds_and_stems() {
    let found: Vec<_> = terms("The Orlen ferries don't carry three cafés")
        .into_iter()
        .map(|term| (term.stem, term.kind))
        .collect();
    let expected = [
        ("orlen", TermKind::Name),
        ("ferri", TermKind::Word),
        ("not", TermKind::Negation),
        ("carri", TermKind::Word),
        ("3", TermKind::Number),
        ("cafe", TermKind::Word),
    ];
    assert_eq!(found, expected.map(|(stem, kind)| (stem.to_owned(), kind)));
    assert_eq!(terms("Гарантия пять лет").len(), 3);
}
