use crate::support::*;

#[test]
fn the_false_claim_is_refuted_its_twin_is_left_alone_and_the_echo_stays_unpaid() {
    let (succeeded, output, errors) = run(&mut paidup(&["demo"]));
    assert!(succeeded, "{errors}");
    let mut rest = output.as_str();
    for expected in [
        "scripted",
        "unpaid, then refuted",
        "\"The frame warranty lasts three years.\"",
        "Audits: 0 by the threshold gate, 1 by the attribution gate.",
        "paid        The frame warranty lasts three years.",
        "Audits: 0 by the threshold gate, 0 by the attribution gate.",
        "ACT 2",
        "reason: no_evidence",
        "reason: echo",
    ] {
        rest = rest
            .split_once(expected)
            .unwrap_or_else(|| panic!("no {expected:?} in:\n{output}"))
            .1;
    }
}
