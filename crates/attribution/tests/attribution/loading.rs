//! Loading models, and the forward pass against what PyTorch computed (`training/record.py`).

use std::path::{Path, PathBuf};

use paidup_attribution::{Precision, VerifierConfig, VerifyError, load_verifier};
use serde_json::Value;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/attribution/recorded")
        .join(name)
}

fn exact() -> VerifierConfig {
    VerifierConfig {
        precision: Precision::F32,
        threads: Some(1),
        ..VerifierConfig::default()
    }
}

fn from_folder(folder: &Path) -> VerifierConfig {
    VerifierConfig {
        model: Some(folder.display().to_string()),
        ..exact()
    }
}

async fn assert_matches(name: &str, config: VerifierConfig, tolerance: f64) {
    let all: Value = serde_json::from_str(include_str!("recorded/verdicts.json")).unwrap();
    let verifier = load_verifier(&config).await.unwrap();
    for row in all[name].as_array().unwrap() {
        let verdict = verifier
            .judge(
                row["premise"].as_str().unwrap(),
                row["claim"].as_str().unwrap(),
            )
            .await
            .unwrap();
        for (field, found) in [
            ("supports", verdict.supports),
            ("contradicts", verdict.contradicts),
        ] {
            assert!(
                (row[field].as_f64().unwrap() - found).abs() < tolerance,
                "{verdict:?} for {row}"
            );
        }
    }
}

#[tokio::test]
async fn deberta_in_f32_matches_pytorch() {
    assert_matches(
        "untuned",
        VerifierConfig {
            untuned: true,
            ..exact()
        },
        1e-4,
    )
    .await;
}

#[tokio::test]
async fn the_merged_adapter_matches_pytorch_and_int8_stays_close() {
    assert_matches("tuned", exact(), 1e-4).await;
    assert_matches("tuned", VerifierConfig::default(), 0.1).await;
}

#[tokio::test]
async fn bert_with_two_labels_and_roberta_with_three_match_pytorch() {
    for family in ["bert", "roberta"] {
        assert_matches(family, from_folder(&recorded(family)), 1e-4).await;
    }
}

#[tokio::test]
async fn a_pair_beyond_the_window_is_refused_not_cut() {
    let verifier = load_verifier(&from_folder(&recorded("bert")))
        .await
        .unwrap();
    assert_eq!(
        verifier.judge("The mill.", &"mill ".repeat(40)).await,
        Err(VerifyError::TooLong)
    );
}

#[tokio::test]
async fn a_missing_folder_is_named() {
    let parent = tempfile::tempdir().unwrap();
    let error = load_verifier(&from_folder(&parent.path().join("absent")))
        .await
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .contains("absent: there is no such model folder"),
        "{error}"
    );
}

#[tokio::test]
async fn a_broken_model_gives_an_error_that_names_the_cause() {
    let config = std::fs::read_to_string(recorded("bert/config.json")).unwrap();
    for (file, content, cause) in [
        (
            "model.safetensors",
            "cut short".to_owned(),
            "not a whole safetensors file",
        ),
        ("tokenizer.json", "{".to_owned(), "tokenizer.json"),
        (
            "config.json",
            config.replace("\"bert\"", "\"gpt2\""),
            "gpt2",
        ),
        (
            "config.json",
            config.replace("entailment", "cheerful"),
            "id2label",
        ),
        (
            "config.json",
            config.replace("\"hidden_size\": 16", "\"hidden_size\": 32"),
            "does not agree",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        for name in FILES {
            std::fs::copy(recorded("bert").join(name), folder.path().join(name)).unwrap();
        }
        std::fs::write(folder.path().join(file), content).unwrap();
        let error = load_verifier(&from_folder(folder.path()))
            .await
            .err()
            .unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
