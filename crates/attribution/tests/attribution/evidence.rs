use paidup_attribution::{audit_query, identity, normalise, split_claims, terms};
use proptest::prelude::*;

use crate::{evidence, seeded};

fn quotes(passage: &str) -> Vec<String> {
    evidence(&[passage])
        .sentences()
        .iter()
        .map(|sentence| sentence.text.clone())
        .collect()
}

#[test]
fn prose_is_quoted_by_the_sentence() {
    let passage = "\u{feff}# Terms\r\n\r\nThe warranty on every kettle\r\nlasts two years. Keep the receipt.Returns are free.\r\n- No refunds";
    assert_eq!(
        quotes(passage),
        [
            "Terms",
            "The warranty on every kettle lasts two years.",
            "Keep the receipt.",
            "Returns are free.",
            "No refunds"
        ]
    );
}

#[test]
fn json_keeps_its_fields_together_and_its_nulls() {
    let passage = r#"{"orderId": 7, "status": "out_for_delivery", "eta": null, "items": [{"name": "Kettle", "gift": false}]}"#;
    assert_eq!(
        quotes(passage),
        [
            "order id: 7; status: out for delivery; eta: null",
            "items - name: Kettle; gift: false"
        ]
    );
}

#[test]
fn every_kind_of_table_gives_the_same_rows() {
    for table in [
        "| Plan | Price |\n|---|---|\n| Basic | $10 |\n| Pro | $20 |",
        "Plan,Price\nBasic,$10\nPro,\"$20\"",
        "Plan\tPrice\nBasic\t$10\nPro\t$20",
        "<table>\n<tr><th>Plan</th><th>Price</th></tr>\n<tr><td>Basic</td>\n<td>$10</td></tr><tr><td><b>Pro</b></td><td>&#36;20</td></tr></table>",
    ] {
        assert_eq!(
            quotes(table),
            ["Plan: Basic; Price: $10", "Plan: Pro; Price: $20"],
            "{table}"
        );
    }
}

#[test]
fn html_gives_only_what_a_reader_sees() {
    let page = "<html><script>var a = 'It is free.';</script><!-- Free. --><p title='a>b'>Tea &amp; cake\ncost <em>$5</em>.</p><p>Open daily</p></html>";
    assert_eq!(quotes(page), ["Tea & cake cost $5.", "Open daily"]);
}

#[test]
fn a_passage_without_stops_is_cut_and_loses_nothing() {
    let passage = "word ".repeat(5000);
    let quotes = quotes(&passage);
    assert!(quotes.iter().all(|quote| quote.len() <= 520));
    assert_eq!(quotes.join(" "), passage.trim());
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_text_breaks_a_reader(text in r#"(\PC|[0-9]{1,4}|[ \n.,:|$<>&*_`'"{}\[\]-]|</p>|<tr>|<td>|one|hundred|and|May|pm|It |is ){0,40}"#) {
        prop_assert!(quotes(&text).iter().all(|quote| !quote.is_empty()));
        prop_assert!(terms(&text).len() <= text.len() * 4);
        prop_assert!(!normalise(&text).starts_with(' '));
        for claim in split_claims(&text, Some(&text)) {
            prop_assert!((1..=3).contains(&identity(&claim).neighbourhoods.len()));
            audit_query(&claim, Some(&text));
        }
    }
}
