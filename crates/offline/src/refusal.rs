//! Reading a refusal back.

use mitr_format::{Decided, Verdict};
use serde_json::Value;

/// The `retry_of` of a decision; null if it has none.
pub(crate) fn retry_of(decided: &Decided) -> Value {
    mitr_gate::retry_of(decided)
        .and_then(|text| mitr_policy::json::parse(&text, usize::MAX).ok())
        .unwrap_or_default()
}

/// Each failed rule's name, and its condition or else its message.
pub(crate) fn reasons(decided: &Decided) -> Vec<(String, String)> {
    if decided.verdict == Verdict::Allow {
        return Vec::new();
    }
    let retry_of = retry_of(decided);
    let violated = retry_of.get("violated").and_then(Value::as_array).into_iter().flatten();
    let reason = |violation: &Value| {
        let text = |key: &str| violation.get(key).and_then(Value::as_str).map(str::to_owned);
        let why = violation
            .get("actual")
            .map(Value::to_string)
            .or_else(|| text("condition"))
            .or_else(|| text("message"));
        (text("rule").unwrap_or_default(), why.unwrap_or_default())
    };
    violated.map(reason).collect()
}
