//! Writes a commented starting policy from a server's tools. Nothing that the server says is trusted.

use std::collections::HashSet;

use mitr_policy::{
    Bundle, PLAIN_KEYWORDS, Policy, SCHEMA_KEYWORDS, SCHEMA_MAP_KEYWORDS, cut, glob, printable,
};
use serde_json::{Map, Value, json};

const HEADER: &str = "\
# A starting policy. Each tier is a guess from the server's own annotations, and any doubt is R5, which is
# refused until it has a rule. Go through the tools:
#
#   R0 reads                               R3 drafts, and what can be revoked
#   R1 undone within the session           R4 messages to the outside, writes to working tables
#   R2 internal labels, estimates          R5 cannot be undone
#
# Then run `mitr policy check` on this file.
";
const MODE: &str = "\
# With `shadow`, every call proceeds, and the journal shows what would have been refused.
mode: enforce
";
const DESCRIPTION_CHARS_MAX: usize = 110;
/// A name with one of these words does not only read, whatever its annotations say.
const ACTING_WORDS: [&str; 24] = [
    "add", "approve", "cancel", "create", "delete", "deploy", "drop", "edit", "exec", "execute", "merge",
    "move", "pay", "post", "push", "refund", "remove", "reset", "run", "send", "set", "transfer", "update",
    "write",
];
/// Keywords that check nothing in a server's schema, or that belong to its root.
const DROPPED: [&str; 12] = [
    "title",
    "description",
    "default",
    "examples",
    "format",
    "$schema",
    "$id",
    "$anchor",
    "$comment",
    "$defs",
    "definitions",
    "contentEncoding",
];

pub fn policy(name: &str, prefix: &str, tools: &[(String, Value)]) -> String {
    let mut text = format!("{HEADER}policy: {}\n{MODE}\ntools:\n", scalar(name));
    let mut named = HashSet::new();
    for (name, tool) in tools {
        let whole = format!("{prefix}{name}");
        if glob::is_glob(&whole) || !named.insert(name) {
            text += &format!(
                "  # Left out, since its name is a glob or is listed twice: {}\n\n",
                comment(&whole)
            );
            continue;
        }
        let description =
            tool.get("description").and_then(Value::as_str).and_then(|text| text.trim().lines().next());
        text.extend(description.map(|description| format!("  # {}\n", comment(description))));
        let lines = [tier(name, tool), args(tool.get("inputSchema").unwrap_or(&Value::Null))].concat();
        text += &format!("  {}:\n    {}\n\n", scalar(&whole), lines.join("\n    "));
    }
    format!("{}\n", text.trim_end())
}

/// More entries for `tools`, under which a gateway has resources and prompts judged.
pub fn reads(prefix: &str, names: &[String]) -> String {
    let entry = |name| {
        let name = scalar(&format!("{prefix}{name}"));
        format!(
            "\n  {name}:\n    tier: R0\n    untrusted: true  # a guess: what is read may hold outsiders' text\n"
        )
    };
    names.iter().map(entry).collect()
}

fn tier(name: &str, tool: &Value) -> Vec<String> {
    let hint = |name: &str| tool.get("annotations").and_then(|hints| hints.get(name)?.as_bool());
    let reason = match (hint("readOnlyHint"), hint("destructiveHint")) {
        (_, Some(true)) => "the server says that it may destroy",
        (Some(true), _) if words(name).iter().any(|word| ACTING_WORDS.contains(&word.as_str())) => {
            "the server says that it only reads, but its name says otherwise"
        }
        (Some(true), _) => {
            let untrusted = (hint("openWorldHint") != Some(false))
                .then_some("untrusted: true  # a guess: its results may hold outsiders' text");
            return ["tier: R0  # a guess: the server says that it only reads"]
                .into_iter()
                .chain(untrusted)
                .map(String::from)
                .collect();
        }
        (None, None) => "the server gives no hint",
        _ => "it changes something, and no hint says whether that can be undone",
    };
    let mut lines = vec![format!("tier: R5  # a guess: {reason}")];
    if tool.pointer("/inputSchema/properties/method").is_some() {
        lines.push(
            "# Its `method` picks the operation: tier: [{when: \"args.method == '…'\", is: R3}, {is: R5}]"
                .into(),
        );
    }
    lines.push("# rules: {approved: signed() >= 1}".into());
    lines
}

/// The words of `snake_case`, `kebab-case` or `camelCase`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        spaced.extend((character.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(character);
    }
    spaced.split(|character: char| !character.is_alphabetic()).map(str::to_lowercase).collect()
}

fn args(root: &Value) -> Vec<String> {
    let is_composed =
        ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"].iter().any(|key| root.get(key).is_some());
    let properties = root.get("properties").and_then(Value::as_object);
    let is_open = is_composed
        || root.get("additionalProperties").map_or(properties.is_none(), |others| others != false);
    let required: Vec<_> = root
        .get("required")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let mut fields = properties.cloned().unwrap_or_default();
    for name in &required {
        fields.entry(*name).or_insert(json!({}));
    }

    let mut lines = vec![if fields.is_empty() { "args: {}" } else { "args:" }.to_owned()];
    for (name, schema) in &fields {
        let line = format!("  {}: {}", scalar(name), flow(&standalone(root, schema)));
        let loads =
            Policy::compile(&Bundle::new("", &format!("policy: p\ntools:\n t:\n  args:\n {line}"))).is_ok();
        lines.push(if loads {
            line
        } else {
            format!("  {}: {{}}  # the server's schema for it is not valid", scalar(name))
        });
    }
    let optional: Vec<_> = fields.keys().filter(|name| !required.contains(&name.as_str())).collect();
    lines.extend((!optional.is_empty()).then(|| format!("optional: {}", flow(&json!(optional)))));
    lines.extend(is_open.then(|| "other_args: true".to_owned()));
    lines
}

/// An argument's schema in draft 2020-12, with the parts of the root that it refers to under `$defs`.
fn standalone(root: &Value, schema: &Value) -> Value {
    let mut pointers = Vec::new();
    let mut own = cleaned(schema, &mut pointers);
    let mut definitions = Map::new();
    while let Some(pointer) = pointers.get(definitions.len()).cloned() {
        let target = root.pointer(&pointer).map_or(json!({}), |target| cleaned(target, &mut pointers));
        definitions.insert(format!("d{}", definitions.len()), target);
    }
    if let (false, Value::Object(keywords)) = (definitions.is_empty(), &mut own) {
        keywords.insert("$defs".into(), definitions.into());
    }
    own
}

fn cleaned(schema: &Value, pointers: &mut Vec<String>) -> Value {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return schemas.iter().map(|schema| cleaned(schema, pointers)).collect(),
        other => return other.clone(),
    };
    let mut kept = Map::new();
    for (keyword, value) in keywords.iter().filter(|(keyword, _)| !DROPPED.contains(&keyword.as_str())) {
        let (keyword, value) = match (keyword.as_str(), value) {
            ("$ref", Value::String(reference)) => {
                let Some(pointer) = reference.strip_prefix('#') else { continue };
                let index = pointers.iter().position(|known| known == pointer).unwrap_or_else(|| {
                    pointers.push(pointer.to_owned());
                    pointers.len() - 1
                });
                ("$ref", format!("#/$defs/d{index}").into())
            }
            // These two are forms of older drafts.
            ("items", Value::Array(_)) => ("prefixItems", cleaned(value, pointers)),
            ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) => continue,
            (name, _) if SCHEMA_KEYWORDS.contains(&name) => (name, cleaned(value, pointers)),
            (name, Value::Object(named)) if SCHEMA_MAP_KEYWORDS.contains(&name) => {
                (name, named.iter().map(|(key, schema)| (key.clone(), cleaned(schema, pointers))).collect())
            }
            (name, _) if PLAIN_KEYWORDS.contains(&name) => (name, value.clone()),
            _ => continue,
        };
        kept.insert(keyword.to_owned(), value);
    }
    kept.into()
}

/// A value in YAML's flow style.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let entries: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// A text, in quotes unless every YAML reader takes it for one without.
pub fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|first: char| first.is_alphabetic() || "_$".contains(first))
        && text.chars().all(|character| character.is_alphanumeric() || "_$-".contains(character));
    if is_word
        && !["null", "true", "false", "yes", "no", "on", "off", "y", "n"]
            .contains(&text.to_lowercase().as_str())
    {
        return text.to_owned();
    }
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        _ if character.is_alphanumeric() => character.to_string(),
        _ => format!("\\U{:08x}", u32::from(character)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn comment(text: &str) -> String {
    printable(&cut(text, DESCRIPTION_CHARS_MAX)).replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "")
}
