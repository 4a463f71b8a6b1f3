//! The OpenAPI document, generated from the operations and their types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::download::{self, Download};
use super::problem::Document;
use super::{OPERATIONS, ROOT, grpc};
use crate::access::Role;

pub(super) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    // A field with a default is optional in a request and always there in a reply.
    let mut requests = settings.clone().for_deserialize().into_generator();
    let mut replies = settings.for_serialize().into_generator();
    let problem = json!({
        "description": "The request was refused, or the store failed.",
        "content": {"application/problem+json": {"schema": replies.subschema_for::<Document>()}},
    });
    let describe = |name: &str,
                    summary: &str,
                    role: Role,
                    parameters: Vec<Value>,
                    content: Value| {
        json!({
            "operationId": name,
            "summary": summary,
            "description": format!("With keys, it needs an {role}'s."),
            "parameters": parameters,
            "responses": {"200": {"description": "It succeeded.", "content": content}, "default": problem},
        })
    };

    let mut paths = json!({});
    for operation in OPERATIONS.iter() {
        let input = (operation.input)(&mut requests);
        let in_path = operation.path_parameter().map(|name| {
            json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}})
        });
        let mut parameters = Vec::from_iter(in_path);
        if !operation.has_body() {
            parameters.extend(in_query(&input));
        }
        let content = json!({"application/json": {"schema": (operation.output)(&mut replies)}});
        let mut entry = describe(
            operation.name,
            &summary(operation.name).unwrap_or_default(),
            operation.role,
            parameters,
            content,
        );
        if operation.has_body() {
            entry["requestBody"] =
                json!({"required": true, "content": {"application/json": {"schema": input}}});
        }
        paths[format!("{ROOT}{}", operation.path)][operation.method.as_str().to_lowercase()] =
            entry;
    }
    paths[format!("{ROOT}{}", download::PATH)]["get"] = describe(
        "ExportDecisions",
        "The decision log as a file.",
        Role::Administrator,
        in_query(&Download::json_schema(&mut requests)),
        json!({"application/jsonl": {}, "text/csv": {}}),
    );

    let mut schemas: Map<String, Value> = requests.take_definitions(true);
    schemas.extend(replies.take_definitions(true));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "paidup", "description": env!("CARGO_PKG_DESCRIPTION"), "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "security": [{"key": []}, {}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "x-paidup-key"}},
        },
    })
}

fn in_query(input: &Schema) -> Vec<Value> {
    let fields = input.get("properties").and_then(Value::as_object);
    let parameters = fields.into_iter().flatten().map(|(name, schema)| {
        // A query has no null: the parameter is left out.
        let mut schema = schema.clone();
        if let Some(kind) = schema["type"].get(0).cloned() {
            schema["type"] = kind;
        }
        if let Some(Value::Array(kinds)) = schema.get_mut("anyOf") {
            kinds.retain(|kind| kind["type"] != "null");
        }
        if let Some(schema) = schema.as_object_mut() {
            schema.retain(|_, value| !value.is_null());
        }
        json!({"name": name, "in": "query", "schema": schema})
    });
    parameters.collect()
}

/// The comment on the gRPC method of this name.
fn summary(name: &str) -> Option<String> {
    let method = grpc::method(name)?;
    let file = method.parent_file();
    let locations = &file
        .file_descriptor_proto()
        .source_code_info
        .as_ref()?
        .location;
    let location = locations
        .iter()
        .find(|location| location.path == method.path())?;
    Some(location.leading_comments().trim().to_owned())
}
