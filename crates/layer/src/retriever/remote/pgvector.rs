//! PostgreSQL, by the user's own `SELECT`. Placeholders are bound as parameters.

use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::{Pool, PoolError};
use futures_util::TryStreamExt;
use paidup_ledger::store::postgres_pool;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_postgres::types::{ToSql, Type};

use super::fields::Fields;
use super::template::{Arguments, Part, Placeholder, parts};
use super::{Context, MAX_REPLY_BYTES, Remote, Service, root_cause, secret, too_large};
use crate::Origin;
use crate::retriever::RetrieveError;

const MAX_CONNECTIONS: usize = 8;
/// SQLSTATE classes that pass: connection, rollback, resources, shutdown or timeout, and system.
const TRANSIENT_CLASSES: [&str; 5] = ["08", "40", "53", "57", "58"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PgvectorConfig {
    /// The environment variable that holds the connection string.
    url_env: String,
    /// Selects `text`, and any of `id`, `title`, `source`, `origin` and `created_at`.
    sql: String,
    #[serde(default)]
    origin: Origin,
}

impl PgvectorConfig {
    pub(crate) fn open(&self, timeout: Duration, context: &Context) -> Result<Remote, String> {
        let pool = postgres_pool(
            &secret(context.environment, &self.url_env)?,
            MAX_CONNECTIONS,
        )?;
        let (sql, parameters) = statement(&self.sql)?;
        let search = Postgres {
            pool,
            sql,
            parameters,
            timeout,
        };
        Remote::new(search, Fields::native(), self.origin, context)
    }
}

/// Numbers the placeholders, and has each row returned as JSON of bounded size.
fn statement(template: &str) -> Result<(String, Vec<Placeholder>), String> {
    let mut select = String::new();
    let mut parameters = Vec::new();
    for part in parts(template.trim_end().trim_end_matches(';'))? {
        match part {
            Part::Literal(sql) => select.push_str(&sql),
            Part::Placeholder(_) if select.ends_with('\'') => {
                return Err("placeholders in `sql` are parameters, so they take no quotes".into());
            }
            Part::Placeholder(placeholder) => {
                parameters.push(placeholder);
                let is_vector = placeholder == Placeholder::Vector;
                let cast = if is_vector { "::vector" } else { "" };
                select.push_str(&format!("(${}{cast})", parameters.len()));
            }
        }
    }
    let row = format!("left(to_json(paidup_row)::text, {})", MAX_REPLY_BYTES + 1);
    let sql = format!("SELECT {row} FROM ({select}\n) AS paidup_row");
    Ok((sql, parameters))
}

struct Postgres {
    pool: Pool,
    sql: String,
    parameters: Vec<Placeholder>,
    timeout: Duration,
}

#[async_trait]
impl Service for Postgres {
    async fn search(&self, arguments: &Arguments<'_>) -> Result<Vec<Value>, RetrieveError> {
        let top_k = i64::try_from(arguments.top_k).unwrap_or(i64::MAX);
        let bind = |placeholder: &Placeholder| -> (&(dyn ToSql + Sync), Type) {
            match placeholder {
                Placeholder::Query => (&arguments.query, Type::TEXT),
                Placeholder::TopK => (&top_k, Type::INT8),
                Placeholder::Exclude => (&arguments.exclude, Type::TEXT_ARRAY),
                Placeholder::Tenant => (&arguments.tenant, Type::TEXT),
                Placeholder::Scope => (&arguments.scope, Type::TEXT),
                Placeholder::Vector => (&arguments.vector, Type::FLOAT4_ARRAY),
            }
        };
        let parameters: Vec<_> = self.parameters.iter().map(bind).collect();
        let sql = format!("{} LIMIT {top_k}", self.sql);

        let mut client = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => failure(error),
            other => RetrieveError::Transient(format!("PostgreSQL: {other}")),
        })?;
        let transaction = client.build_transaction().read_only(true).start().await;
        let transaction = transaction.map_err(failure)?;
        // Our own deadline only stops the waiting. This stops the work.
        let deadline = format!("SET LOCAL statement_timeout = {}", self.timeout.as_millis());
        let limited = transaction.batch_execute(&deadline).await;
        limited.map_err(failure)?;

        let rows = transaction.query_typed_raw(&sql, parameters).await;
        let mut rows = pin!(rows.map_err(failure)?);
        let (mut results, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.try_next().await.map_err(failure)? {
            let json: &str = row.try_get(0).map_err(failure)?;
            bytes += json.len();
            if bytes > MAX_REPLY_BYTES {
                return Err(too_large("PostgreSQL"));
            }
            results.push(serde_json::from_str(json).map_err(|error| {
                RetrieveError::Permanent(format!(
                    "PostgreSQL returned a row we cannot read: {error}"
                ))
            })?);
        }
        transaction.commit().await.map_err(failure)?;
        Ok(results)
    }

    fn uses(&self, placeholder: Placeholder) -> bool {
        self.parameters.contains(&placeholder)
    }
}

fn failure(error: tokio_postgres::Error) -> RetrieveError {
    let message = format!("PostgreSQL: {}", root_cause(&error));
    match error.code() {
        Some(state) if !TRANSIENT_CLASSES.contains(&&state.code()[..2]) => {
            RetrieveError::Permanent(message)
        }
        _ => RetrieveError::Transient(message),
    }
}
