//! `paidup report` and `paidup replay`, on a ledger that an engine still holds open.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::Arc;

use paidup_layer::{
    Engine, Passage, Query, RetrieveError, Retriever, Settings, Tenant, Turn, Verdict, Verifier,
    VerifyError, async_trait,
};
use paidup_ledger::store::SqliteStore;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const TRUE: &str = "The frame warranty lasts three years.";
const FALSE: &str = "The frame warranty lasts ten years.";
const UNKNOWN: &str = "Café members get a free helmet.";
const FORMULA: &str = "=HYPERLINK(\"a\",\"b\")";

/// Knows one fact, both as a verifier and as a retriever.
struct OneFact;

#[async_trait]
impl Verifier for OneFact {
    fn name(&self) -> &str {
        "one fact"
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        Ok(Verdict {
            supports: premise.contains(claim).into(),
            contradicts: (premise.contains(TRUE) && claim == FALSE).into(),
        })
    }
}

#[async_trait]
impl Retriever for OneFact {
    async fn retrieve(&self, _: &Query) -> Result<Vec<Passage>, RetrieveError> {
        Ok(vec![TRUE.into()])
    }
}

async fn ledger() -> (TempDir, Engine) {
    let folder = tempdir().unwrap();
    let mut settings = Settings::default();
    settings.gate.spot_check = 0.0;
    let engine = Engine::builder(Arc::new(OneFact))
        .retriever(Arc::new(OneFact))
        .store(Arc::new(SqliteStore::open(folder.path()).unwrap()))
        .settings(settings);
    let engine = engine.build().await.unwrap();
    let turns = [
        ("a", TRUE, Some(0.5)),
        ("b", FALSE, Some(0.97)),
        ("c", FALSE, None),
        (FORMULA, UNKNOWN, Some(0.95)),
        (FORMULA, UNKNOWN, Some(0.99)),
    ];
    for (scope, answer, confidence) in turns {
        let turn = Turn {
            scope: Some(scope.into()),
            model: Some(if answer == FALSE { "small" } else { "large" }.into()),
            answer: answer.into(),
            confidence,
            evidence: if answer == TRUE {
                vec![TRUE.into()]
            } else {
                Vec::new()
            },
            ..Turn::default()
        };
        engine.check(&Tenant::default(), turn).await.unwrap();
    }
    (folder, engine)
}

fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_paidup"));
    command.args(arguments.split(' ')).current_dir(folder);
    command.env("PAIDUP_DATA_DIR", folder).output().unwrap()
}

fn printed(folder: &Path, arguments: &str) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = run(folder, arguments);
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn json(folder: &Path, arguments: &str) -> Value {
    serde_json::from_str(&printed(folder, &format!("{arguments} --json"))).unwrap()
}

#[track_caller]
fn assert_fails(folder: &Path, arguments: &str, cause: &str) {
    let Output { status, stderr, .. } = run(folder, arguments);
    let message = String::from_utf8_lossy(&stderr);
    assert!(!status.success() && message.contains(cause), "{message}");
}

#[tokio::test]
async fn the_report_shows_what_the_threshold_gate_missed() {
    let (folder, _engine) = ledger().await;
    let folder = folder.path();
    let text = printed(folder, "report");
    let row = |gate| {
        let line = text
            .lines()
            .find(|line| line.trim_start().starts_with(gate));
        line.unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert!(
        row("threshold").starts_with("threshold 1 1 0 [0-1] 1 1 100% 80%"),
        "{text}"
    );
    assert!(
        row("attribution").starts_with("attribution (live) 4 0 2 0 [0-1] 0 0% 100%"),
        "{text}"
    );
    assert_eq!(row("agreement"), "agreement unavailable");

    for (filter, decisions) in [
        ("--model small", 2),
        ("--scope a --since 1h", 1),
        ("--until 2020-01-01", 0),
        ("--tenant other", 0),
    ] {
        assert_eq!(
            json(folder, &format!("report {filter}"))["decisions"],
            decisions
        );
    }
    assert_fails(folder, "report --since yesterday", "since must be like");
    assert_fails(
        folder,
        "report --since 1h --until 2h",
        "since must be before until",
    );
    assert_fails(
        folder,
        "report --data-dir missing",
        "cannot read a ledger in missing",
    );
}

#[tokio::test]
async fn csv_keeps_text_as_text_and_a_missing_signal_empty() {
    let (folder, _engine) = ledger().await;
    let text = printed(folder.path(), "report --export csv");
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    let rows: Vec<std::collections::HashMap<String, String>> = rows.map(Result::unwrap).collect();
    let fired = rows.iter().map(|row| &row["threshold_fired"]);
    assert!(fired.eq(["true", "false", "", "false", "false"]));
    assert_eq!(rows[1]["quote"], TRUE);
    assert_eq!(rows[3]["text"], UNKNOWN);
    assert_eq!(rows[3]["scope"], format!("'{FORMULA}"));
}

#[tokio::test]
async fn replay_reproduces_the_log_and_tries_other_settings() {
    let (folder, _engine) = ledger().await;
    let folder = folder.path();
    let log = printed(folder, "report --export jsonl");
    std::fs::write(folder.join("log.jsonl"), &log).unwrap();
    for command in ["replay", "replay --log log.jsonl"] {
        let replayed = json(folder, command);
        assert_eq!(replayed["changed"], 0);
        assert_eq!(replayed["gates"], json(folder, "report")["gates"]);
    }

    let changed = json(folder, "replay --gate threshold --theta 0.98 --sweep");
    let threshold = &changed["gates"]["threshold"];
    assert_eq!(
        (&threshold["live"], &threshold["audits"]),
        (&true.into(), &3.into())
    );
    assert_eq!(threshold["refutations_caught"]["observed"], 1);
    let sweep = changed["sweep"].as_array().unwrap();
    assert_eq!(
        (&sweep[0]["audits"], &sweep[sweep.len() - 1]["audits"]),
        (&0.into(), &4.into())
    );

    let edited = log.replacen("\"fired\":false", "\"fired\":true", 1);
    std::fs::write(folder.join("log.jsonl"), edited).unwrap();
    assert_fails(
        folder,
        "replay --log log.jsonl",
        "do not reproduce 1 decisions",
    );
    assert_fails(folder, "replay --theta 7", "theta must be between 0 and 1");
}
