//! The JSON Schemas of a call's arguments, its context and an agent's attributes.

use std::collections::BTreeMap;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value as Json, json};

use crate::exact::with_exact_numbers;
use crate::explain::cut;
use crate::expr::{Patterns, Type};
use crate::json::has_wild_number;
use crate::spelling::{Misspelling, Spellings};

const PROBLEM_CHARS_MAX: usize = 200;

/// The schema of an object. An optional field that is null counts as absent.
pub struct Shape {
    fields: Vec<Field>,
    /// Whether other fields are refused.
    closed: bool,
    /// A schema from `schemas` is checked as a whole; a policy's own, field by field.
    whole: Option<(Json, Validator)>,
    /// `None` if it takes only scalars under its own names, so that it refuses a misspelt key anyway.
    pub(crate) spellings: Option<Spellings>,
}

pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) schema: Json,
    pub(crate) required: bool,
    pub(crate) validator: Option<Validator>,
}

/// One way in which an object fails its schema. It never quotes the value.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    /// Empty if it is the object as a whole.
    pub field: String,
    /// What follows the field's name in a sentence.
    pub problem: String,
    pub(crate) can_be_supplied: bool,
}

/// Compiles a schema, with no fetching. On failure it gives a JSON pointer and the reason.
pub(crate) fn validator(
    schema: &Json,
    checks_formats: bool,
    patterns: &mut Patterns,
) -> Result<Validator, (String, String)> {
    if has_wild_number(schema) {
        return Err((String::new(), "it holds a number that is too long or too large".into()));
    }
    let cache =
        patterns.for_schema(schema).ok_or_else(|| (String::new(), "its patterns are too large".into()))?;
    let options = with_exact_numbers(jsonschema::options())
        .with_pattern_cache(cache)
        .offline()
        .should_validate_formats(checks_formats);
    let built = options.should_ignore_unknown_formats(!checks_formats).build(schema);
    built.map_err(|error| {
        (error.instance_path().as_str().to_owned(), cut(&error.to_string(), PROBLEM_CHARS_MAX))
    })
}

impl Shape {
    pub(crate) fn of_fields(fields: Vec<Field>, closed: bool) -> Self {
        Self { fields, closed, whole: None, spellings: None }.with_spellings()
    }

    fn with_spellings(mut self) -> Self {
        let is_flat =
            |field: &Field| !matches!(type_of(&field.schema), Type::Any | Type::List(_) | Type::Map(_));
        if self.is_imported() || !self.closed || !self.fields.iter().all(is_flat) {
            let schema = self.schema();
            self.spellings =
                Some(Spellings::of_schema(&schema, |field| if self.is_imported() { &schema } else { field }));
        }
        self
    }

    /// A tool's `inputSchema`, which is taken as written: its formats are only annotations.
    pub(crate) fn imported(schema: &Json, closed: bool, patterns: &mut Patterns) -> Result<Self, String> {
        let field = |(name, field): (&String, &Json)| Field {
            name: name.clone(),
            schema: field.clone(),
            required: requires(schema, name),
            validator: None,
        };
        let fields = properties(schema).into_iter().flatten().map(field).collect();
        let validator = validator(schema, false, patterns).map_err(|(_, reason)| reason)?;
        Ok(Self { fields, closed, whole: Some((schema.clone(), validator)), spellings: None }
            .with_spellings())
    }

    pub fn accepts(&self, object: &Json) -> bool {
        let Json::Object(sent) = object else { return false };
        if let Some((_, validator)) = &self.whole {
            return (!self.closed || sent.keys().all(|name| self.has(name)))
                && (validator.is_valid(object) || validator.is_valid(&self.without_nulls(sent)));
        }
        let mut met = 0;
        let fields_pass = self.fields.iter().all(|field| {
            let value = field.find(sent);
            met += usize::from(value.is_some());
            match value {
                None | Some(Json::Null) if !field.required => true,
                value => {
                    value.is_some_and(|value| field.validator.as_ref().is_none_or(|it| it.is_valid(value)))
                }
            }
        });
        fields_pass && (!self.closed || met == sent.len())
    }

    pub fn faults(&self, object: &Json) -> Vec<Fault> {
        let Json::Object(sent) = object else { return vec![Fault::new("", " must be an object".into())] };
        if self.accepts(object) {
            return Vec::new();
        }
        let mut faults = Vec::new();
        if let Some((_, validator)) = &self.whole {
            faults.extend(
                validator.validate(&self.without_nulls(sent)).err().map(|error| Fault::of_whole(&error)),
            );
        }
        for field in &self.fields {
            match (field.find(sent), &field.validator) {
                (None | Some(Json::Null), _) if !field.required => {}
                (None, _) => faults.push(Fault::missing(&field.name)),
                (Some(value), Some(validator)) => {
                    let fault = |error: ValidationError<'_>| {
                        Fault::of(&field.name, error.instance_path().as_str(), &error)
                    };
                    faults.extend(validator.validate(value).err().map(fault));
                }
                (Some(_), None) => {}
            }
        }
        let others = sent.keys().filter(|name| self.closed && !self.has(name));
        faults.extend(
            others
                .map(|name| Fault { can_be_supplied: false, ..Fault::new(name, " is not expected".into()) }),
        );
        faults.dedup();
        faults
    }

    /// The whole schema. In a policy's own, a `$ref` is relative to its field's schema.
    pub fn schema(&self) -> Json {
        let properties: Map<_, _> =
            self.fields.iter().map(|field| (field.name.clone(), field.schema.clone())).collect();
        let required: Vec<_> =
            self.fields.iter().filter(|field| field.required).map(|field| &field.name).collect();
        let own = || json!({"type": "object", "properties": properties, "required": required});
        let mut schema = self.whole.as_ref().map_or_else(own, |(schema, _)| schema.clone());
        if let (true, Json::Object(keywords)) = (self.closed, &mut schema) {
            keywords.insert("additionalProperties".into(), false.into());
        }
        schema
    }

    /// Whether it is from `schemas`.
    pub fn is_imported(&self) -> bool {
        self.whole.is_some()
    }

    pub fn field_schema(&self, name: &str) -> Option<&Json> {
        self.field(name).map(|field| &field.schema)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.field(name).is_some()
    }

    /// The schema at a path, and whether every valid object has something other than null there.
    pub(crate) fn at(&self, keys: &[String]) -> Option<(&Json, bool)> {
        let (first, rest) = keys.split_first()?;
        // Older drafts ignore whatever stands beside a `$ref`.
        let is_plain = |schema: &&Json| schema.get("$ref").is_none();
        if self.whole.as_ref().is_some_and(|(schema, _)| !is_plain(&schema)) {
            return None;
        }
        let field = self.field(first)?;
        let (mut schema, mut required) = (Some(&field.schema).filter(is_plain)?, field.required);
        for key in rest {
            required &= schema.get("type").is_some_and(|name| name == "object") && requires(schema, key);
            schema = properties(schema)?.get(key).filter(is_plain)?;
        }
        Some((schema, required && !may_be_null(schema)))
    }

    /// What expressions may read of it.
    pub(crate) fn field_types(&self) -> BTreeMap<String, Type> {
        self.fields.iter().map(|field| (field.name.clone(), type_of(&field.schema))).collect()
    }

    /// Whether it means to take fields that it does not name.
    pub(crate) fn is_open(&self) -> bool {
        !self.closed && self.whole.as_ref().is_none_or(|(schema, _)| takes_others(schema))
    }

    fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    fn without_nulls(&self, sent: &Map<String, Json>) -> Json {
        let is_absent = |name: &str, value: &Json| {
            value.is_null() && self.field(name).is_some_and(|field| !field.required)
        };
        sent.iter()
            .filter(|(name, value)| !is_absent(name, value))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

impl Field {
    fn find<'a>(&self, sent: &'a Map<String, Json>) -> Option<&'a Json> {
        crate::json::field(sent, &self.name)
    }
}

impl Fault {
    pub(crate) fn wild_numbers(object: &Json) -> Vec<Self> {
        let wild = object.as_object().into_iter().flatten().filter(|(_, value)| has_wild_number(value));
        wild.map(|(name, _)| {
            Self::new(name, " holds a number that is too long, too large or too small".into())
        })
        .collect()
    }

    /// It names the key, which is one of the policy's but for its case.
    pub(crate) fn misspelt(Misspelling { mut path, name }: Misspelling<'_>) -> Self {
        let field = path.pop().unwrap_or_default();
        let rest: String = path.iter().rev().map(|key| format!(".{key}")).collect();
        let problem = format!("{} must be spelt `{name}`", cut(&rest, PROBLEM_CHARS_MAX));
        Self { field, problem, can_be_supplied: false }
    }

    fn new(field: &str, problem: String) -> Self {
        Self { field: field.to_owned(), problem, can_be_supplied: !field.is_empty() }
    }

    fn missing(field: &str) -> Self {
        Self::new(field, " is missing".into())
    }

    fn of(field: &str, pointer: &str, error: &ValidationError<'_>) -> Self {
        let reason = error.masked_with("it").to_string();
        let reason =
            reason.strip_prefix("it ").map_or_else(|| format!(": {reason}"), |rest| format!(" {rest}"));
        Self::new(field, cut(&(pointer.replace('/', ".") + &reason), PROBLEM_CHARS_MAX))
    }

    fn of_whole(error: &ValidationError<'_>) -> Self {
        let pointer = error.instance_path().as_str().trim_start_matches('/');
        let (field, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
        match error.kind() {
            ValidationErrorKind::Required { property: Json::String(name) } if field.is_empty() => {
                Self::missing(name)
            }
            _ => Self::of(&field.replace("~1", "/").replace("~0", "~"), rest, error),
        }
    }
}

fn properties(schema: &Json) -> Option<&Map<String, Json>> {
    schema.get("properties")?.as_object()
}

fn requires(schema: &Json, name: &str) -> bool {
    schema
        .get("required")
        .and_then(Json::as_array)
        .is_some_and(|names| names.iter().any(|other| other == name))
}

fn takes_others(schema: &Json) -> bool {
    let is_composed = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"]
        .iter()
        .any(|key| schema.get(key).is_some());
    is_composed
        || schema.get("additionalProperties").map_or(properties(schema).is_none(), |others| others != false)
}

/// The JSON types that `type`, `const` or `enum` leaves; `None` if they leave all.
fn type_names(schema: &Json) -> Option<Vec<&str>> {
    let name = |value: &Json| match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    };
    match (schema.get("type"), schema.get("enum"), schema.get("const")) {
        _ if schema.get("$ref").is_some() => None,
        (Some(Json::String(only)), ..) => Some(vec![only]),
        (Some(Json::Array(names)), ..) => names.iter().map(Json::as_str).collect(),
        (_, Some(Json::Array(values)), _) => Some(values.iter().map(name).collect()),
        (.., only) => Some(vec![name(only?)]),
    }
}

fn may_be_null(schema: &Json) -> bool {
    type_names(schema).is_none_or(|names| names.contains(&"null"))
}

fn type_of(schema: &Json) -> Type {
    let Some(names) = type_names(schema) else {
        // `anyOf: [{type: string}, {type: 'null'}]` is how many servers write an optional text.
        let cases = schema.get("anyOf").and_then(Json::as_array).into_iter().flatten();
        return Type::common(
            cases.filter(|case| type_names(case).is_none_or(|names| names != ["null"])).map(type_of),
        );
    };
    Type::common(names.into_iter().filter(|name| *name != "null").map(|name| match name {
        "boolean" => Type::Bool,
        "number" | "integer" => Type::Number,
        "string" => Type::Text,
        "array" if schema.get("prefixItems").is_none() => {
            Type::list(schema.get("items").map_or(Type::Any, type_of))
        }
        "array" => Type::list(Type::Any),
        "object" => {
            let fields =
                properties(schema).into_iter().flatten().map(|(name, field)| (name.clone(), type_of(field)));
            Type::record(fields.collect(), takes_others(schema))
        }
        _ => Type::Any,
    }))
}
