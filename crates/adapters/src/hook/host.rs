//! Each host's own terms.

use serde_json::{Value, json};

use crate::json::{Object, items, quoted, well_formed};
use crate::outcome::{Outcome, from_blocks, from_text};

/// A program that runs hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
}

impl Host {
    /// The event before a tool, then those after it.
    pub(super) fn events(self) -> &'static [&'static str] {
        match self {
            Host::ClaudeCode | Host::Codex => &["PreToolUse", "PostToolUse", "PostToolUseFailure"],
            Host::Gemini => &["BeforeTool", "AfterTool"],
        }
    }

    pub(super) fn prompt_event(self) -> &'static str {
        if self == Host::Gemini { "BeforeAgent" } else { "UserPromptSubmit" }
    }

    pub(super) fn is_about_a_tool(event: &str) -> bool {
        [Host::ClaudeCode, Host::Gemini].iter().any(|host| host.events().contains(&event))
    }

    pub(super) fn refusal(self, reason: &str) -> String {
        match self {
            Host::ClaudeCode | Host::Codex => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
            Host::Gemini => json!({"decision": "deny", "reason": reason}),
        }
        .to_string()
    }

    /// Whether the host will put the hook's question to its user. Codex knows no such answer. Gemini CLI does not
    /// say whether its prompts are on.
    pub(super) fn can_ask(self, event: &Object) -> bool {
        let mode = event.text("permission_mode");
        self == Host::ClaudeCode && matches!(mode.as_deref(), Some("default" | "acceptEdits" | "plan"))
    }

    /// `answer`, or else an answer to `event` that changes nothing, with a text for the model.
    pub(super) fn telling(answer: Option<&str>, event: &str, notice: &str) -> String {
        let (event, notice) = (quoted(event), quoted(notice));
        let own = answer.and_then(Object::parse).unwrap_or_default().object("hookSpecificOutput");
        let own = own.with("hookEventName", &event).with("additionalContext", &notice);
        format!(r#"{{"hookSpecificOutput":{own}}}"#)
    }

    /// The answer on which Claude Code asks its user.
    pub(super) fn prompt(question: &str, masked: Option<&str>) -> String {
        let question = quoted(question);
        let answer = Object::default()
            .with("hookEventName", r#""PreToolUse""#)
            .with("permissionDecision", r#""ask""#)
            .with("permissionDecisionReason", &question);
        let answer = masked.into_iter().fold(answer, |answer, masked| answer.with("updatedInput", masked));
        format!(r#"{{"hookSpecificOutput":{answer}}}"#)
    }

    /// The answer that makes the host run `masked` in place of `sent`, if it has one.
    pub(super) fn rewrite(self, sent: &str, masked: &str) -> Option<String> {
        let (event, key) = match self {
            Host::ClaudeCode => ("PreToolUse", "updatedInput"),
            // A release that does not know the answer runs the call as it was.
            Host::Codex => return None,
            Host::Gemini => {
                // It merges the new arguments into the old, so a masked key would stay.
                let (sent, masked) = Object::parse(sent).zip(Object::parse(masked))?;
                sent.keys()
                    .all(|key| masked.keys().any(|kept| kept == key))
                    .then_some(("BeforeTool", "tool_input"))?
            }
        };
        Some(format!(r#"{{"hookSpecificOutput":{{"hookEventName":"{event}","{key}":{masked}}}}}"#))
    }

    pub(super) fn outcome(self, event: &Object) -> Outcome {
        let response = event.object("tool_response");
        if event.is_true("is_interrupt") || response.is_true("interrupted") {
            return Outcome::Unknown;
        }
        let (result, error) = match self {
            Host::ClaudeCode | Host::Codex => (event.raw("tool_response"), event.raw("error")),
            Host::Gemini => (response.raw("llmContent"), response.raw("error")),
        };
        match error {
            Some(error) => Outcome::of_error(
                serde_json::from_str::<String>(error)
                    .map_or_else(|_| error.to_owned(), |text| from_text(&text)),
            ),
            None if self == Host::Gemini => of_result(&unwrapped(&well_formed(result.unwrap_or("null")))),
            None => of_result(&well_formed(result.unwrap_or("null"))),
        }
    }
}

/// Gemini CLI puts a tag around each text that comes from outside, and escapes that tag's end within it.
fn unwrapped(content: &str) -> String {
    let Ok(mut value) = serde_json::from_str::<Value>(content) else { return content.to_owned() };
    let parts = match &mut value {
        Value::Array(parts) => parts.as_mut_slice(),
        one => std::slice::from_mut(one),
    };
    for part in parts {
        let text = if part.is_object() { part.get_mut("text") } else { Some(part) };
        if let Some(Value::String(text)) = text
            && let Some(rest) = text.strip_prefix("<untrusted_context>\n")
            && let Some(inner) = rest.strip_suffix("\n</untrusted_context>")
        {
            *text = inner.replace("&lt;/untrusted_context&gt;", "</untrusted_context>");
        }
    }
    value.to_string()
}

/// An MCP tool's result comes whole, as its blocks or as its text, and teaches what it would through the proxy.
fn of_result(result: &str) -> Outcome {
    let are_blocks = |list: &str| {
        let is_text = |block: &&str| {
            Object::parse(block).is_some_and(|block| match block.text("type") {
                Some(kind) => kind == "text",
                None => block.keys().eq(["text"]),
            })
        };
        items(list).is_some_and(|blocks| blocks.iter().any(is_text))
    };
    if let Some(whole) = Object::parse(result)
        && (["structuredContent", "isError"].iter().any(|key| whole.raw(key).is_some())
            || whole.raw("content").is_some_and(are_blocks))
    {
        return Outcome::of_tool_result(result);
    }
    match serde_json::from_str::<String>(result) {
        Ok(text) => Outcome::Succeeded(from_text(&text)),
        Err(_) if are_blocks(result) => from_blocks(result).map_or(Outcome::Unreadable, Outcome::Succeeded),
        Err(_) => Outcome::Succeeded(result.to_owned()),
    }
}
