//! Our own routes. Every other path belongs to the upstream.

mod download;
mod extract;
mod grpc;
mod openapi;
mod operation;
mod operations;
mod problem;

use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::routing::{MethodFilter, get, on};
use axum::{Json, RequestExt, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use paidup_layer::{Engine, VerifyLayer};

pub(crate) use self::extract::Body;
use self::extract::whole_body;
use self::operation::{Call, Input, Operation};
use self::operations::OPERATIONS;
pub(crate) use self::problem::Problem;
use crate::access::{Guard, Role};

const ROOT: &str = "/paidup/v1";

pub(crate) fn router(
    engine: &Engine,
    layer: &VerifyLayer,
    guard: &Guard,
    metrics: PrometheusHandle,
) -> Router {
    let operations = OPERATIONS.iter().fold(Router::new(), |router, operation| {
        let method = MethodFilter::try_from(operation.method.clone()).expect("a common method");
        let guard = guard.clone();
        let handler = async move |State(engine), request| {
            let json = answer(operation, engine, &guard, request).await?;
            Ok::<_, Problem>(([(header::CONTENT_TYPE, "application/json")], json))
        };
        router.route(operation.path, on(method, handler))
    });
    let download = Router::new().route(download::PATH, get(download::decisions));
    let v1 = operations
        .merge(guard.around(Role::Administrator, download))
        .merge(guard.around(Role::Application, crate::guardrail::routes(layer)))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"));
    let render_metrics = async move || {
        (
            [(header::CONTENT_TYPE, "text/plain; version=0.0.4")],
            metrics.render(),
        )
    };
    Router::new()
        .nest(ROOT, v1)
        .merge(guard.around(
            Role::Operator,
            Router::new().route("/metrics", get(render_metrics)),
        ))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route does not take that method",
            )
        })
        .with_state(engine.clone())
        .merge(grpc::router(engine, guard))
        .merge(crate::dashboard::router())
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "there is no upstream: give --upstream",
            )
        })
}

async fn answer(
    operation: &Operation,
    engine: Engine,
    guard: &Guard,
    mut request: Request,
) -> Result<Vec<u8>, Problem> {
    let tenant = guard.admit(&request, operation.role)?;
    let id = match operation.path_parameter() {
        Some(_) => request.extract_parts::<Path<String>>().await?.0,
        None => String::new(),
    };
    let input = match operation.has_body() {
        true => Input::Json(whole_body(request).await?),
        false => Input::Query(request.uri().clone()),
    };
    (operation.run)(Call { engine, tenant, id }, input).await
}

async fn ready(State(engine): State<Engine>) -> Result<&'static str, Problem> {
    engine.ledger().ping().await?;
    Ok("ready\n")
}
