//! The decision log as a file.

use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{Uri, header};
use axum::response::IntoResponse;
use paidup_layer::{Engine, Tenant};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Problem;
use crate::export::{self, Filter, Format};

pub(super) const PATH: &str = "/decisions/export";

// Flattening `Filter` into this would let unknown parameters through.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Download {
    format: Format,
    since: Option<String>,
    until: Option<String>,
    model: Option<String>,
    scope: Option<String>,
}

pub(super) async fn decisions(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    uri: Uri,
) -> Result<impl IntoResponse, Problem> {
    let Download {
        format,
        since,
        until,
        model,
        scope,
    } = Query::try_from_uri(&uri)?.0;
    let selection = Filter {
        since,
        until,
        model,
        scope,
    }
    .resolve(engine.now())?;
    let (media_type, disposition) = match format {
        Format::Jsonl => ("application/jsonl", "attachment; filename=decisions.jsonl"),
        Format::Csv => (
            "text/csv; charset=utf-8",
            "attachment; filename=decisions.csv",
        ),
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, disposition),
    ];
    let pages = export::decisions(engine.ledger().clone(), tenant, selection);
    Ok((headers, Body::from_stream(format.encode(pages))))
}
