//! What the proxy itself says to a model: refusals, and its own three tools.

use mitr_client::Error;
use serde_json::{Map, Value, json};

use super::holder::Holder;
use super::message::{ToolCall, response};
use super::peer::Peer;
use crate::guard::Refusal;
use crate::json::{Object, items};

pub(super) const QUEUE: &str = "mitr_queue";
pub(super) const RESUME: &str = "mitr_resume";
pub(super) const REVOKE: &str = "mitr_revoke";
pub(super) const OWN_TOOLS: [&str; 3] = [QUEUE, RESUME, REVOKE];

pub(super) const NO_FACTS: &str = "A client that names no session and has no token of its own learns no facts from \
    results. Send the header Mitr-Session, or start a proxy that has only one client with --session.";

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

    pub(super) fn cancelled() -> Answer {
        Answer::failed("Not run: the call was cancelled.".into())
    }

    pub(super) fn refusal(refusal: &Refusal, holder: &Holder) -> Answer {
        let mut answer = Answer::failed(refusal.text());
        let Refusal::Verdict(decision) = refusal else { return answer };
        let retry_of = decision.retry_of.as_ref();
        answer.meta.extend(retry_of.map(|retry_of| ("dev.mitr/retry_of".into(), json!(retry_of))));
        let offers =
            |kind: &str| retry_of.is_some_and(|it| it.repairs.iter().any(|repair| repair.kind == kind));
        let args = |name: &str, value: Value| {
            let key = holder.key.as_deref().map(|key| ("key", key.into()));
            Value::from_iter([(name, value)].into_iter().chain(key))
        };
        if let Some(hold) = refusal.hold() {
            let args = args("hold", hold.into());
            answer.texts.push(format!("To run it once it is signed, call {RESUME} with {args}."));
            answer.meta.insert("dev.mitr/hold".into(), hold.into());
        } else if offers("queue") {
            let args = args("decision", decision.seq.into());
            answer.texts.push(format!("To queue it, call {QUEUE} with {args}."));
        }
        if holder.is_unknown && offers("call_first") {
            answer.texts.push(NO_FACTS.into());
        }
        answer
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

impl From<Error> for Answer {
    fn from(error: Error) -> Answer {
        Answer::failed(Refusal::NoVerdict(error).text())
    }
}

/// A `tools/list` response with the proxy's tools after the server's.
pub(super) fn with_own_tools(response: &Object, peer: &Peer) -> Option<String> {
    let result = response.object("result");
    let mut tools = items(result.raw("tools")?)?;
    // A server may itself be such a proxy.
    let is_own = |tool: &str| Some(OWN_TOOLS.contains(&Object::parse(tool)?.text("name")?.as_str()));
    tools.retain(|tool| is_own(tool) != Some(true));
    let own = own_tools(peer).map(|tool| tool.to_string());
    tools.extend(own.iter().map(String::as_str));
    let tools = format!("[{}]", tools.join(","));
    let result = result.with("tools", &tools).to_string();
    Some(response.clone().with("result", &result).to_string())
}

fn own_tools(peer: &Peer) -> [Value; 3] {
    let tool = |name: &str, description: &str, (argument, kind, about): (&str, &str, &str)| {
        let key = json!({"type": "string", "description": "The key that came with the refusal or the hold"});
        let key = peer.holder.key.as_ref().map(|_| ("key", key));
        let properties = Value::from_iter(
            [(argument, json!({"type": kind, "description": about}))].into_iter().chain(key),
        );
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
