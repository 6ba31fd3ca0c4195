//! `/openapi.json`, made from the protos and the table of routes. The mapping is that of `mitr-client`'s build script.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use mitr_client::api::DESCRIPTORS;
use mitr_format::CallerKind;
use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet, MethodDescriptorProto,
};
use serde_json::{Map, Value, json};

/// Field numbers in `descriptor.proto`, by which a comment's place is given.
const MESSAGES: i32 = 4;
const SERVICES: i32 = 6;
const MEMBERS: i32 = 2;

static FILES: LazyLock<Vec<FileDescriptorProto>> =
    LazyLock::new(|| FileDescriptorSet::decode(DESCRIPTORS).unwrap_or_default().file);

/// The kinds of caller that each RPC is served to, by its gRPC path.
pub(super) type Kinds = BTreeMap<&'static str, &'static [CallerKind]>;

/// The gRPC services' full names.
pub(super) fn services() -> impl Iterator<Item = String> {
    FILES.iter().flat_map(|file| file.service.iter().map(|one| format!("{}.{}", file.package(), one.name())))
}

pub(super) fn document(served: &Kinds) -> Value {
    let mut schemas = Map::new();
    for file in FILES.iter() {
        for (place, message) in (0..).zip(&file.message_type) {
            schemas.insert(message.name().into(), object(file, place, message));
        }
    }
    let mut paths = BTreeMap::<String, Map<String, Value>>::new();
    for file in FILES.iter() {
        for (place, service) in (0..).zip(&file.service) {
            for (member, rpc) in (0..).zip(&service.method) {
                let comment = comment(file, &[SERVICES, place, MEMBERS, member]);
                let kinds = served.get(&*format!("/{}.{}/{}", file.package(), service.name(), rpc.name()));
                let words: Vec<&str> = comment.splitn(3, ' ').collect();
                let (Some(kinds), &[method, path, about]) = (kinds, &*words) else { continue };
                let kinds = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ");
                let mut operation = inputs(method, path, schemas.get(short(rpc.input_type())));
                let tokens = if kinds.is_empty() { "none is needed" } else { &kinds };
                operation.extend(outline(service.name(), rpc, format!("{about}\n\nTokens: {tokens}.")));
                operation.extend(kinds.is_empty().then(|| ("security".into(), json!([]))));
                paths.entry(path.into()).or_default().insert(method.to_lowercase(), operation.into());
            }
        }
    }
    for (path, about) in [
        ("/healthz", "The process is alive."),
        ("/readyz", "This node can commit. Otherwise 503, with the reason."),
        ("/metrics", "Metrics, in the OpenMetrics text format."),
        ("/openapi.json", "This document."),
    ] {
        let operation = json!({"security": [], "responses": {"200": {"description": about}}});
        paths.entry(path.into()).or_default().insert("get".into(), operation);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "MITR", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": schemas},
    })
}

fn outline(service: &str, rpc: &MethodDescriptorProto, about: String) -> [(String, Value); 4] {
    let error = json!({"type": "object", "properties": {"error": reference("Error")}, "required": ["error"]});
    let responses = json!({
        "200": {"description": "The answer.", "content": content(reference(rpc.output_type()))},
        "default": {"description": "No verdict: nothing may run.", "content": content(error)},
    });
    [
        ("operationId".into(), rpc.name().into()),
        ("tags".into(), json!([service])),
        ("description".into(), about.into()),
        ("responses".into(), responses),
    ]
}

/// A request's fields go in the path, then in a GET's query or a POST's body.
fn inputs(method: &str, path: &str, request: Option<&Value>) -> Map<String, Value> {
    let fields = request.and_then(|request| request.get("properties")?.as_object());
    let (mut parameters, mut body) = (Vec::new(), Map::new());
    for (name, schema) in fields.into_iter().flatten() {
        if path.contains(&format!("{{{name}}}")) {
            parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
        } else if method == "GET" {
            parameters.push(json!({"name": name, "in": "query", "schema": schema}));
        } else {
            body.insert(name.clone(), schema.clone());
        }
    }
    let mut inputs = Map::from_iter([("parameters".into(), parameters.into())]);
    if !body.is_empty() {
        let schema = json!({"type": "object", "properties": body, "additionalProperties": false});
        inputs.insert("requestBody".into(), json!({"content": content(schema)}));
    }
    inputs
}

fn object(file: &FileDescriptorProto, place: i32, message: &DescriptorProto) -> Value {
    let property = |(member, field): (i32, &FieldDescriptorProto)| {
        let comment = comment(file, &[MESSAGES, place, MEMBERS, member]);
        let entry = message.nested_type.iter().find(|entry| entry.name() == short(field.type_name()));
        let schema = match entry.and_then(|entry| entry.field.last()) {
            Some(value) => json!({"type": "object", "additionalProperties": single(value)}),
            None if comment.starts_with("JSON") => json!({}),
            None if field.label() == Label::Repeated => json!({"type": "array", "items": single(field)}),
            None => single(field),
        };
        (field.name().to_owned(), described(schema, comment))
    };
    let properties: Map<_, _> = (0..).zip(&message.field).map(property).collect();
    described(json!({"type": "object", "properties": properties}), comment(file, &[MESSAGES, place]))
}

fn single(field: &FieldDescriptorProto) -> Value {
    match field.r#type() {
        Type::Message => reference(field.type_name()),
        Type::String => json!({"type": "string"}),
        Type::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
        Type::Bool => json!({"type": "boolean"}),
        Type::Double | Type::Float => json!({"type": "number"}),
        _ => json!({"type": "integer", "format": "int64"}),
    }
}

fn described(mut schema: Value, comment: String) -> Value {
    if let Some(schema) = schema.as_object_mut().filter(|_| !comment.is_empty()) {
        schema.insert("description".into(), comment.into());
    }
    schema
}

fn content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn reference(type_name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{}", short(type_name))})
}

fn short(type_name: &str) -> &str {
    type_name.rsplit('.').next().unwrap_or_default()
}

/// On one line.
fn comment(file: &FileDescriptorProto, path: &[i32]) -> String {
    let mut locations = file.source_code_info.iter().flat_map(|info| &info.location);
    let comment = locations.find(|location| location.path == path).map(|found| found.leading_comments());
    comment.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}
