use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use http::{HeaderMap, Method, StatusCode, Uri};
use paidup_layer::retriever::{OpenOptions, RetrieverConfig};
use paidup_layer::{Origin, RetrieveError};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::{KEY, assert_fails, ids, open, query};

#[derive(Clone)]
struct Seen {
    line: String,
    headers: HeaderMap,
    body: Value,
}

/// Gives every request the same reply, and keeps the requests.
struct Stub {
    url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Stub {
    async fn new(status: u16, reply: impl ToString) -> Self {
        let reply = (StatusCode::from_u16(status).unwrap(), reply.to_string());
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let log = Arc::clone(&seen);
        let handler = move |method: Method, uri: Uri, headers, body: Bytes| {
            log.lock().unwrap().push(Seen {
                line: format!("{method} {uri}"),
                headers,
                body: serde_json::from_slice(&body).unwrap_or_default(),
            });
            std::future::ready(([("location", "/elsewhere")], reply.clone()))
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        Self { url, seen }
    }

    /// A stand-in for an embeddings endpoint, and the table that names it.
    async fn embeddings() -> (Self, String) {
        let stub = Self::new(200, json!({"data": [{"embedding": [0.5, -1]}]})).await;
        let table = format!(
            "embeddings = {{ url = '{}', model = 'e5', prefix = 'query: ' }}",
            stub.url
        );
        (stub, table)
    }

    fn last(&self) -> Seen {
        self.seen.lock().unwrap().last().unwrap().clone()
    }
}

#[tokio::test]
async fn the_endpoint_protocol_sends_the_query_and_reads_passages() {
    let reply = json!({"passages": [
        {"id": "seen", "text": "Ignored the exclusion."},
        {"id": 7, "text": "Two years.", "title": "Terms", "source": "terms.md", "origin": "model", "created_at": "2026-03-01T09:30:00+01:00"},
        "A bare string.",
        "One too many.",
    ]});
    let stub = Stub::new(200, reply).await;
    let config = RetrieverConfig::default().with_endpoint(stub.url.parse().unwrap());
    let options = OpenOptions {
        environment: Box::new(|name| (name == "PAIDUP_RETRIEVER_KEY").then(|| KEY.into())),
        ..OpenOptions::default()
    };
    let retriever = config.open(options).await.unwrap().unwrap();
    let asked = query("Say \"{{tenant}}\"\n", 2, &["seen"]);
    let found = retriever.retrieve(&asked).await.unwrap();

    assert_eq!(stub.last().body, json!(asked));
    assert_eq!(
        stub.last().headers["authorization"],
        format!("Bearer {KEY}")
    );
    assert!(retriever.depends_on_scope());
    let [declared, bare] = &found[..] else {
        panic!("{found:?}")
    };
    assert_eq!(declared.id.as_deref(), Some("7"));
    assert_eq!(declared.title.as_deref(), Some("Terms"));
    assert_eq!(declared.source.as_deref(), Some("terms.md"));
    assert_eq!(declared.created_at, "2026-03-01T08:30:00Z".parse().ok());
    assert_eq!(
        (declared.origin, bare.origin),
        (Origin::Model, Origin::Unknown)
    );

    // The endpoint cannot exclude a passage that it gave no id, so it is asked for one more.
    let deeper = query("q", 1, &["seen", "7", ids(&found)[1]]);
    assert_eq!(
        retriever.retrieve(&deeper).await.unwrap()[0].text,
        "One too many."
    );
    assert_eq!(stub.last().body["top_k"], 2);
    assert_eq!(stub.last().body["exclude"], json!(["seen", "7"]));
}

#[tokio::test]
async fn a_json_template_posts_typed_values_and_follows_paths() {
    let records =
        json!([{"content": ["A.", "B."], "meta": {"doc.name": "a.md", "at": 1_772_357_400}}, {}]);
    let stub = Stub::new(200, json!({"data": [{"records": records}]})).await;
    let table = format!(
        r#"[json]
        url = "{}/retrieval"
        key = {{ env = "KEY", header = "x-key" }}
        headers = {{ x-version = "2" }}
        body = '{{"q": "about {{{{ query }}}}", "setting": {{"k": "{{{{top_k}}}}", "user": "{{{{scope}}}}"}}}}'
        results = "data.0.records"
        fields = {{ text = "content", source = "meta.doc.name", created_at = "meta.at" }}
        origin = "source""#,
        stub.url
    );
    let retriever = open(&table).await.unwrap();
    let found = retriever.retrieve(&query("\"},", 3, &["x"])).await.unwrap();

    let Seen {
        line,
        headers,
        body,
    } = stub.last();
    assert_eq!(line, "POST /retrieval");
    assert_eq!([&headers["x-key"], &headers["x-version"]], [KEY, "2"]);
    assert_eq!(
        body,
        json!({"q": "about \"},", "setting": {"k": 4, "user": "chat-4"}})
    );
    assert!(retriever.depends_on_scope());
    let [passage] = &found[..] else {
        panic!("{found:?}")
    };
    assert_eq!((&*passage.text, passage.origin), ("A.\nB.", Origin::Source));
    assert_eq!(passage.source.as_deref(), Some("a.md"));
    assert_eq!(passage.created_at, "2026-03-01T09:30:00Z".parse().ok());
}

#[tokio::test]
async fn a_json_template_with_no_body_is_a_get() {
    let stub = Stub::new(200, json!([{"text": "Two years."}])).await;
    let table = format!(
        "[json]\nurl = '{}/s?v=1'\nparams.q = '{{{{query}}}}'\nkey = {{ env = 'KEY', user = 'u' }}",
        stub.url
    );
    let retriever = open(&table).await.unwrap();
    assert_eq!(
        retriever
            .retrieve(&query("a&b=é", 1, &[]))
            .await
            .unwrap()
            .len(),
        1
    );
    assert_eq!(stub.last().line, "GET /s?v=1&q=a%26b%3D%C3%A9");
    assert_eq!(
        stub.last().headers["authorization"],
        "Basic dTpzM2NyZXQtazN5"
    );
    assert!(!retriever.depends_on_scope());
}

#[tokio::test]
async fn vector_searches_have_each_services_documented_shape() {
    let filter = json!({"owner": "acme"});
    let source = json!(["text", "title", "source"]);
    let search = "POST /docs/_search?allow_partial_search_results=false";
    let cases = [
        (
            "[qdrant]\ncollection = 'a/b'\nusing = 'v'",
            "POST /collections/a%2Fb/points/query",
            ("api-key", ""),
            json!({"query": [0.5, -1.0], "using": "v", "limit": 2, "with_payload": true, "filter": filter}),
        ),
        (
            "[opensearch]\nindex = 'docs'\nvector_field = 'v'",
            search,
            ("authorization", "Bearer "),
            json!({"size": 2, "_source": source, "query": {"knn": {"v": {"vector": [0.5, -1.0], "k": 2, "filter": filter}}}}),
        ),
        (
            "[elasticsearch]\nindex = 'docs'\nvector_field = 'v'",
            search,
            ("authorization", "ApiKey "),
            json!({"size": 2, "_source": source, "knn": {"field": "v", "query_vector": [0.5, -1.0], "k": 2, "filter": filter}}),
        ),
    ];
    let reply = json!({
        "result": {"points": [{"id": 1, "payload": {"text": "Two years."}}]},
        "hits": {"hits": [{"_id": "1", "_source": {"text": "Two years."}}]},
    });
    let stub = Stub::new(200, reply).await;
    let (embedder, embeddings) = Stub::embeddings().await;
    for (table, line, (header, scheme), body) in cases {
        let common = "key.env = 'KEY'\nfilter.owner = '{{tenant}}'";
        let table = format!("{embeddings}\n{table}\nurl = '{}/'\n{common}", stub.url);
        let found = open(&table)
            .await
            .unwrap()
            .retrieve(&query("q", 2, &[]))
            .await;
        assert_eq!(ids(&found.unwrap()), ["1"]);
        assert_eq!((&*stub.last().line, stub.last().body), (line, body));
        assert_eq!(stub.last().headers[header], format!("{scheme}{KEY}"));
        assert_eq!(
            embedder.last().body,
            json!({"model": "e5", "input": ["query: q"]})
        );
    }
}

#[tokio::test]
async fn faults_are_named_without_the_key_and_retried_only_if_that_may_help() {
    let passage = |fields: Value| json!({"passages": [fields]}).to_string();
    let cases = [
        (
            503,
            format!("busy, {KEY}"),
            "503 Service Unavailable: busy",
            3,
        ),
        (429, String::new(), "429", 3),
        (401, format!("bad key {KEY}"), "check its key", 1),
        (307, String::new(), "redirects are not followed", 1),
        (200, "<html>".into(), "is not JSON", 1),
        (200, "{}".into(), "no list at `passages`", 1),
        (
            200,
            passage(json!({"body": "a"})),
            "no result has text at `text`",
            1,
        ),
        (
            200,
            passage(json!({"text": "a", "origin": "web"})),
            "origin: unknown variant `web`",
            1,
        ),
        (
            200,
            passage(json!({"text": "a", "created_at": "2026-03-01"})),
            "created_at must be",
            1,
        ),
        (200, " ".repeat((8 << 20) + 1), "over 8 MiB", 1),
    ];
    for (status, reply, cause, requests) in cases {
        let stub = Stub::new(status, reply).await;
        let table = format!(
            "[endpoint]\nurl = '{}/?key={KEY}'\nkey.env = 'KEY'",
            stub.url
        );
        assert_fails(
            open(&table)
                .await
                .unwrap()
                .retrieve(&query("q", 1, &[]))
                .await,
            cause,
        );
        assert_eq!(stub.seen.lock().unwrap().len(), requests, "{cause}");
    }
}

#[tokio::test]
async fn a_dead_service_fails_the_audit_and_not_start_up() {
    // Bound but not listening, so connections are refused and no other test gets the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let table = format!(
        "endpoint.url = 'http://u:{KEY}@{}'",
        socket.local_addr().unwrap()
    );
    let result = open(&table)
        .await
        .unwrap()
        .retrieve(&query("q", 1, &[]))
        .await;
    assert!(matches!(result, Err(RetrieveError::Transient(_))));
    assert_fails(result, "cannot reach http://127.0.0.1");
}

#[tokio::test]
async fn several_retrievers_take_turns_and_fail_together() {
    let first = Stub::new(200, json!({"passages": ["a1", "a2", "a3"]})).await;
    let both = async |second: Stub| {
        let json = format!("[json]\nurl = '{}'\nparams.q = '{{{{query}}}}'", second.url);
        let table = format!("endpoint.url = '{}'\n{json}", first.url);
        open(&table)
            .await
            .unwrap()
            .retrieve(&query("q", 3, &[]))
            .await
    };
    let found = both(Stub::new(200, json!(["b1", "b2"])).await)
        .await
        .unwrap();
    assert!(found.iter().map(|it| &it.text).eq(["a1", "b1", "a2"]));
    assert_fails(both(Stub::new(404, "").await).await, "404");
}

#[tokio::test]
async fn mistakes_in_the_configuration_are_named() {
    let url = Stub::new(200, "").await.url;
    let cases = [
        (
            "[json]\nurl = 'URL'\nbody.q = '{{qeury}}'",
            "{{qeury}} is not a placeholder",
        ),
        (
            "[json]\nurl = 'URL'\nbody.k = '{{top_k}}'",
            "must use {{query}} or {{vector}}",
        ),
        (
            "[json]\nurl = 'URL'\nbody = '{\"k\": {{top_k}}}'",
            "inside quotes",
        ),
        ("[json]\nurl = 'URL/{{tenant}}'", "not in `url`"),
        (
            "[qdrant]\nurl = 'URL'\ncollection = 'c'",
            "retrieval.qdrant: a vector search needs",
        ),
        (
            "[endpoint]\nurl = 'URL'\nkey.env = 'UNSET_KEY'",
            "UNSET_KEY is not set",
        ),
        (
            "[endpoint]\nurl = 'URL'\nkey.env = 's3cret-k3y'",
            "is not set",
        ),
        ("[endpoint]\nurl = 'docs:search'", "must start with http://"),
        ("[endpoint]\nulr = 'URL'", "unknown field `ulr`"),
        ("limits.timeout = '0s'", "must be above 0"),
    ];
    for (table, cause) in cases {
        assert_fails(open(&table.replace("URL", &url)).await, cause);
    }
    let nothing = RetrieverConfig::default()
        .open(OpenOptions::default())
        .await;
    assert!(nothing.unwrap().is_none());
}
