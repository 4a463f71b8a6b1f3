//! Errors as RFC 9457 problem documents. Each kind gets its status here, and nowhere else.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use paidup_layer::CheckError;
use paidup_layer::middleware::api_error;
use paidup_ledger::LedgerError;
use paidup_ledger::store::StoreError;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug)]
pub(crate) struct Problem {
    pub(super) status: StatusCode,
    pub(super) detail: String,
}

/// An RFC 9457 problem document.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub(super) struct Document {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// The cause.
    detail: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            status,
            detail: detail.to_string(),
        }
    }

    /// In the shape that the caller of `path` reads: ours, gRPC's or its provider's.
    pub(crate) fn for_path(self, path: &str) -> Response {
        if path.starts_with("/paidup/") {
            return self.into_response();
        }
        if path.starts_with("/paidup.") {
            return tonic::Status::from(self).into_http();
        }
        let code = self.status.canonical_reason().unwrap_or_default();
        let code = code.to_lowercase().replace(' ', "_");
        let response = api_error(
            path,
            self.status,
            &code,
            &format!("paidup: {}", self.detail),
        );
        (self.advice(), response).into_response()
    }

    pub(super) fn log(&self) {
        if self.status.is_server_error() {
            tracing::error!(detail = self.detail, "a request failed");
        }
    }

    fn advice(&self) -> Option<[(HeaderName, &'static str); 1]> {
        match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, "1")])
            }
            _ => None,
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.log();
        let (status, advice) = (self.status, self.advice());
        let document = Document {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: self.detail,
        };
        let kind = [(header::CONTENT_TYPE, "application/problem+json")];
        (status, advice, kind, Json(document)).into_response()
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

from_rejections!(PathRejection, QueryRejection);
