//! Keys, roles and the wall between tenants.

use std::collections::BTreeSet;
use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Server, paidup, run};

const WARRANTY: &str = "The frame warranty lasts three years.";

fn keys(folder: &Path, arguments: &str) -> String {
    let mut command = paidup(&["keys"]);
    command
        .args(arguments.split(' '))
        .arg("--keys")
        .arg(folder.join("keys.toml"));
    let (succeeded, output, errors) = run(&mut command);
    assert!(succeeded, "{errors}");
    output.trim().to_owned()
}

fn start(folder: &Path, flags: &[&str]) -> Server {
    let file = folder.join("keys.toml");
    Server::start(
        folder,
        &[&["--keys", file.to_str().unwrap()], flags].concat(),
    )
}

async fn send(
    server: &Server,
    key: &str,
    (method, path, body): &(Method, String, Value),
) -> (u16, String) {
    let request = server
        .request(method.clone(), path)
        .header("x-paidup-key", key);
    let response = request.body(body.to_string()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// A call for every route of the OpenAPI document, aimed at these names.
async fn every_call(
    server: &Server,
    turn: &str,
    scope: &str,
    belief: &str,
) -> Vec<(Method, String, Value)> {
    let body = json!({"id": turn, "scope": scope, "answer": WARRANTY, "evidence": [], "source": "terms", "status": "refuted", "reason": "No."});
    let document = server.get("/openapi.json").await;
    let mut calls = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let id = if path.contains("beliefs") {
            belief
        } else {
            turn
        };
        let path = path.replace("{id}", id).replace("{scope}", scope);
        for method in methods.as_object().unwrap().keys() {
            calls.push((
                method.to_uppercase().parse().unwrap(),
                path.clone(),
                body.clone(),
            ));
        }
    }
    // Reads come first, while the caller has nothing of its own to find.
    calls.sort_by_key(|(method, path, _): &(Method, String, _)| {
        (!method.is_safe(), path.ends_with("/turns"))
    });
    assert_eq!(calls.len(), 14);
    calls
}

async fn snapshot(
    server: &Server,
    key: &str,
    calls: &[(Method, String, Value)],
) -> Vec<(u16, String)> {
    let mut replies = Vec::new();
    for call in calls.iter().filter(|(method, ..)| method.is_safe()) {
        replies.push(send(server, key, call).await);
    }
    replies
}

#[tokio::test]
async fn on_every_route_another_tenants_data_is_as_if_it_were_not_there() {
    let folder = tempfile::tempdir().unwrap();
    let [owner, stranger] = ["owner", "stranger"].map(|name| {
        keys(
            folder.path(),
            &format!("add --tenant {name} --role administrator"),
        )
    });
    // The same stranger also calls a server on which the owner has never been.
    let empty_folder = tempfile::tempdir().unwrap();
    std::fs::copy(
        folder.path().join("keys.toml"),
        empty_folder.path().join("keys.toml"),
    )
    .unwrap();
    let (shared, empty) = (start(folder.path(), &[]), start(empty_folder.path(), &[]));

    let post = |route: &str, body| (Method::POST, format!("/paidup/v1{route}"), body);
    let turn = json!({"id": "t", "scope": "s", "answer": WARRANTY, "evidence": [{"source": "terms", "text": WARRANTY}]});
    let (_, result) = send(&shared, &owner, &post("/turns", turn)).await;
    let result: Value = serde_json::from_str(&result).unwrap();
    let belief = result["claims"][0]["belief"].as_str().unwrap();
    send(
        &shared,
        &owner,
        &post("/revocations", json!({"source": "old"})),
    )
    .await;
    let calls = every_call(&shared, "t", "s", belief).await;
    let before = snapshot(&shared, &owner, &calls).await;
    assert!(before.iter().all(|(status, _)| *status == 200));

    for call in &calls {
        let (seen, unseen) = (
            send(&shared, &stranger, call).await,
            send(&empty, &stranger, call).await,
        );
        assert_eq!(seen.0, unseen.0, "{call:?}");
        // What a write gives back holds times and ids, which differ from server to server.
        if call.0.is_safe() || seen.0 != 200 || seen.1.contains("erased") {
            assert_eq!(seen.1, unseen.1, "{call:?}");
        } else {
            assert!(
                !seen.1.contains(belief) && !seen.1.contains("supports"),
                "{seen:?}"
            );
        }
    }
    let guardrail = json!({"input_type": "response", "litellm_call_id": "g", "litellm_trace_id": "s", "texts": [WARRANTY]});
    assert_eq!(
        send(
            &shared,
            &stranger,
            &post("/beta/litellm_basic_guardrail_api", guardrail)
        )
        .await
        .0,
        200
    );
    assert_eq!(snapshot(&shared, &owner, &calls).await, before);
}

#[tokio::test]
async fn each_role_reaches_only_its_own_routes() {
    let folder = tempfile::tempdir().unwrap();
    let [application, operator] =
        ["application", "operator"].map(|role| keys(folder.path(), &format!("add --role {role}")));
    let server = start(folder.path(), &[]);
    let mut allowed = BTreeSet::new();
    for call in every_call(&server, "t", "s", "b").await {
        assert_eq!(send(&server, "paidup_key_0", &call).await.0, 401);
        assert_eq!(send(&server, &operator, &call).await.0, 403);
        if send(&server, &application, &call).await.0 != 403 {
            allowed.insert(format!("{} {}", call.0, &call.1["/paidup/v1".len()..]));
        }
    }
    assert_eq!(
        Vec::from_iter(allowed),
        ["GET /turns/t", "POST /turns", "POST /turns/t/evidence"]
    );

    for (path, key, status) in [
        ("/metrics", "", 401),
        ("/metrics", &application, 403),
        ("/metrics", &operator, 200),
        ("/readyz", "", 200),
        ("/paidup/", "", 200),
    ] {
        let request = server
            .request(Method::GET, path)
            .header("host", "paidup.example");
        assert_eq!(
            request.bearer_auth(key).send().await.unwrap().status(),
            status,
            "{path}"
        );
    }
}

#[tokio::test]
async fn keys_rotate_without_a_restart_and_their_file_holds_none() {
    let folder = tempfile::tempdir().unwrap();
    let old = keys(folder.path(), "add");
    let listed = keys(folder.path(), "list");
    let old_id = listed
        .lines()
        .last()
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    let server = start(folder.path(), &[]);
    let call = (Method::GET, "/paidup/v1/turns/t".to_owned(), Value::Null);
    assert_eq!(send(&server, &old, &call).await.0, 404);

    let new = keys(folder.path(), "add");
    keys(folder.path(), &format!("remove {old_id}"));
    while send(&server, &old, &call).await.0 != 401 {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    assert_eq!(send(&server, &new, &call).await.0, 404);
    assert!(
        !std::fs::read_to_string(folder.path().join("keys.toml"))
            .unwrap()
            .contains(&new[11..])
    );
}

#[tokio::test]
async fn the_proxy_needs_a_key_and_files_each_turn_under_its_tenant() {
    let reply = json!({"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": WARRANTY}}]});
    let upstream = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", upstream.local_addr().unwrap());
    tokio::spawn(
        axum::serve(
            upstream,
            axum::Router::new().fallback(async || axum::Json(reply)),
        )
        .into_future(),
    );
    let folder = tempfile::tempdir().unwrap();
    let [owner, stranger] =
        ["owner", "stranger"].map(|name| keys(folder.path(), &format!("add --tenant {name}")));
    let server = start(folder.path(), &["--upstream", &url]);

    let chat = || {
        server
            .request(Method::POST, "/v1/chat/completions")
            .json(&json!({"messages": []}))
    };
    let refused = chat().bearer_auth(&owner).send().await.unwrap();
    assert_eq!(refused.status(), 401);
    assert!(refused.json::<Value>().await.unwrap()["error"]["message"].is_string());

    let response = chat().header("x-paidup-key", &owner).send().await.unwrap();
    let turn = response.headers()["x-paidup-turn"].to_str().unwrap();
    let call = (Method::GET, format!("/paidup/v1/turns/{turn}"), Value::Null);
    assert_eq!(send(&server, &owner, &call).await.0, 200);
    assert_eq!(send(&server, &stranger, &call).await.0, 404);
}
