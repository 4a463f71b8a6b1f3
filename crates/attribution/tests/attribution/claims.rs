use paidup_attribution::{ClaimKind, audit_query, settled_len, split_claims};
use proptest::prelude::*;

use crate::{claim, seeded};

fn statements(answer: &str, question: Option<&str>) -> Vec<String> {
    let claims = split_claims(answer, question).into_iter();
    claims
        .filter(|claim| claim.kind != ClaimKind::NotAClaim)
        .map(|claim| claim.statement)
        .collect()
}

#[test]
fn abbreviations_and_decimals_do_not_end_a_sentence() {
    let answer = "Dr. J. Amsel of Norr Inc. paid $4.50, i.e. approx. half. The U.S. office opens at 9 a.m. Version 2.1.3 is out.";
    let expected = [
        "Dr. J. Amsel of Norr Inc. paid $4.50, i.e. approx. half.",
        "The U.S. office opens at 9 a.m.",
        "Version 2.1.3 is out.",
    ];
    assert_eq!(statements(answer, None), expected);
}

#[test]
fn markers_and_emphasis_stay_in_the_text_and_leave_the_statement() {
    let claims = split_claims(
        "The fee is **$5**. [1][2] See [the terms](https://example.com/a.b) (Passage 3).",
        None,
    );
    assert_eq!(claims[0].text, "The fee is **$5**. [1][2]");
    assert_eq!(claims[0].statement, "The fee is $5.");
    assert_eq!(claims[1].statement, "See the terms.");
}

#[test]
fn list_items_and_table_rows_can_be_read_alone() {
    let answer = "## Plans\r\n\r\nThe Pro plan includes:\r\n- Phone support\r\n2. Backups are kept for a week.\r\n\r\n| Plan | Price |\r\n|---|--:|\r\n| Pro | **$20** |\r\n";
    let expected = [
        "The Pro plan includes: Phone support",
        "Backups are kept for a week.",
        "Plan: Pro; Price: $20",
    ];
    assert_eq!(statements(answer, None), expected);
}

#[test]
fn a_fact_in_a_heading_or_a_lead_in_is_checked() {
    assert_eq!(statements("# The warranty lasts five years", None).len(), 1);
    assert_eq!(
        statements("The warranty lasts five years and covers:", None).len(),
        1
    );
    assert_eq!(
        statements("# How refunds are paid\nHere are 3 steps:", None).len(),
        0
    );
}

#[test]
fn code_and_reasoning_make_no_claims() {
    let answer = "<think>It is free. Or not.</think>Run this:\n```sh\nThe sky is green. Yes.\n```\nThe call `a. B` is safe.<think>Unfinished";
    assert_eq!(statements(answer, None), ["The call a. B is safe."]);
    assert!(
        split_claims(answer, None)
            .iter()
            .all(|claim| !claim.text.contains("free"))
    );
}

#[test]
fn a_wrapped_line_is_one_sentence() {
    assert_eq!(
        statements("The warranty on the kettle\nlasts five years.", None),
        ["The warranty on the kettle lasts five years."]
    );
}

#[test]
fn talk_is_not_a_claim() {
    for talk in [
        "Hello!",
        "Hi there, how can I help?",
        "Thanks for reaching out.",
        "Great question!",
        "I’m sorry to hear that.",
        "I don't know.",
        "I'm sorry, but I can't help with that.",
        "Unfortunately, I couldn't find that in the documents.",
        "The provided passages do not mention a price.",
        "Let me transfer you to a colleague.",
        "Please contact our support team.",
        "Let me know if you need anything else.",
        "Would you like a refund?",
        "I apologize for the confusion.",
        "Have a great day!",
        "Sure, here is a summary:",
        "You're welcome!",
        "I'll connect you with an agent.",
    ] {
        assert_eq!(statements(talk, None), [""; 0], "{talk}");
    }
}

#[test]
fn a_fact_inside_talk_is_a_claim() {
    for answer in [
        "I'm sorry, but the warranty lasts two years.",
        "Sorry for the wait, the warranty lasts two years.",
        "I apologize, the warranty lasts two years.",
        "I can't refund it because the warranty lasts two years.",
        "Thanks for asking: the warranty lasts two years.",
        "Based on the given passages, the warranty lasts two years.",
        "I'm sorry the warranty lasts two years.",
        "I'm afraid the warranty lasts two years.",
        "I'm sorry that the warranty lasts two years.",
    ] {
        assert_eq!(
            statements(answer, None),
            ["The warranty lasts two years."],
            "{answer}"
        );
    }
    for answer in [
        "Contact support on 555 0100.",
        "Contact lenses are covered.",
        "Thanks to its filter the water is soft.",
        "We are happy to offer free returns.",
        "Feel free to return it within 30 days.",
        "The fee is $5, shall I go ahead?",
    ] {
        assert_eq!(statements(answer, None).len(), 1, "{answer}");
    }
}

#[test]
fn pronouns_are_resolved_from_earlier_sentences_and_the_question() {
    let answer = "The Orlen ferry leaves at noon. It carries 340 people. Its deck is open. It is wise to book.";
    assert_eq!(
        statements(answer, None)[1..],
        [
            "The Orlen ferry carries 340 people.",
            "The Orlen ferry's deck is open.",
            "It is wise to book."
        ]
    );
    assert_eq!(
        statements("It lasts five years.", Some("How long is the warranty?")),
        ["The warranty lasts five years."]
    );
    assert_eq!(
        statements("It has shipped.", Some("Hi. Where is my order?")),
        ["Your order has shipped."]
    );
    assert_eq!(
        statements("The firm was sold. She left.", None)[1],
        "She left."
    );
}

#[test]
fn bare_answers_take_their_meaning_from_the_question() {
    for (question, answer, statement) in [
        (
            "How long is the warranty?",
            "Five years.",
            "The warranty is five years.",
        ),
        (
            "How much does the Pro plan cost?",
            "**$20**",
            "The Pro plan costs $20",
        ),
        (
            "Who founded Norr?",
            "Ida Amsel.",
            "Who founded Norr? Ida Amsel.",
        ),
        (
            "Is the kettle cordless?",
            "No, it isn't.",
            "Is the kettle cordless? No.",
        ),
    ] {
        assert_eq!(statements(answer, Some(question)), [statement]);
    }
}

#[test]
fn claims_that_depend_on_the_conversation_are_contextual() {
    for answer in [
        "Your order has shipped.",
        "It lasts five years.",
        "The payment was declined.",
        "Five years.",
    ] {
        assert_eq!(claim(answer).kind, ClaimKind::Contextual, "{answer}");
    }
    assert_eq!(
        claim("The warranty lasts five years.").kind,
        ClaimKind::SelfContained
    );
}

#[test]
fn a_claim_and_its_denial_are_audited_with_the_same_query() {
    let query = |answer| audit_query(&claim(answer), None);
    assert_eq!(
        query("The Pro plan costs $20 a month."),
        query("The Pro plan costs $25 a month.")
    );
    assert_eq!(
        query("The Orlen kettle is not cordless."),
        query("The Orlen kettle is cordless.")
    );
    assert!(query("Flight 370 leaves from Orlen.").contains("370"));
}

fn answers() -> impl Strategy<Value = String> {
    let fragments = vec![
        "The fee is $4",
        ".50",
        ". ",
        ".",
        "It lasts five years",
        " [1]",
        "[",
        "]",
        "(Passage 2)",
        "(",
        "Dr. ",
        "and more words here",
        "\n",
        "\n\n",
        "\r\n",
        "- ",
        "1. ",
        "# ",
        "> ",
        "| a | b |",
        "|--|",
        "```",
        "~~~",
        "`",
        "<think>",
        "</think>",
        "**",
        ":",
        "? ",
        "!",
        "Sorry, ",
        "Yes",
        "保修期为五年。",
        "é",
        " ",
        "\"",
        "9 a.m.",
        "3",
    ];
    prop::collection::vec(prop::sample::select(fragments), 0..14).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_stream_is_split_as_the_whole_is(answer in answers()) {
        let question = Some("How long is the warranty?");
        let whole = split_claims(&answer, question);
        prop_assert!(whole.windows(2).all(|pair| pair[0].bytes.end <= pair[1].bytes.start));
        prop_assert!(whole.iter().all(|claim| answer[claim.bytes.clone()] == claim.text));
        let mut checked = 0;
        for (cut, _) in answer.char_indices() {
            let settled = settled_len(&answer[..cut]);
            if settled != checked {
                let early = split_claims(&answer[..settled], question);
                prop_assert!(whole.starts_with(&early), "settled {:?}", &answer[..settled]);
                checked = settled;
            }
        }
    }
}

#[test]
fn a_short_sentence_is_not_taken_for_a_bare_answer() {
    let question = "What should I know?";
    for sentence in [
        "Orders leave the workshop within two days.",
        "Staff earn 20 holidays.",
        "Heat damages your battery.",
    ] {
        assert_eq!(statements(sentence, Some(question)), [sentence]);
    }
    for bare in [
        "Five days a week.",
        "Somewhere near the station.",
        "Several times a year.",
    ] {
        assert_eq!(
            statements(bare, Some(question)),
            [format!("{question} {bare}")]
        );
    }
}
