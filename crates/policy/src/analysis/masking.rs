//! Finds arguments whose whole point is a value that would be masked, by masking a likely value of each.

use mitr_screen::{Kind, Kinds, Use, mask_value_for};
use serde_json::{Value as Json, json};

use super::text_matching;
use crate::{Diagnostic, PersonalData, Policy, Tool, Warning};

/// How a name ends, in lower case and without its plural, and a value that it then likely has.
const LIKELY: [(&[&str], &str); 7] = [
    (&["email", "emailaddress", "recipient", "attendee", "invitee", "replyto", "bcc"], EMAIL),
    (&["phone", "phonenumber", "mobile", "msisdn"], "+14155552671"),
    (&["iban"], "DE89370400440532013000"),
    (&["cardnumber", "creditcard"], "4111111111111111"),
    (&["ssn"], "536-22-1847"),
    (&["snils"], "112-233-445 95"),
    (&["name", "address", "street"], "12 Baker Street"),
];
/// These say as much only as whole names.
const EMAIL_NAMES: [&str; 2] = ["to", "cc"];
const EMAIL: &str = "ann.lee@example.com";
/// Masked only under a name that says what it is, such as `account_number`.
const DIGITS: &str = "40817123";
const PATTERN_CHARS: usize = 16;
const DEPTH_MAX: usize = 4;

pub(super) fn warnings(policy: &Policy, tool: &Tool) -> Vec<Diagnostic> {
    let matrix = policy.matrix_of(tool);
    if !matrix.tiers.iter().any(|case| tool.personal_data_at(case.is) == PersonalData::Mask) {
        return Vec::new();
    }
    let schemas: Vec<_> =
        tool.args.iter().chain(tool.imported.values()).map(|shape| shape.schema()).collect();
    let arguments = schemas.iter().flat_map(properties).filter(|(name, _)| !tool.is_target(name));
    let warning = |(name, schema): (&String, &Json)| {
        let kind = masked(name, schema, tool.keep.get(name).copied().unwrap_or(Kinds::NONE), 0)?.name();
        Some(Diagnostic::warning(
            Warning::MaskedArgument,
            tool.span,
            format!("`{}` would run with `[{kind}]` in place of the value in `{name}`", matrix.name),
            "name the argument under `targets` if it says where the call acts, or else under `keep`",
        ))
    };
    arguments.filter_map(warning).collect()
}

fn properties(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    schema.get("properties").and_then(Json::as_object).into_iter().flatten()
}

fn masked(name: &str, schema: &Json, kept: Kinds, depth: usize) -> Option<Kind> {
    let mask =
        |value: Json| Some(mask_value_for(Use::Call, &json!({name: value}), |_| kept)?.found.first()?.kind);
    let cases = listed(schema, "anyOf").chain(listed(schema, "oneOf")).chain(schema.get("items"));
    let inner =
        cases.map(|case| (name, case)).chain(properties(schema).map(|(name, field)| (&**name, field)));
    let mut inner = inner.filter(|_| depth < DEPTH_MAX);
    likely(name, schema)
        .into_iter()
        .find_map(mask)
        .or_else(|| inner.find_map(|(name, it)| masked(name, it, kept, depth + 1)))
}

fn listed<'s>(schema: &'s Json, keyword: &str) -> impl Iterator<Item = &'s Json> + use<'s> {
    schema.get(keyword).and_then(Json::as_array).into_iter().flatten()
}

/// What the schema says of its values, or else what the name does.
fn likely(name: &str, schema: &Json) -> Vec<Json> {
    let text = |keyword: &str| schema.get(keyword).and_then(Json::as_str);
    let given: Vec<_> = listed(schema, "enum")
        .chain(schema.get("const"))
        .chain(listed(schema, "examples"))
        .cloned()
        .collect();
    let is_text = text("type") == Some("string") || listed(schema, "type").any(|it| it == "string");
    if !given.is_empty() || !is_text {
        return given;
    }
    let name = name.to_lowercase().replace(['_', '-'], "");
    let is_named = |ends: &[&str]| {
        ends.iter().any(|end| name.ends_with(end) || name.trim_end_matches('s').ends_with(end))
    };
    let by_name = LIKELY.iter().find(|(ends, _)| is_named(ends)).map(|(_, value)| *value);
    let value = match (text("format"), text("pattern")) {
        (Some("email" | "idn-email"), _) => Some(EMAIL),
        (Some(_), _) => None,
        _ => by_name.or(Some(if EMAIL_NAMES.contains(&name.as_str()) { EMAIL } else { DIGITS })),
    };
    let Some(pattern) = text("pattern") else { return value.into_iter().map(Json::from).collect() };
    // A name alone tells nothing against a pattern, as for `to: {pattern: '^[A-Z]{3}$'}`.
    let fits = |value: &&str| regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(value));
    value
        .filter(fits)
        .map(Json::from)
        .into_iter()
        .chain(text_matching(pattern, PATTERN_CHARS, 0).map(Json::from))
        .collect()
}
