//! Clients that are too slow, too many or too quick, and the shutdown.

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::Server;

fn start(limits: &str) -> (Server, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("paidup.toml");
    std::fs::write(&file, format!("[limits]\n{limits}")).unwrap();
    (
        Server::start(folder.path(), &["--config", file.to_str().unwrap()]),
        folder,
    )
}

async fn begin(server: &Server, bytes: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.address()).await.unwrap();
    socket.write_all(bytes.as_bytes()).await.unwrap();
    socket
}

async fn until_closed(mut socket: TcpStream) -> String {
    let mut reply = Vec::new();
    // A reset is as much an end as a close.
    let _ = socket.read_to_end(&mut reply).await;
    String::from_utf8(reply).unwrap()
}

fn head(length: usize) -> String {
    format!("POST /paidup/v1/turns HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n")
}

#[tokio::test]
async fn slow_clients_and_oversized_requests_are_sent_away() {
    let (server, _folder) = start("client_timeout = '1s'\nrequest_memory = '1 MiB'");
    let mute = begin(&server, "").await;
    let half_a_head = begin(&server, "POST /paidup/v1/turns HTTP/1.1\r\nho").await;
    let half_a_body = begin(&server, &format!("{}{{", head(100))).await;
    let huge = begin(&server, &head(1 << 30)).await;
    let crowding = begin(&server, &(head(2 << 20) + &" ".repeat((1 << 20) + 1))).await;
    assert_eq!(until_closed(mute).await, "");
    assert!(!until_closed(half_a_head).await.contains("200"));
    assert!(until_closed(half_a_body).await.starts_with("HTTP/1.1 408"));
    assert!(until_closed(huge).await.starts_with("HTTP/1.1 413"));
    assert!(
        until_closed(crowding)
            .await
            .contains("limits.request_memory")
    );

    let nested = format!(
        r#"{{"answer": "Hello.", "evidence": {}}}"#,
        "[".repeat(100_000)
    );
    assert_eq!(server.call(Method::POST, "/turns", nested).await.0, 422);
    server.post("/turns", json!({"answer": "Hello."})).await;
}

#[tokio::test]
async fn connections_and_requests_past_their_limits_are_refused() {
    let (server, _folder) = start("connections = 2\nrequests_per_second = 2");
    let mut refusal = server.call(Method::GET, "/revocations", "").await;
    while refusal.0 == 200 {
        refusal = server.call(Method::GET, "/revocations", "").await;
    }
    assert_eq!(refusal.0, 429);
    assert!(refusal.1["detail"].as_str().unwrap().contains("2 a second"));

    let _held = [begin(&server, "").await, begin(&server, "").await];
    let reply = until_closed(begin(&server, "").await).await;
    assert!(reply.ends_with("too many connections\n"), "{reply}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_shutdown_finishes_the_request_under_way() {
    let (server, folder) = start("");
    let body = json!({"id": "last", "answer": "The frame warranty lasts three years."}).to_string();
    let expecting = head(body.len()).replace("host:", "expect: 100-continue\r\nhost:");
    let mut socket = begin(&server, &expecting).await;
    socket
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .await
        .unwrap();
    server.terminate();
    while TcpStream::connect(server.address()).await.is_ok() {
        tokio::task::yield_now().await;
    }
    socket.write_all(body.as_bytes()).await.unwrap();
    assert!(until_closed(socket).await.starts_with("HTTP/1.1 200"));
    assert!(server.wait().success());
    Server::start(folder.path(), &[]).get("/turns/last").await;
}
