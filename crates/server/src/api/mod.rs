//! Our own routes. Every other path belongs to the upstream.

mod beliefs;
mod comparison;
mod extract;
mod guard;
mod problem;
mod turns;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::routing::{delete, get, post};
use axum::{Router, middleware};
use metrics_exporter_prometheus::PrometheusHandle;
use paidup_layer::{Engine, VerifyLayer};

pub(crate) use self::extract::Body;
pub(crate) use self::problem::Problem;

const MAX_BODY_BYTES: usize = 32 << 20;

pub(crate) fn router(engine: &Engine, layer: &VerifyLayer, metrics: PrometheusHandle) -> Router {
    let v1 = Router::new()
        .route("/turns", post(turns::check))
        .route("/turns/{id}", get(turns::show).delete(turns::erase))
        .route("/turns/{id}/evidence", post(turns::answer_audits))
        .route("/scopes/{scope}", delete(turns::erase_scope))
        .route("/beliefs", get(beliefs::list))
        .route("/beliefs/{id}", get(beliefs::show))
        .route("/beliefs/{id}/rulings", post(beliefs::rule))
        .route("/decisions", get(beliefs::decisions))
        .route("/decisions/export", get(comparison::export))
        .route("/comparison", get(comparison::show))
        .route(
            "/revocations",
            get(beliefs::revocations)
                .post(beliefs::revoke)
                .delete(beliefs::reinstate),
        )
        .merge(crate::guardrail::routes(layer))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"));
    let render_metrics = async move || {
        (
            [(header::CONTENT_TYPE, "text/plain; version=0.0.4")],
            metrics.render(),
        )
    };
    Router::new()
        .nest("/paidup/v1", v1)
        .route("/metrics", get(render_metrics))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route does not take that method",
            )
        })
        .layer(middleware::from_fn(guard::admit))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .with_state(engine.clone())
        .merge(crate::dashboard::router())
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "there is no upstream: give --upstream",
            )
        })
}

async fn ready(State(engine): State<Engine>) -> Result<&'static str, Problem> {
    engine.ledger().ping().await?;
    Ok("ready\n")
}
