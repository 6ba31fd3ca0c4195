//! Reads the JSON Schemas that a policy writes. A misspelt keyword would check nothing, so it is a mistake.

use serde_json::Value as Json;

use super::reader::Reader;
use crate::diagnostic::Diagnostic;
use crate::shape::{Field, validator};
use crate::yaml::{Body, Node};

/// The keywords of draft 2020-12 whose value is a schema, or a list of them.
pub const SCHEMA_KEYWORDS: [&str; 15] = [
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "contentSchema",
];
/// Those whose value is a map of schemas.
pub const SCHEMA_MAP_KEYWORDS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// The rest.
pub const PLAIN_KEYWORDS: [&str; 36] = [
    "type",
    "nullable",
    "enum",
    "const",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minContains",
    "maxContains",
    "required",
    "dependentRequired",
    "minProperties",
    "maxProperties",
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "contentEncoding",
    "contentMediaType",
    "$ref",
    "$id",
    "$anchor",
    "$comment",
    "$schema",
];

impl Reader<'_> {
    /// Name to schema.
    pub(super) fn fields(&mut self, node: Option<&Node>, required: bool) -> Vec<Field> {
        let entries = self.entries(node).iter();
        entries.map(|entry| self.field(&entry.name, &entry.value, required)).collect()
    }

    fn field(&mut self, name: &str, node: &Node, required: bool) -> Field {
        let before = self.findings.errors.len();
        self.keywords(node);
        let mut schema = node.to_json();
        admit_nulls(&mut schema);
        let validator = validator(&schema, true, &mut self.findings.patterns);
        self.findings.check_patterns(node.span);
        let validator = validator.map_err(|(pointer, reason)| {
            let help = match &node.body {
                Body::Map(_) => reason,
                _ => "write a map such as `{type: string}`, or `{}` for any value".to_owned(),
            };
            Diagnostic::error(
                locate(node, &pointer).span,
                format!("the schema of `{name}` is not valid"),
                help,
            )
        });
        let validator = validator
            .map_err(|error| {
                self.findings.errors.extend((self.findings.errors.len() == before).then_some(error))
            })
            .ok();
        Field { name: name.to_owned(), schema, required, validator }
    }

    fn keywords(&mut self, node: &Node) {
        let fields = match &node.body {
            Body::Map(fields) => fields,
            Body::List(items) => return items.iter().for_each(|item| self.keywords(item)),
            Body::Scalar { .. } => return,
        };
        for field in fields {
            match (field.name.as_str(), &field.value.body) {
                (name, _) if SCHEMA_KEYWORDS.contains(&name) => self.keywords(&field.value),
                (name, Body::Map(named)) if SCHEMA_MAP_KEYWORDS.contains(&name) => {
                    named.iter().for_each(|entry| self.keywords(&entry.value));
                }
                ("type", Body::Scalar { .. }) => {
                    let names = ["string", "number", "integer", "boolean", "array", "object", "null"];
                    self.choice(&field.value, "type", &names.map(|name| (name, ())));
                }
                ("nullable", _) => {
                    self.findings.features.note(field.span, "the schema keyword `nullable`");
                    self.flag(Some(&field.value));
                }
                (name, _)
                    if PLAIN_KEYWORDS.contains(&name)
                        || SCHEMA_MAP_KEYWORDS.contains(&name)
                        || name.starts_with("x-") => {}
                (name, _) => {
                    let known = PLAIN_KEYWORDS.into_iter().chain(SCHEMA_KEYWORDS).chain(SCHEMA_MAP_KEYWORDS);
                    self.findings.errors.push(Diagnostic::unknown(field.span, "schema keyword", name, known));
                }
            }
        }
    }
}

/// Rewrites each `nullable: true` as OpenAPI 3.0.3 defines it: it adds `null` to the `type` beside it, and other
/// keywords may still refuse a null. Returns whether that changed anything.
pub(crate) fn admit_nulls(schema: &mut Json) -> bool {
    let mut changed = false;
    match schema {
        Json::Array(schemas) => schemas.iter_mut().for_each(|schema| changed |= admit_nulls(schema)),
        Json::Object(keywords) => {
            let is_nullable = keywords.get("nullable") == Some(&Json::Bool(true));
            for (name, value) in keywords {
                match (name.as_str(), &mut *value) {
                    ("type", Json::String(only)) if is_nullable && only != "null" => {
                        (*value, changed) = (vec![only.as_str(), "null"].into(), true);
                    }
                    ("type", Json::Array(names)) if is_nullable && !names.contains(&"null".into()) => {
                        names.push("null".into());
                        changed = true;
                    }
                    (name, Json::Object(named)) if SCHEMA_MAP_KEYWORDS.contains(&name) => {
                        named.values_mut().for_each(|schema| changed |= admit_nulls(schema));
                    }
                    (name, inner) => changed |= SCHEMA_KEYWORDS.contains(&name) && admit_nulls(inner),
                }
            }
        }
        _ => {}
    }
    changed
}

/// The deepest node that a JSON pointer reaches through maps.
fn locate<'n>(node: &'n Node, pointer: &str) -> &'n Node {
    let mut found = node;
    for key in pointer.split('/').skip(1) {
        let Some(field) = found.field(key) else { break };
        found = &field.value;
    }
    found
}
