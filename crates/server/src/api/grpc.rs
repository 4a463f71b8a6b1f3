//! The operations over gRPC. Messages become the JSON that HTTP takes, by the schema in `proto/`.

use std::sync::LazyLock;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::post;
use paidup_layer::{Engine, Tenant};
use prost::Message;
use prost_reflect::{
    DescriptorPool, DeserializeOptions, DynamicMessage, MessageDescriptor, MethodDescriptor,
    SerializeOptions,
};
use serde_json::{Value, json};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::Grpc;
use tonic::{Code, Status};
use tonic_health::ServingStatus;
use tower::service_fn;

use super::extract::MAX_BODY_BYTES;
use super::operation::{Call, Input, Operation};
use super::{OPERATIONS, Problem};
use crate::access::Guard;

const SCHEMA: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/schema.binpb"));
const SERVICE: &str = "paidup.v1.LedgerService";
const HEALTH_CHECK_EVERY: Duration = Duration::from_secs(2);

pub(super) fn router(engine: &Engine, guard: &Guard) -> Router {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(SCHEMA)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let (reporter, health) = tonic_health::server::health_reporter();
    let ledger = engine.ledger().clone();
    tokio::spawn(async move {
        loop {
            let status = match ledger.ping().await {
                Ok(()) => ServingStatus::Serving,
                Err(_) => ServingStatus::NotServing,
            };
            reporter.set_service_status("", status).await;
            reporter.set_service_status(SERVICE, status).await;
            tokio::time::sleep(HEALTH_CHECK_EVERY).await;
        }
    });
    let (engine, guard) = (engine.clone(), guard.clone());
    let call = async move |Path(name): Path<String>, request| {
        serve(&name, engine, &guard, request)
            .await
            .unwrap_or_else(Status::into_http)
    };
    Router::new()
        .route(&format!("/{SERVICE}/{{method}}"), post(call))
        .route_service("/grpc.health.v1.Health/{method}", health)
        .route_service(
            "/grpc.reflection.v1.ServerReflection/{method}",
            reflection().build_v1().expect("the schema compiled"),
        )
        .route_service(
            "/grpc.reflection.v1alpha.ServerReflection/{method}",
            reflection().build_v1alpha().expect("the schema compiled"),
        )
}

pub(super) fn method(name: &str) -> Option<MethodDescriptor> {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(SCHEMA).expect("the schema compiled"));
    POOL.get_service_by_name(SERVICE)?
        .methods()
        .find(|method| method.name() == name)
}

async fn serve(
    name: &str,
    engine: Engine,
    guard: &Guard,
    request: Request,
) -> Result<Response, Status> {
    let operation = OPERATIONS.iter().find(|operation| operation.name == name);
    let (operation, method) = operation
        .zip(method(name))
        .ok_or_else(|| Status::unimplemented("there is no such method"))?;
    let tenant = guard.admit(&request, operation.role)?;
    let mut grpc = Grpc::new(Messages(method.input())).max_decoding_message_size(MAX_BODY_BYTES);
    let service = service_fn(|request: tonic::Request<DynamicMessage>| {
        let reply = run(
            operation,
            engine.clone(),
            tenant.clone(),
            request.into_inner(),
            method.output(),
        );
        async { reply.await.map(tonic::Response::new) }
    });
    Ok(grpc.unary(service, request).await.map(Body::new))
}

async fn run(
    operation: &Operation,
    engine: Engine,
    tenant: Tenant,
    request: DynamicMessage,
    reply: MessageDescriptor,
) -> Result<DynamicMessage, Status> {
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .stringify_64_bit_integers(false)
        .skip_default_fields(false);
    let mut input = (request.serialize_with_options(serde_json::value::Serializer, &options))
        .map_err(|error| Status::invalid_argument(error.to_string()))?;
    let id = operation
        .path_parameter()
        .and_then(|name| input.as_object_mut()?.remove(name));
    let id = id
        .as_ref()
        .and_then(Value::as_str)
        .unwrap_or_default()
        .to_owned();
    let output = (operation.run)(
        Call { engine, tenant, id },
        Input::Json(input.to_string().into()),
    )
    .await?;

    let internal = |error: serde_json::Error| Status::internal(error.to_string());
    let mut output: Value = serde_json::from_slice(&output).map_err(internal)?;
    drop_nulls(&mut output);
    if reply.get_field_by_name("result").is_some() {
        output = json!({"result": output});
    }
    // A field that the schema lacks fails the call, so the two cannot drift apart unseen.
    let options = DeserializeOptions::new().deny_unknown_fields(true);
    DynamicMessage::deserialize_with_options(reply, output, &options).map_err(internal)
}

/// A map cannot hold null, so a missing signal is a missing entry.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

impl From<Problem> for Status {
    fn from(problem: Problem) -> Self {
        problem.log();
        let code = match problem.status {
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => Code::InvalidArgument,
            StatusCode::UNAUTHORIZED => Code::Unauthenticated,
            StatusCode::FORBIDDEN => Code::PermissionDenied,
            StatusCode::NOT_FOUND => Code::NotFound,
            StatusCode::REQUEST_TIMEOUT => Code::DeadlineExceeded,
            StatusCode::CONFLICT => Code::AlreadyExists,
            StatusCode::GONE => Code::Aborted,
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::TOO_MANY_REQUESTS => {
                Code::ResourceExhausted
            }
            StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            _ => Code::Internal,
        };
        Self::new(code, problem.detail)
    }
}

/// Decodes messages of one type, and encodes any.
#[derive(Clone)]
struct Messages(MessageDescriptor);

impl Codec for Messages {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Messages {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, buffer: &mut EncodeBuf) -> Result<(), Status> {
        message
            .encode(buffer)
            .map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Messages {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<DynamicMessage>, Status> {
        let message = DynamicMessage::decode(self.0.clone(), buffer);
        message
            .map(Some)
            .map_err(|error| Status::invalid_argument(error.to_string()))
    }
}
