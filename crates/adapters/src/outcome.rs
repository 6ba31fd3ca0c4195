//! What a tool gave, as the gate is to learn it.

use serde::de::IgnoredAny;

use crate::json::{Object, items, quoted};

/// Results are JSON text.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Succeeded(String),
    Failed(String),
    /// Cancelled, timed out or cut off. It may have taken effect, so it earns no refund.
    Unknown,
}

impl Outcome {
    /// Reads MCP's `CallToolResult`.
    pub(crate) fn of_tool_result(result: &Object) -> Outcome {
        let value = match result.raw("structuredContent") {
            Some(structured) => structured.to_owned(),
            None => from_blocks(result.raw("content").unwrap_or("[]")),
        };
        if result.is_true("isError") { Outcome::Failed(value) } else { Outcome::Succeeded(value) }
    }

    /// A call that was asked to stop may fail halfway, with its effect made.
    pub(crate) fn after_cancellation(self) -> Outcome {
        if matches!(self, Outcome::Failed(_)) { Outcome::Unknown } else { self }
    }
}

/// Reads the text in a list of content blocks.
pub(crate) fn from_blocks(blocks: &str) -> String {
    let blocks = items(blocks).unwrap_or_default();
    let texts: Vec<String> = blocks.iter().filter_map(|block| Object::parse(block)?.text("text")).collect();
    from_text(&texts.join("\n"))
}

/// Text that is a JSON object or array counts as one.
pub(crate) fn from_text(text: &str) -> String {
    let trimmed = text.trim_start_matches('\u{feff}').trim();
    let is_json = trimmed.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(trimmed).is_ok();
    if is_json { trimmed.to_owned() } else { quoted(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_its_structure_else_its_json_text_else_its_text() {
        for (result, expected) in [
            (r#"{"content":[{"text":"x"}],"structuredContent":{"a":1.10}}"#, r#"{"a":1.10}"#),
            (r#"{"content":[{"type":"image"},{"text":" [1e400]"}],"structuredContent":null}"#, "[1e400]"),
            (r#"{"content":[{"text":"42"}]}"#, r#""42""#),
            (r#"{"content":[{"text":"{a"},{"text":"b"}]}"#, r#""{a\nb""#),
        ] {
            let outcome = Outcome::of_tool_result(&Object::parse(result).unwrap());
            assert_eq!(outcome, Outcome::Succeeded(expected.to_owned()));
        }
    }
}
