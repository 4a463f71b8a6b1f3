//! Errors as RFC 9457 problem documents. Each kind gets its status here, and nowhere else.

use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use paidup_layer::CheckError;
use paidup_ledger::LedgerError;
use paidup_ledger::store::StoreError;
use serde_json::json;

#[derive(Debug)]
pub(crate) struct Problem {
    status: StatusCode,
    detail: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            status,
            detail: detail.to_string(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail } = self;
        if status.is_server_error() {
            tracing::error!(%detail, "a request failed");
        }
        let title = status.canonical_reason();
        let body = json!({"type": "about:blank", "title": title, "status": status.as_u16(), "detail": detail});
        (
            status,
            [(header::CONTENT_TYPE, "application/problem+json")],
            body.to_string(),
        )
            .into_response()
    }
}

impl From<LedgerError> for Problem {
    fn from(error: LedgerError) -> Self {
        let status = match &error {
            LedgerError::Store(StoreError::Unavailable(_)) => StatusCode::SERVICE_UNAVAILABLE,
            LedgerError::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
            LedgerError::Conflict(_) => StatusCode::CONFLICT,
            LedgerError::Erased(_) => StatusCode::GONE,
            LedgerError::NotFound { .. } => StatusCode::NOT_FOUND,
            LedgerError::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, error)
    }
}

impl From<CheckError> for Problem {
    fn from(error: CheckError) -> Self {
        let status = match error {
            CheckError::Ledger(error) => return error.into(),
            CheckError::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            CheckError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            CheckError::Interrupted => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                Self::new(rejection.status(), rejection.body_text())
            }
        }
    )*};
}

from_rejections!(BytesRejection, PathRejection, QueryRejection);
