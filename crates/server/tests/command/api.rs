use reqwest::Method;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

fn false_turn() -> Value {
    json!({
        "id": "t-17", "scope": "chat-4", "question": "How long is the frame warranty?",
        "answer": "The frame warranty lasts five years.", "confidence": 0.99,
        "evidence": [{"id": "faq#3", "source": "faq.md", "origin": "source", "text": "Shipping takes two days."}],
    })
}

#[tokio::test]
async fn an_acknowledged_turn_is_audited_listed_and_outlives_a_kill() {
    let data = tempdir().unwrap();
    let server = Server::start(data.path(), &["--corpus", CORPUS]);
    let result = server.post("/turns", false_turn()).await;
    let claim = &result["claims"][0];
    for (field, expected) in [
        ("/status", json!("refuted")),
        ("/status_before_audit", json!("unpaid")),
        ("/reason", json!("contradicted")),
        ("/end", json!(36)),
        ("/free", json!(0.99)),
        (
            "/receipts/0/quote",
            json!("The frame warranty lasts three years."),
        ),
        ("/receipts/0/source", json!("warranty.md")),
        (
            "/gate",
            json!({"name": "attribution", "probability": 1.0, "fired": true}),
        ),
        (
            "/shadows/threshold",
            json!({"probability": 0.0, "fired": false}),
        ),
        ("/shadows/agreement", Value::Null),
        ("/audit", json!({"trigger": "gate", "outcome": "refuted"})),
    ] {
        assert_eq!(claim.pointer(field), Some(&expected), "{field}");
    }
    let metrics = server
        .request(Method::GET, "/metrics")
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(
        metrics.contains(r#"paidup_audits_total{trigger="gate",outcome="refuted"} 1"#),
        "{metrics}"
    );

    drop(server);
    let server = Server::start(data.path(), &[]);
    assert_eq!(server.get("/turns/t-17").await, result);
    assert_eq!(server.post("/turns", false_turn()).await, result);
    let decisions = server.get("/decisions").await;
    assert_eq!(decisions["items"].as_array().unwrap().len(), 1);
    assert_eq!(decisions["items"][0]["shadows"], claim["shadows"]);
    assert_eq!(
        server.get("/beliefs?status=refuted&search=WARRANTY").await["items"][0]["id"],
        claim["belief"]
    );
}

#[tokio::test]
async fn an_administrator_revokes_rules_and_erases() {
    let data = tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    server.post("/turns", false_turn()).await;
    let evidence = json!({"evidence": [{"source": "terms.md", "text": "The frame warranty lasts two years."}]});
    let answered = server.post("/turns/t-17/evidence", evidence).await;
    let belief = format!(
        "/beliefs/{}",
        answered["claims"][0]["belief"].as_str().unwrap()
    );
    let status = async || server.get(&belief).await["status"].clone();
    assert_eq!(status().await, "refuted");

    let source = json!({"source": "terms.md"});
    server.post("/revocations", &source).await;
    assert_eq!(
        server.get("/revocations").await["items"][0]["source"],
        "terms.md"
    );
    assert_eq!(status().await, "unpaid");
    server.call(Method::DELETE, "/revocations", &source).await;
    assert_eq!(status().await, "refuted");

    server
        .post(
            &format!("{belief}/rulings"),
            json!({"status": "paid", "reason": "Extended."}),
        )
        .await;
    assert_eq!(status().await, "paid");

    assert_eq!(
        server.call(Method::DELETE, "/scopes/chat-4", "").await,
        (200, json!({"erased_turns": 1}))
    );
    for gone in [belief.as_str(), "/turns/t-17"] {
        assert_eq!(server.call(Method::GET, gone, "").await.0, 404);
    }
}

#[tokio::test]
async fn bad_requests_name_their_cause_and_leave_the_ledger_unharmed() {
    let data = tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    server
        .post("/turns", format!("\u{feff}{}", false_turn()))
        .await;
    let before = server.get("/decisions").await;

    let long = json!({"answer": "a".repeat(2 << 20)}).to_string();
    let nested = format!(r#"{{"answer": "Hi.", "evidence": {}"#, "[".repeat(100_000));
    for (method, route, body, status, cause) in [
        (Method::POST, "/turns", r#"{"answer": "#, 400, "EOF"),
        (
            Method::POST,
            "/turns",
            r#"{"question": "Why?"}"#,
            422,
            "answer",
        ),
        (
            Method::POST,
            "/turns",
            r#"{"answer": "Hi.", "confidence": 7}"#,
            422,
            "confidence must be between 0 and 1",
        ),
        (
            Method::POST,
            "/turns",
            r#"{"answer": "Hi.", "evidence": [{"origin": "web"}]}"#,
            422,
            "evidence[0].origin",
        ),
        (
            Method::POST,
            "/turns",
            r#"{"answer": "Hi.", "scope": "a\u001fb"}"#,
            422,
            "scope contains a control",
        ),
        (
            Method::POST,
            "/turns",
            r#"{"answer": "Hi.", "id": "t-17"}"#,
            409,
            "another body",
        ),
        (Method::POST, "/turns", &long, 413, "bytes in the answer"),
        (Method::POST, "/turns", &nested, 422, "evidence[0]"),
        (
            Method::POST,
            "/turns/t-0/evidence",
            r#"{"evidence": []}"#,
            404,
            "t-0",
        ),
        (
            Method::POST,
            "/beliefs/b_0/rulings",
            r#"{"reason": "So."}"#,
            422,
            "status",
        ),
        (Method::GET, "/decisions?limit=0", "", 422, "limit"),
        (Method::GET, "/beliefs?state=paid", "", 400, "state"),
        (Method::PUT, "/turns", "", 405, "method"),
        (Method::GET, "/nothing", "", 404, "route"),
    ] {
        let (got, problem) = server.call(method, route, body).await;
        assert!(
            got == status && problem["detail"].as_str().unwrap().contains(cause),
            "{route}: {problem}"
        );
    }
    assert_eq!(server.get("/decisions").await, before);
}

#[tokio::test]
async fn another_sites_page_cannot_reach_the_ledger() {
    let data = tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    for (path, host, origin, status) in [
        (
            "/paidup/v1/beliefs",
            "localhost:1",
            "http://localhost:1",
            200,
        ),
        ("/paidup/v1/beliefs", "[::1]:1", "http://[::1]:1", 200),
        (
            "/paidup/v1/beliefs",
            "localhost:1",
            "http://localhost:2",
            403,
        ),
        ("/paidup/v1/beliefs", "localhost:1", "null", 403),
        (
            "/paidup/v1/beliefs",
            "shop.example:1",
            "http://shop.example:1",
            403,
        ),
        ("/metrics", "shop.example", "http://shop.example", 403),
        ("/healthz", "shop.example", "null", 200),
        ("/readyz", "shop.example", "null", 200),
    ] {
        let request = server
            .request(Method::GET, path)
            .header("host", host)
            .header("origin", origin);
        assert_eq!(
            request.send().await.unwrap().status(),
            status,
            "{path} {host} {origin}"
        );
    }
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let folder = tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        name.to_owned()
    };
    let typo = file("typo.toml", "\u{feff}[gate]\r\nalfa = 1\r\n");
    let secret = file("secret.toml", "upstream = 'http://me:hunter2@localhost\n");
    let ranges = file("ranges.toml", "[gate]\ntheta = 9\n[audit]\ntop_k = 0\n");
    for (flags, causes) in [
        (["--model", "./no-such-folder"], &["no-such-folder"][..]),
        (["--corpus", "no-such-corpus"], &["no-such-corpus"]),
        (["--listen", "0.0.0.0:0"], &["loopback"]),
        (["--config", &typo], &["gate.alfa", "alpha"]),
        (["--config", &secret], &["line 1"]),
        (["--config", &ranges], &["gate.theta", "audit.top_k"]),
    ] {
        let mut serve = paidup(&["serve", "--data-dir", "data"]);
        let (succeeded, _, errors) = run(serve
            .args(flags)
            .env("PAIDUP_LISTEN", "127.0.0.1:0")
            .current_dir(&folder));
        assert!(
            !succeeded && causes.iter().all(|cause| errors.contains(cause)),
            "{flags:?}: {errors}"
        );
        assert!(!errors.contains("hunter2"));
    }
}
