//! `paidup export`, `import` and `fetch-model`.

use serde_json::json;

use crate::support::{Server, paidup, run};

#[tokio::test]
async fn a_backup_of_a_running_server_is_restored_beside_a_fetched_model() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new, backup, model] =
        ["old", "new", "backup.jsonl", "model"].map(|name| folder.path().join(name));
    let server = Server::start(&old, &[]);
    let result = server
        .post(
            "/turns",
            json!({"id": "t", "answer": "The frame warranty lasts five years."}),
        )
        .await;

    let transfer = |command, data| run(paidup(&[command]).arg(&backup).arg("--data-dir").arg(data));
    assert!(transfer("export", &old).0);
    assert!(transfer("import", &old).2.contains("another process"));
    assert!(transfer("import", &new).0);
    assert!(
        transfer("import", &new)
            .2
            .contains("already holds a ledger")
    );
    let saved = std::fs::read(&backup).unwrap();
    assert!(!transfer("export", &model).0);
    assert_eq!(std::fs::read(&backup).unwrap(), saved);

    assert!(run(paidup(&["fetch-model"]).arg(&model)).0);
    let restored = Server::start(&new, &["--model", model.to_str().unwrap()]);
    assert_eq!(restored.get("/turns/t").await, result);
}
