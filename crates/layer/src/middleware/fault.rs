//! Why an exchange went unchecked, and errors that SDKs can read.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Response, StatusCode};
use serde_json::Value;

use super::body::{self, Body};
use crate::wire::{self, Api, Chat, DecodeError};

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Fault {
    #[error("the request is larger than `max_request_bytes`")]
    RequestTooLarge,
    #[error("the request is not a JSON object, plain or compressed with gzip or deflate")]
    RequestUnreadable,
    #[error("the reply is larger than `max_reply_bytes`")]
    ReplyTooLarge,
    #[error("the reply holds no finished answer in this API's format")]
    ReplyUnreadable,
    #[error("the check failed")]
    CheckFailed,
    #[error("the check took longer than `deadline`")]
    Deadline,
}

impl Fault {
    pub(super) fn code(self) -> &'static str {
        match self {
            Self::RequestTooLarge => "request_too_large",
            Self::RequestUnreadable => "request_unreadable",
            Self::ReplyTooLarge => "reply_too_large",
            Self::ReplyUnreadable => "reply_unreadable",
            Self::CheckFailed => "check_failed",
            Self::Deadline => "deadline",
        }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::RequestUnreadable => StatusCode::BAD_REQUEST,
            _ => StatusCode::BAD_GATEWAY,
        }
    }

    pub(super) fn count(self) {
        metrics::counter!("paidup_proxy_failures_total", "cause" => self.code()).increment(1);
        tracing::warn!(cause = self.code(), "an answer was not checked: {self}");
    }

    pub(super) fn as_json(self, api: &dyn Api) -> Value {
        api.error(
            self.status(),
            self.code(),
            &format!("paidup could not check the answer: {self}"),
        )
    }

    /// The reply when the policy is closed. Trying again would cost tokens and end the same way.
    pub(super) fn refusal(self, api: &dyn Api) -> Response<Body> {
        let mut response = json_response(self.status(), &self.as_json(api));
        response
            .headers_mut()
            .insert("x-should-retry", HeaderValue::from_static("false"));
        response
    }
}

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::TooLarge => Self::ReplyTooLarge,
            DecodeError::Corrupt => Self::ReplyUnreadable,
        }
    }
}

/// An error in the shape of the API that `path` belongs to, or else in OpenAI's.
pub fn api_error(path: &str, status: StatusCode, code: &str, message: &str) -> Response<Body> {
    let api = wire::api_of(&Method::POST, path).unwrap_or(&Chat);
    json_response(status, &api.error(status, code, message))
}

pub(super) fn json_response(status: StatusCode, json: &Value) -> Response<Body> {
    let mut response = Response::new(body::full(json.to_string()));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
