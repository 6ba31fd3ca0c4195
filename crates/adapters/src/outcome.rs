//! What a tool gave, as the gate is to learn it.

use serde::de::IgnoredAny;
use serde_json::json;

use crate::json::{Object, items, quoted, well_formed};

/// Tools tell a call that was cut short from one that failed only in the error's words. These are sought in lower
/// case, without spaces, `-` and `_`. The Python package has the same list.
const CUT_SHORT_SIGNS: [&str; 16] = [
    "timeout",
    "timedout",
    "deadline",
    "cancel",
    "abort",
    "interrupt",
    "disconnect",
    "connectionclosed",
    "connectionerror",
    "connectionlost",
    "connectionreset",
    "connreset",
    "transportclosed",
    "brokenpipe",
    "hangup",
    "readerror",
];

/// Results are JSON text.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Succeeded(String),
    Failed(String),
    /// The agent may get a result that the gate does not, so the facts that it could replace must go.
    Unreadable,
    /// Cancelled, timed out or cut off. It may have taken effect, so it earns no refund.
    Unknown,
}

impl Outcome {
    /// Reads MCP's `CallToolResult`.
    pub(crate) fn of_tool_result(result: &str) -> Outcome {
        let result = well_formed(result);
        let Some(result) = Object::parse(&result) else { return Outcome::Unreadable };
        let (structured, blocks) = (result.raw("structuredContent"), result.raw("content").unwrap_or("[]"));
        match (structured.map(str::to_owned).or_else(|| from_blocks(blocks)), result.is_true("isError")) {
            (_, true) if is_cut_short(blocks) => Outcome::Unknown,
            (value, true) => Outcome::of_error(value.unwrap_or_else(|| blocks.to_owned())),
            (value, false) => value.map_or(Outcome::Unreadable, Outcome::Succeeded),
        }
    }

    pub(crate) fn of_error(error: String) -> Outcome {
        if is_cut_short(&error) {
            Outcome::Unknown
        } else {
            Outcome::Failed(well_formed(&error).into_owned())
        }
    }

    /// The adapter itself kept the call from its tool.
    pub(crate) fn not_run(why: &str) -> Outcome {
        Outcome::Failed(json!({"not_run": why}).to_string())
    }

    /// A call that was asked to stop, or that a gateway gave up on, may fail halfway, with its effect made.
    pub(crate) fn in_doubt(self) -> Outcome {
        if matches!(self, Outcome::Failed(_)) { Outcome::Unknown } else { self }
    }
}

fn is_cut_short(error: &str) -> bool {
    // An error often names its tool, and many are called `cancel_…`.
    let joined = error.to_lowercase().replace("cancel_", "").replace([' ', '-', '_'], "");
    CUT_SHORT_SIGNS.iter().any(|sign| joined.contains(sign))
}

/// Reads the text in a list of content blocks, unless some of it cannot be read.
pub(crate) fn from_blocks(blocks: &str) -> Option<String> {
    let blocks = items(blocks)?.into_iter().map(Object::parse).collect::<Option<Vec<_>>>()?;
    let texts = blocks.iter().filter(|block| block.raw("text").is_some()).map(|block| block.text("text"));
    Some(from_text(&texts.collect::<Option<Vec<_>>>()?.join("\n")))
}

/// Text that is a JSON object or array counts as one.
pub(crate) fn from_text(text: &str) -> String {
    let trimmed = text.trim_start_matches('\u{feff}').trim();
    let is_json = trimmed.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(trimmed).is_ok();
    if is_json { well_formed(trimmed).into_owned() } else { quoted(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_its_structure_else_its_json_text_else_its_text() {
        for (result, expected) in [
            (r#"{"content":[{"text":"x"}],"structuredContent":{"a":1.10}}"#, r#"{"a":1.10}"#),
            (r#"{"content":[{"type":"image"},{"text":" [1e400]"}],"structuredContent":null}"#, "[1e400]"),
            (
                r#"{"structuredContent":"\ud83d\ude00 \\ud83d \ude00\ud83d"}"#,
                r#""\ud83d\ude00 \\ud83d \ufffd\ufffd""#,
            ),
            (r#"{"content":[{"text":"42"}]}"#, r#""42""#),
            (r#"{"content":[{"text":"{a"},{"text":"b"}]}"#, r#""{a\nb""#),
        ] {
            assert_eq!(Outcome::of_tool_result(result), Outcome::Succeeded(expected.to_owned()));
        }
    }
}
