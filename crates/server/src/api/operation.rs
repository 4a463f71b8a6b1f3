//! One operation of the API, with its types erased so that HTTP and gRPC can share it.

use axum::body::Bytes;
use axum::extract::Query;
use axum::http::{Method, Uri};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use paidup_layer::{Engine, Tenant};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Problem;
use super::extract::from_json;
use crate::access::Role;

/// Who calls, and about what.
pub(super) struct Call {
    pub(super) engine: Engine,
    pub(super) tenant: Tenant,
    /// The parameter in the path, if it has one.
    pub(super) id: String,
}

pub(super) enum Input {
    Json(Bytes),
    Query(Uri),
}

/// Gives the reply as JSON.
type Run = dyn Fn(Call, Input) -> BoxFuture<'static, Result<Vec<u8>, Problem>> + Send + Sync;
type Describe = fn(&mut SchemaGenerator) -> Schema;

pub(super) struct Operation {
    /// The name of its gRPC method.
    pub(super) name: &'static str,
    pub(super) method: Method,
    /// Under `/paidup/v1`.
    pub(super) path: &'static str,
    pub(super) role: Role,
    pub(super) run: Box<Run>,
    pub(super) input: Describe,
    pub(super) output: Describe,
}

impl Operation {
    pub(super) fn new<I, O, F>(
        name: &'static str,
        (method, path): (Method, &'static str),
        role: Role,
        handler: impl Fn(Call, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send,
        O: Serialize + JsonSchema,
        F: Future<Output = Result<O, Problem>> + Send,
    {
        let run = move |call, input| {
            async move {
                let input = match input {
                    Input::Json(bytes) => from_json(&bytes)?,
                    Input::Query(uri) => Query::try_from_uri(&uri)?.0,
                };
                let output = handler(call, input).await?;
                Ok(serde_json::to_vec(&output).expect("replies are plain data"))
            }
            .boxed()
        };
        Self {
            name,
            method,
            path,
            role,
            run: Box::new(run),
            input: I::json_schema,
            output: SchemaGenerator::subschema_for::<O>,
        }
    }

    pub(super) fn path_parameter(&self) -> Option<&'static str> {
        Some(self.path.split_once('{')?.1.split_once('}')?.0)
    }

    /// Whether its input comes in the body. If not, it comes in the query.
    pub(super) fn has_body(&self) -> bool {
        self.method == Method::POST
            || (self.method == Method::DELETE && self.path_parameter().is_none())
    }
}
