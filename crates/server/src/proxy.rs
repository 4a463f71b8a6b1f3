//! The reverse proxy: the verifying layer around an HTTP client.

use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::http::header::{CONNECTION, HOST, UPGRADE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Uri, Version};
use axum::response::IntoResponse;
use hyper::upgrade::OnUpgrade;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use paidup_layer::VerifyLayer;
use paidup_layer::middleware::{Body, api_error};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tower::{BoxError, Layer, ServiceExt, service_fn};
use url::Url;

use crate::access::{Guard, KEY_PREFIX};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// llama.cpp and uvicorn close an idle connection after five seconds. Reusing one just then would
/// fail a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// These describe one connection, not the message.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// The model server.
pub(crate) struct Upstream {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    /// Its URL, without a last slash.
    root: String,
}

pub(crate) fn check_upstream(url: &Url) -> Result<()> {
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "upstream: the URL must start with http:// or https://"
    );
    ensure!(
        url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && url.fragment().is_none(),
        "upstream: the URL takes no user, password, query or fragment: clients send their own keys"
    );
    Ok(())
}

impl Upstream {
    pub(crate) fn new(url: &Url) -> Result<Self> {
        let root = url.as_str().trim_end_matches('/').to_owned();
        if root.ends_with("/v1") {
            tracing::warn!(
                "the upstream's URL ends in /v1, so a client's /v1/… will go to /v1/v1/…"
            );
        }

        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.set_keepalive(Some(Duration::from_secs(30)));
        let connector = HttpsConnectorBuilder::new()
            .with_provider_and_native_roots(aws_lc_rs::default_provider())
            .context("cannot load the system's root certificates")?
            .https_or_http()
            .enable_http1()
            .wrap_connector(connector);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Ok(Self { client, root })
    }

    /// Sends every path that `router` does not serve through `layer` to this upstream.
    pub(crate) fn behind(self, router: Router, layer: &VerifyLayer, guard: &Guard) -> Router {
        let (upstream, guard) = (Arc::new(self), guard.clone());
        let verified = layer.layer(service_fn(move |request| {
            let upstream = upstream.clone();
            async move { Ok::<_, Infallible>(upstream.answer(request).await) }
        }));
        router.fallback(async move |mut request: axum::extract::Request| {
            match guard.admit_to_proxy(request.headers()) {
                Ok(tenant) => request.extensions_mut().insert(tenant),
                Err(problem) => return problem.for_path(request.uri().path()),
            };
            verified.oneshot(request).await.into_response()
        })
    }

    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        let asked = request.uri().clone();
        self.forward(request).await.unwrap_or_else(|error| {
            let causes =
                std::iter::successors(Some(&*error as &dyn Error), |&error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            metrics::counter!("paidup_proxy_upstream_errors_total").increment(1);
            tracing::warn!(upstream = self.root, cause, "cannot reach the upstream");
            let message = format!("paidup cannot reach its upstream, {}: {cause}", self.root);
            api_error(
                asked.path(),
                StatusCode::BAD_GATEWAY,
                "upstream_unreachable",
                &message,
            )
        })
    }

    async fn forward(&self, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (mut head, body) = request.into_parts();
        // Anything but a path, such as `*`, would run into the upstream's host name.
        let path = head
            .uri
            .path_and_query()
            .map(|path| path.as_str())
            .filter(|path| path.starts_with('/'));
        head.uri = Uri::try_from(format!("{}{}", self.root, path.unwrap_or("/")))?;
        head.version = Version::HTTP_11;
        let wants_websocket = head
            .headers
            .get(UPGRADE)
            .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
        let client_socket = head
            .extensions
            .remove::<OnUpgrade>()
            .filter(|_| wants_websocket);
        head.headers.remove(HOST);
        remove_own(&mut head.headers);
        next_hop(&mut head.headers, client_socket.is_some());

        let mut response = self.client.request(Request::from_parts(head, body)).await?;
        let client_socket =
            client_socket.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS);
        *response.version_mut() = Version::HTTP_11;
        next_hop(response.headers_mut(), client_socket.is_some());
        if let Some(client_socket) = client_socket {
            tokio::spawn(tunnel(client_socket, hyper::upgrade::on(&mut response)));
        }
        Ok(response.map(Body::new))
    }
}

/// Our key, in whichever header, and the scope are none of the upstream's business.
fn remove_own(headers: &mut HeaderMap) {
    let is_own = |(name, value): &(&HeaderName, &HeaderValue)| {
        name.as_str().starts_with("x-paidup-")
            || value.to_str().is_ok_and(|value| value.contains(KEY_PREFIX))
    };
    let own: Vec<HeaderName> = headers
        .iter()
        .filter(is_own)
        .map(|(name, _)| name.clone())
        .collect();
    for name in own {
        headers.remove(name);
    }
}

fn next_hop(headers: &mut HeaderMap, is_websocket: bool) {
    let listed: Vec<HeaderValue> = headers.get_all(CONNECTION).iter().cloned().collect();
    let listed = listed
        .iter()
        .flat_map(|names| names.to_str().unwrap_or_default().split(','));
    for name in listed.map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    if is_websocket {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
}

async fn tunnel(client: OnUpgrade, upstream: OnUpgrade) -> Result<(), BoxError> {
    let (client, upstream) = tokio::try_join!(client, upstream)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(upstream)).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use paidup_layer::{Engine, Mode, Verdict, Verifier, VerifyError, async_trait};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    const CHAT: &str =
        "POST /v1/chat/completions HTTP/1.1\r\nhost: a\r\ncontent-length: 2\r\n\r\n{}";

    struct Undecided;

    #[async_trait]
    impl Verifier for Undecided {
        fn name(&self) -> &str {
            "undecided"
        }

        async fn judge(&self, _: &str, _: &str) -> Result<Verdict, VerifyError> {
            Ok(Verdict::default())
        }
    }

    /// Sends `request` to a proxy for an upstream at `/root/`. Gives the client and the upstream.
    async fn connect(request: &str) -> (TcpStream, TcpListener) {
        let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/root/", upstream.local_addr().unwrap());
        let engine = Engine::builder(Arc::new(Undecided)).build().await.unwrap();
        let layer = VerifyLayer::new(engine, Mode::Block);
        let router = Upstream::new(&url.parse().unwrap()).unwrap().behind(
            Router::new(),
            &layer,
            &Guard::new(None, std::num::NonZeroU32::MAX),
        );
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        client.write_all(request.as_bytes()).await.unwrap();
        tokio::spawn(axum::serve(listener, router).into_future());
        (client, upstream)
    }

    async fn read_through(socket: &mut TcpStream, end: &str) -> String {
        let mut text = String::new();
        while !text.ends_with(end) {
            text.push(socket.read_u8().await.unwrap().into());
        }
        text
    }

    #[tokio::test]
    async fn the_upstream_gets_the_clients_headers_and_none_of_ours() {
        let request = "GET /v1/models?a=%20b HTTP/1.1\r\nhost: a\r\nauthorization: Bearer k\r\n\
            x-paidup-key: secret\r\nx-api-key: paidup_key_1\r\nconnection: x-hop\r\nx-hop: 1\r\n\r\n";
        let (_client, upstream) = connect(request).await;
        let (mut socket, _) = upstream.accept().await.unwrap();
        let host = upstream.local_addr().unwrap();
        assert_eq!(
            read_through(&mut socket, "\r\n\r\n").await,
            format!(
                "GET /root/v1/models?a=%20b HTTP/1.1\r\nauthorization: Bearer k\r\nhost: {host}\r\n\r\n"
            )
        );
    }

    #[tokio::test]
    async fn a_client_that_hangs_up_closes_the_upstream_connection() {
        for reply in [
            "",
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: hi\n\n",
        ] {
            let (mut client, upstream) = connect(CHAT).await;
            let (mut socket, _) = upstream.accept().await.unwrap();
            read_through(&mut socket, "}").await;
            socket.write_all(reply.as_bytes()).await.unwrap();
            if !reply.is_empty() {
                read_through(&mut client, ": hi").await;
            }
            drop(client);
            assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
        }
    }

    #[tokio::test]
    async fn an_upstream_that_breaks_off_gives_an_error_never_a_short_answer() {
        let (mut client, upstream) = connect(CHAT).await;
        drop(upstream.accept().await.unwrap());
        let reply = read_through(&mut client, "}}").await;
        assert!(
            reply.starts_with("HTTP/1.1 502") && reply.contains("upstream_unreachable"),
            "{reply}"
        );

        let (mut client, upstream) = connect(CHAT).await;
        let (mut socket, _) = upstream.accept().await.unwrap();
        read_through(&mut socket, "}").await;
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
        socket
            .write_all(format!("{head}6\r\n: hi\n\n\r\n").as_bytes())
            .await
            .unwrap();
        drop(socket);
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        assert!(reply.ends_with(": hi\n\n\r\n"), "{reply:?}");
    }

    #[tokio::test]
    async fn websockets_are_tunnelled() {
        let upgrade = "connection: upgrade\r\nupgrade: websocket\r\n\r\n";
        let (mut client, upstream) = connect(&format!(
            "GET /v1/realtime HTTP/1.1\r\nhost: a\r\n{upgrade}"
        ))
        .await;
        let (mut socket, _) = upstream.accept().await.unwrap();
        assert!(
            read_through(&mut socket, "\r\n\r\n")
                .await
                .contains("upgrade: websocket")
        );
        socket
            .write_all(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}").as_bytes())
            .await
            .unwrap();
        assert!(
            read_through(&mut client, "\r\n\r\n")
                .await
                .starts_with("HTTP/1.1 101")
        );
        client.write_all(b"ping.").await.unwrap();
        assert_eq!(read_through(&mut socket, ".").await, "ping.");
    }

    #[test]
    fn an_upstream_url_with_a_secret_is_refused_without_repeating_it() {
        for url in [
            "http://me:secret@localhost",
            "http://localhost/?key=secret",
            "ftp://secret",
        ] {
            let error = check_upstream(&url.parse().unwrap()).unwrap_err();
            assert!(!error.to_string().contains("secret"));
        }
    }
}
