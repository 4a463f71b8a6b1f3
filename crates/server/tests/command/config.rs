//! `paidup config`, and the mistakes that stop a server from starting.

use crate::support::{paidup, run};

fn configured(command: &str, file: impl AsRef<[u8]>, flags: &[&str]) -> (bool, String, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("paidup.toml");
    std::fs::write(&path, file).unwrap();
    run(paidup(&[command]).args(flags).arg("--config").arg(path))
}

#[test]
fn every_mistake_is_reported_at_once_with_its_key_and_a_suggestion() {
    let file = r#"
        upstraem = "http://localhost:1"
        alpha = 0.5
        mode = "blok"
        listen = "0.0.0.0:0"
        retriever = "me:hunter2@/ /"
        otlp_endpoint = "//me:hunter2@host"
        gate.theta = 7
        audit.top_k = "many"
        limits.connections = 0
        proxy.notice = ""
    "#;
    let (succeeded, _, errors) = configured("serve", file, &[]);
    assert!(!succeeded && !errors.contains("hunter2"), "{errors}");
    for expected in [
        "upstraem: unknown key; did you mean `upstream`?",
        "alpha: unknown key; did you mean `gate.alpha`?",
        "mode: unknown value; did you mean `block`?",
        "listen: with no keys, only a loopback address is safe",
        "otlp_endpoint: ",
        "gate.theta must be between 0 and 1, not 7",
        "audit.top_k: invalid type",
        "limits.connections: ",
        "proxy: `notice` must not be empty",
    ] {
        assert!(errors.contains(expected), "{expected}\n{errors}");
    }
}

#[test]
fn the_effective_settings_hide_secrets_and_can_be_read_back() {
    let file = r#"
        database = "postgres://me:hunter2@db/paidup"
        retriever = "http://search/?token=hunter2"
        gate.theta = 0.5
        gate.alpha = 0.5
        [retrieval.json]
        url = "http://hunter2@search/"
        results = "/hits"
        headers.x-token = "hunter2"
    "#;
    let (succeeded, printed, errors) = configured("config", file, &["--theta", "0.25"]);
    assert!(
        succeeded && !printed.contains("hunter2"),
        "{errors}{printed}"
    );
    for expected in [
        "postgres://me:***@db/paidup",
        "theta = 0.25",
        "alpha = 0.5",
        "max_age = \"30days\"",
    ] {
        assert!(printed.contains(expected), "{expected}\n{printed}");
    }
    assert_eq!(configured("config", &printed, &[]).1, printed);

    let (_, printed, _) = configured("config", "", &["--database", "host=db password=hunter2"]);
    assert!(printed.contains("database = \"***\""));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "corpus = \"café\"\n[gate]\nalpha = 0.5\n";
    let windows = format!("\u{feff}\r\n{}\r\n", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = configured("config", clean, &[]);
    assert!(expected.1.contains("café"));
    assert_eq!(configured("config", windows, &[]), expected);
    assert_eq!(configured("config", utf16, &[]), expected);
}
