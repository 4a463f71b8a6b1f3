use serde_json::Value;

use crate::support::*;

const TURNS: &str = r#"{"answer": "The café opens at 9 am.", "evidence": ["The café opens at 9 am."]}
{"answer": "The frame warranty lasts ten years.", "confidence": 0.99}
"#;

fn check(file: impl AsRef<[u8]>, flags: &[&str]) -> (bool, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("turns.jsonl"), file).unwrap();
    run(paidup(&["check", "turns.jsonl"])
        .args(flags)
        .current_dir(&folder))
}

#[test]
fn readable_output_has_receipts_and_a_summary() {
    let (succeeded, output, _) = check(TURNS, &["--corpus", CORPUS]);
    assert!(succeeded);
    for line in [
        "evidence[0] supports",
        "\"The frame warranty lasts three years.\"",
        "Claims: 2 (1 paid, 1 refuted)",
    ] {
        assert!(output.contains(line), "{output}");
    }
}

#[test]
fn a_file_saved_on_windows_gives_the_same_json() {
    let windows = format!("\u{feff}{}", TURNS.replace('\n', "\r\n\r\n"));
    let (_, clean, _) = check(TURNS, &["--json"]);
    assert_eq!(check(windows, &["--json"]).1, clean);

    let results: Vec<Value> = clean
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(results[0]["claims"][0]["status"], "paid");
    assert_eq!(results[1]["claims"][0]["audit"]["outcome"], "requested");
}

#[test]
fn bad_lines_are_named_and_the_rest_are_checked() {
    let file = format!("{{\"answer\": \n{{\"answer\": \"Hi.\", \"confidence\": 7}}\n{TURNS}");
    let (succeeded, output, errors) = check(file, &["--json"]);
    assert!(!succeeded);
    assert_eq!(output.lines().count(), 2);
    assert!(
        errors.contains("turns.jsonl:1: EOF") && errors.contains("turns.jsonl:2: confidence"),
        "{errors}"
    );
}

#[test]
fn an_answer_cannot_command_the_terminal() {
    let (_, output, _) = check(r#"{"answer": "The screen \u001b[2J is blue."}"#, &[]);
    assert!(
        output.contains("is blue") && !output.contains('\u{1b}'),
        "{output:?}"
    );
}
