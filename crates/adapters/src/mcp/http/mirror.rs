//! The headers that mirror a call's body from 2026-07-28 on. A server, or a router before it, may act on them.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::mcp::message::{HEADER_MISMATCH, Incoming, Rejection, ToolCall, error};

pub(in crate::mcp) const METHOD: &str = "mcp-method";
pub(in crate::mcp) const VERSION: &str = "mcp-protocol-version";
pub(in crate::mcp) const NAME: &str = "mcp-name";
const PARAM_PREFIX: &str = "mcp-param-";

/// Refuses headers that say something that the body, which is what is judged, does not.
pub(in crate::mcp) fn check(headers: &HeaderMap, incoming: &Incoming) -> Result<(), Rejection> {
    let differs = |name: &str, body: Option<&str>, is_required: bool| {
        let mut values = headers.get_all(name).iter();
        let is_equal =
            values.next().map_or(!is_required, |value| decoded(value).is_some_and(|v| Some(&*v) == body));
        (!is_equal || values.next().is_some()).then(|| name.to_owned())
    };
    let (id, wrong) = match incoming {
        Incoming::Others(messages) => {
            let mut requests = messages.iter().filter(|message| message.method.is_some());
            let wrong = requests.find_map(|message| differs(METHOD, message.method.as_deref(), false));
            (messages.first().and_then(|message| message.id.as_deref()), wrong)
        }
        Incoming::Call(call) => {
            let is_modern = call.version.is_some();
            let wrong = differs(METHOD, Some("tools/call"), is_modern)
                .or_else(|| differs(NAME, Some(&call.name), is_modern))
                .or_else(|| differs(VERSION, Some(call.version.as_ref()?), true))
                .or_else(|| stray_param(headers, call));
            (Some(call.id.as_str()), wrong)
        }
    };
    let Some(name) = wrong else { return Ok(()) };
    Err(Rejection(error(
        id.unwrap_or("null"),
        HEADER_MISMATCH,
        &format!("the {name} header does not match the body"),
    )))
}

fn stray_param(headers: &HeaderMap, call: &ToolCall) -> Option<String> {
    let mut params = params(headers).peekable();
    params.peek()?;
    let args = serde_json::from_str(&call.args).unwrap_or_default();
    params.find(|(_, value)| mirrored(value, &args, &args).is_empty()).map(|(name, _)| name.to_string())
}

/// Makes the headers those of the call that goes out in `call`'s place.
///
/// Gives false if only the tool's schema can tell which arguments to mirror.
pub(super) fn rewrite(headers: &mut HeaderMap, call: &ToolCall, name: &str, args: &Value) -> bool {
    if headers.contains_key(NAME) {
        set(headers, HeaderName::from_static(NAME), name);
    }
    let sent = serde_json::from_str(&call.args).unwrap_or_default();
    let new: Vec<_> =
        params(headers).map(|(header, value)| (header.clone(), mirrored(value, &sent, args))).collect();
    let mut is_clear = name == call.name;
    for (header, mut values) in new {
        headers.remove(&header);
        values.dedup();
        match values.as_slice() {
            [Some(value)] => set(headers, header, value),
            _ => is_clear = false,
        }
    }
    is_clear || call.version.is_none()
}

/// Mirrors each argument that `schema` marks with `x-mcp-header`.
pub(in crate::mcp) fn mirror_by_schema(headers: &mut HeaderMap, schema: &Value, value: &Value) {
    let name = schema.get("x-mcp-header").and_then(Value::as_str);
    let header = name.and_then(|name| HeaderName::try_from(format!("{PARAM_PREFIX}{name}")).ok());
    if let Some((header, text)) = header.zip(scalar(value)) {
        set(headers, header, &text);
    }
    for (key, schema) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        mirror_by_schema(headers, schema, value.get(key).unwrap_or(&Value::Null));
    }
}

/// The same headers for a request that names nothing.
pub(super) fn without_call(headers: &HeaderMap) -> HeaderMap {
    let kept = headers.iter().filter(|(name, _)| *name != NAME && !name.as_str().starts_with(PARAM_PREFIX));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn params(headers: &HeaderMap) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
    headers.iter().filter(|(name, _)| name.as_str().starts_with(PARAM_PREFIX))
}

/// What `new` has at each place where `old` has the header's value.
fn mirrored(header: &HeaderValue, old: &Value, new: &Value) -> Vec<Option<String>> {
    if let Value::Object(members) = old {
        let inner =
            members.iter().map(|(key, old)| mirrored(header, old, new.get(key).unwrap_or(&Value::Null)));
        return inner.flatten().collect();
    }
    // A server takes `42` and `42.0` for the same integer.
    let plain = |text: String| match text.split_once('.') {
        Some((whole, fraction)) if old.is_number() && fraction.bytes().all(|digit| digit == b'0') => {
            whole.to_owned()
        }
        _ => text,
    };
    let is_here = decoded(header).map(plain).is_some_and(|value| Some(value) == scalar(old).map(plain));
    if is_here { vec![scalar(new)] } else { Vec::new() }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn decoded(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    wrapped(text)
        .map_or(Some(text.to_owned()), |base64| String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok())
}

pub(in crate::mcp) fn set(headers: &mut HeaderMap, name: HeaderName, text: &str) {
    let is_safe = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && wrapped(text).is_none();
    let text = if is_safe { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    if let Ok(value) = HeaderValue::try_from(text) {
        headers.insert(name, value);
    }
}
