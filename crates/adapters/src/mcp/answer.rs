//! What the proxy itself says to a model: refusals, and its own three tools.

use serde_json::{Map, Value, json};

use super::message::{ToolCall, response};
use crate::guard::Refusal;
use crate::json::{Object, items};

pub(super) const QUEUE: &str = "mitr_queue";
pub(super) const RESUME: &str = "mitr_resume";
pub(super) const REVOKE: &str = "mitr_revoke";
pub(super) const OWN_TOOLS: [&str; 3] = [QUEUE, RESUME, REVOKE];

/// A `CallToolResult`.
pub(super) struct Answer {
    texts: Vec<String>,
    is_error: bool,
    meta: Map<String, Value>,
}

impl Answer {
    pub(super) fn done(text: String) -> Answer {
        Answer { texts: vec![text], is_error: false, meta: Map::new() }
    }

    pub(super) fn failed(text: String) -> Answer {
        Answer { is_error: true, ..Answer::done(text) }
    }

    /// Nothing goes in `structuredContent`: some clients check that against the tool's output schema.
    pub(super) fn to(self, asked: &ToolCall) -> String {
        let content: Vec<Value> =
            self.texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let mut result = Map::new();
        result.insert("content".into(), content.into());
        // For `mitr_queue` a hold is success.
        let is_queued = asked.name == QUEUE && self.meta.contains_key("dev.mitr/hold");
        result.insert("isError".into(), (self.is_error && !is_queued).into());
        result.extend((!self.meta.is_empty()).then(|| ("_meta".into(), self.meta.into())));
        result.extend(asked.version.as_ref().map(|_| ("resultType".into(), "complete".into())));
        response(&asked.id, "result", &result.into())
    }
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Answer {
        let mut answer = Answer::failed(refusal.text());
        let Refusal::Verdict(decision) = &refusal else { return answer };
        answer
            .meta
            .extend(decision.retry_of.as_ref().map(|retry_of| ("dev.mitr/retry_of".into(), json!(retry_of))));
        let mut repairs = decision.retry_of.iter().flat_map(|retry_of| &retry_of.repairs);
        if let Some(hold) = refusal.hold() {
            let args = json!({"hold": hold});
            answer.texts.push(format!("To run it once it is signed, call {RESUME} with {args}."));
            answer.meta.insert("dev.mitr/hold".into(), hold.into());
        } else if repairs.any(|repair| repair.kind == "queue") {
            answer
                .texts
                .push(format!("To queue it, call {QUEUE} with {}.", json!({"decision": decision.seq})));
        }
        answer
    }
}

/// A `tools/list` response with the proxy's tools after the server's.
pub(super) fn with_own_tools(response: &Object) -> Option<String> {
    let result = response.object("result");
    let mut tools = items(result.raw("tools")?)?;
    // A server may itself be such a proxy.
    let is_own = |tool: &str| Some(OWN_TOOLS.contains(&Object::parse(tool)?.text("name")?.as_str()));
    tools.retain(|tool| is_own(tool) != Some(true));
    let own = own_tools().map(|tool| tool.to_string());
    tools.extend(own.iter().map(String::as_str));
    let tools = format!("[{}]", tools.join(","));
    let result = result.with("tools", &tools).to_string();
    Some(response.clone().with("result", &result).to_string())
}

fn own_tools() -> [Value; 3] {
    let tool = |name: &str, description: &str, (argument, kind, about): (&str, &str, &str)| {
        let properties = json!({argument: {"type": kind, "description": about}});
        let schema = json!({"type": "object", "properties": properties, "required": [argument]});
        json!({"name": name, "description": description, "inputSchema": schema})
    };
    let decision = ("decision", "integer", "The refusal's decision number");
    let hold = ("hold", "string", "The hold's id");
    [
        tool(
            QUEUE,
            "Queues a call to this server that was refused for lack of signatures. Gives a hold's id.",
            decision,
        ),
        tool(
            RESUME,
            "Waits a few seconds for a hold's signatures. If it has them, runs its call and gives the result.",
            hold,
        ),
        tool(REVOKE, "Withdraws a hold, so that its call never runs.", hold),
    ]
}
