//! The gates side by side, and the decisions behind them.

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use paidup_layer::{Engine, Tenant};
use paidup_ledger::Report;
use serde::Deserialize;

use super::Problem;
use super::extract::Parameters;
use crate::export::{self, Filter, Format};

// Flattening `Filter` into this would let unknown parameters through.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Export {
    format: Format,
    since: Option<String>,
    until: Option<String>,
    model: Option<String>,
    scope: Option<String>,
}

pub(super) async fn show(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Parameters(filter): Parameters<Filter>,
) -> Result<Json<Report>, Problem> {
    let (ledger, now) = (engine.ledger(), engine.now());
    Ok(Json(
        ledger
            .comparison(&tenant, filter.resolve(now)?, now)
            .await?,
    ))
}

pub(super) async fn export(
    State(engine): State<Engine>,
    Extension(tenant): Extension<Tenant>,
    Parameters(Export {
        format,
        since,
        until,
        model,
        scope,
    }): Parameters<Export>,
) -> Result<impl IntoResponse, Problem> {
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
