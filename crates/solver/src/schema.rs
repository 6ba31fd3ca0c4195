//! What a JSON Schema says of a value, with numbers as exact decimals.

use mitr_policy::matrix::Number;
use serde_json::Value as Json;

use crate::formula::gcd;

pub(crate) const ANYTHING: &Json = &Json::Bool(true);
pub(crate) const NOTHING: &Json = &Json::Bool(false);

/// The keywords that bound a number: the name, whether from below, and whether it excludes its own value.
pub(crate) const BOUNDS: [(&str, bool, bool); 4] = [
    ("minimum", true, false),
    ("exclusiveMinimum", true, true),
    ("maximum", false, false),
    ("exclusiveMaximum", false, true),
];

pub(crate) fn number_of(json: &Json) -> Option<Number> {
    Number::parse(json.as_number()?.as_str())
}

pub(crate) fn json_of(number: Number) -> Json {
    number.to_string().parse().map_or(Json::Null, Json::Number)
}

/// The schema's `type` names, if it restricts them.
pub(crate) fn types(schema: &Json) -> Option<Vec<&str>> {
    match schema.get("type")? {
        Json::Array(names) => Some(names.iter().filter_map(Json::as_str).collect()),
        name => Some(vec![name.as_str()?]),
    }
}

/// The values of `enum` or `const`.
pub(crate) fn choices(schema: &Json) -> Option<&[Json]> {
    let listed = || schema.get("enum")?.as_array().map(Vec::as_slice);
    schema.get("const").map(std::slice::from_ref).or_else(listed)
}

/// A number of which every valid number is a multiple.
pub(crate) fn step(schema: &Json) -> Option<Number> {
    let multiple = schema.get("multipleOf").and_then(number_of).filter(|step| *step > Number::ZERO);
    let whole = types(schema).is_some_and(|types| types.contains(&"integer") && !types.contains(&"number"));
    match (multiple, whole) {
        (Some(step), true) => Number::from_scaled(
            (step.scaled() / gcd(step.scaled(), Number::SCALE)).checked_mul(Number::SCALE)?,
        ),
        (None, true) => Some(Number::ONE),
        (step, false) => step,
    }
}

pub(crate) fn required(schema: &Json) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str)
}

/// Whether a map can have only the fields under `properties`.
pub(crate) fn is_closed(schema: &Json) -> bool {
    schema.get("additionalProperties") == Some(NOTHING) && schema.get("patternProperties").is_none()
}

/// The schema of every item of a list.
pub(crate) fn items(schema: &Json) -> Option<&Json> {
    schema.get("items").filter(|items| !items.is_array() && schema.get("prefixItems").is_none())
}
