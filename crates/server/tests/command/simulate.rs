use serde_json::Value;

use crate::support::*;

#[test]
fn the_reference_figures_are_printed() {
    let (_, output, _) = run(&mut paidup(&["simulate"]));
    for figure in [
        "0.716404",
        "0.992188",
        "2.651082",
        "first 7 steps",
        "odds 9 or more",
        "0.0078125",
        "0.2097152",
        "1.158530",
        "bound 1.500000",
        "0.283595",
        "10.000000 audits: 8.6 times",
        "2.000000 at ρ = 1",
    ] {
        assert!(output.contains(figure), "no {figure} in:\n{output}");
    }
}

#[test]
fn flags_change_the_model() {
    let (_, output, _) = run(&mut paidup(&[
        "simulate", "--json", "--growth", "2", "--rho", "0.5",
    ]));
    let figures: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(figures["absorption"]["audited_steps"], 4.0);
    assert_eq!(figures["absorption"]["escape"][0], 0.0625);
    let never = |row: usize| {
        figures["boundary"][row]["never_audited_in_a_million_steps"]
            .as_f64()
            .unwrap()
    };
    assert!(never(0) > 0.5 && never(1) < 0.01);

    let (succeeded, _, errors) = run(&mut paidup(&["simulate", "--rho", "2", "--growth", "1"]));
    assert!(
        !succeeded && errors.contains("rho") && errors.contains("growth"),
        "{errors}"
    );
}
