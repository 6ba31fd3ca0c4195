//! Reads the JSON Schemas that a policy writes. A misspelt keyword would check nothing, so it is a mistake.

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
pub const PLAIN_KEYWORDS: [&str; 35] = [
    "type",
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
        let schema = node.to_json();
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

/// The deepest node that a JSON pointer reaches through maps.
fn locate<'n>(node: &'n Node, pointer: &str) -> &'n Node {
    let mut found = node;
    for key in pointer.split('/').skip(1) {
        let Some(field) = found.field(key) else { break };
        found = &field.value;
    }
    found
}
