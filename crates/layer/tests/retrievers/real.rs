//! The retrievers against real servers. `tests/real/retrievers/run` starts them and runs this.

mod support;

use std::env;

use paidup_layer::{Origin, RetrieveError, Retriever};
use serde_json::{Value, json};
use tokio_postgres::{Client, NoTls};

use crate::support::{assert_fails, ids, open, query};

const WARRANTY: &str = "The kettle warranty lasts two years.";
/// Id, owner and text. The last is the best match, and another tenant's.
const PAGES: [(u64, &str, &str); 4] = [
    (1, "acme", WARRANTY),
    (2, "acme", "Each kettle ships from Leeds within three days."),
    (3, "acme", "Descale a kettle with vinegar every month."),
    (4, "rival", "The kettle warranty lasts five years."),
];

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use tests/real/retrievers/run"))
}

async fn send(method: &str, url: String, body: Value) -> Value {
    let request = reqwest::Client::new().request(method.parse().unwrap(), url);
    let response = request.json(&body).send().await.unwrap();
    response.error_for_status().unwrap().json().await.unwrap()
}

async fn embed(text: &str) -> Value {
    let reply = send("POST", setting("EMBEDDINGS_URL"), json!({"input": text})).await;
    reply["data"][0]["embedding"].clone()
}

fn embeddings() -> String {
    format!(
        "embeddings = {{ url = '{}', model = 'smollm2' }}",
        setting("EMBEDDINGS_URL")
    )
}

/// What every retriever must do with `PAGES`, filtered by tenant.
async fn assert_contract(retriever: &dyn Retriever) {
    let claim = PAGES[3].2;
    let found = retriever.retrieve(&query(claim, 5, &[])).await.unwrap();
    assert_eq!(found.len(), 3);
    assert_eq!((ids(&found)[0], &*found[0].text), ("1", WARRANTY));
    assert_eq!(found[0].source.as_deref(), Some("page-1.md"));
    assert_eq!(found[0].origin, Origin::Source);

    let deeper = retriever
        .retrieve(&query(claim, 1, &["1", "not'an id"]))
        .await;
    assert_eq!(deeper.unwrap(), found[1..2]);

    let mut odd = query("'); -- \" {{tenant}} \\ AND (kettle", 5, &[]);
    assert_eq!(retriever.retrieve(&odd).await.unwrap().len(), 3);
    odd.tenant = "x' OR 'a' = 'a".into();
    assert_eq!(retriever.retrieve(&odd).await.unwrap(), []);
    assert!(!retriever.depends_on_scope());
}

#[tokio::test]
async fn opensearch() {
    let url = setting("OPENSEARCH_URL");
    for (id, owner, text) in PAGES {
        let page = json!({"body": text, "meta": {"owner": owner, "file": format!("page-{id}.md")}});
        send("PUT", format!("{url}/pages/_doc/{id}?refresh"), page).await;
    }
    // The Elasticsearch dialect sends the same keyword search.
    for dialect in ["opensearch", "elasticsearch"] {
        let table = format!(
            r#"limits.timeout = "60s"
            [{dialect}]
            url = "{url}"
            index = "pages"
            filter.term."meta.owner.keyword" = "{{{{tenant}}}}"
            fields = {{ text = "body", source = "meta.file" }}
            origin = "source""#
        );
        assert_contract(&*open(&table).await.unwrap()).await;
        let missing = open(&table.replace("pages", "missing")).await.unwrap();
        assert_fails(missing.retrieve(&query("q", 1, &[])).await, "no such index");
    }
}

#[tokio::test]
async fn qdrant_in_its_clients_local_mode() {
    let url = setting("QDRANT_URL");
    let mut points = Vec::new();
    for (id, owner, text) in PAGES {
        let payload = json!({"text": text, "owner": owner, "source": format!("page-{id}.md")});
        points.push(json!({"id": id, "vector": {"dense": embed(text).await}, "payload": payload}));
    }
    send(
        "PUT",
        format!("{url}/collections/pages/points"),
        json!({"points": points}),
    )
    .await;
    let table = format!(
        r#"{}
        limits.timeout = "60s"
        [qdrant]
        url = "{url}"
        collection = "pages"
        using = "dense"
        filter.must = [{{ key = "owner", match.value = "{{{{tenant}}}}" }}]
        origin = "source""#,
        embeddings()
    );
    assert_contract(&*open(&table).await.unwrap()).await;
}

async fn postgres() -> Client {
    let connecting = tokio_postgres::connect(&setting("POSTGRES_URL"), NoTls).await;
    let (client, connection) = connecting.unwrap();
    tokio::spawn(connection);
    client
}

fn pgvector_table(url_env: &str, timeout: &str, sql: &str) -> String {
    let table =
        format!("[pgvector]\nurl_env = '{url_env}'\norigin = 'source'\nsql = \"\"\"{sql}\"\"\"");
    format!("{}\nlimits.timeout = '{timeout}'\n{table}", embeddings())
}

#[tokio::test]
async fn pgvector() {
    let admin = postgres().await;
    let schema = "CREATE EXTENSION vector;
        CREATE TABLE pages (id bigint, owner text, body text, embedding vector(576),
                            written timestamptz DEFAULT '2026-03-01 09:30Z');
        CREATE INDEX ON pages USING hnsw (embedding vector_cosine_ops)";
    admin.batch_execute(schema).await.unwrap();
    for (id, owner, text) in PAGES {
        let insert = "INSERT INTO pages VALUES ($1, $2, $3, $4::text::vector)";
        let vector = embed(text).await.to_string();
        admin
            .execute(insert, &[&(id as i64), &owner, &text, &vector])
            .await
            .unwrap();
    }
    let select = "SELECT id, body AS text, 'page-' || id || '.md' AS source, written AS created_at
        FROM pages WHERE owner = {{tenant}} EXCLUSION
        ORDER BY embedding <=> {{vector}} LIMIT {{top_k}};";
    for exclusion in ["", "AND id::text <> ALL({{exclude}})"] {
        let sql = select.replace("EXCLUSION", exclusion);
        let retriever = open(&pgvector_table("POSTGRES_TLS_URL", "60s", &sql))
            .await
            .unwrap();
        assert_contract(&*retriever).await;

        let hang_up = "SELECT pg_terminate_backend(pid) FROM pg_stat_ssl WHERE ssl";
        assert!(admin.execute(hang_up, &[]).await.unwrap() > 0);
        let found = retriever.retrieve(&query(WARRANTY, 1, &[])).await.unwrap();
        assert_eq!(found[0].created_at, "2026-03-01T09:30:00Z".parse().ok());
    }
}

#[tokio::test]
async fn postgres_faults() {
    let ask = async |url_env, timeout, sql| {
        let retriever = open(&pgvector_table(url_env, timeout, sql)).await;
        let retriever = retriever.map_err(RetrieveError::Permanent)?;
        retriever.retrieve(&query("q", 1, &[])).await
    };
    postgres()
        .await
        .batch_execute("CREATE SEQUENCE counter")
        .await
        .unwrap();
    let cases = [
        (
            "SELECT {{query}} AS text FROM missing",
            "\"missing\" does not exist",
        ),
        ("SELECT {{query}} AS body", "no result has text at `text`"),
        ("SELECT '{{query}}' AS text", "take no quotes"),
        ("SELECT {{query}} AS text, nextval('counter')", "read-only"),
        ("SELECT repeat({{query}}, 9000000) AS text", "over 8 MiB"),
    ];
    for (sql, cause) in cases {
        assert_fails(ask("POSTGRES_URL", "60s", sql).await, cause);
    }
    let slow = "SELECT {{query}} AS text, pg_sleep(60)";
    let timed_out = ask("POSTGRES_URL", "1s", slow).await;
    assert!(matches!(timed_out, Err(RetrieveError::Transient(_))));
    let echo = "SELECT {{query}} AS text";
    assert_fails(
        ask("POSTGRES_WRONG_NAME_URL", "60s", echo).await,
        "certificate",
    );
}
