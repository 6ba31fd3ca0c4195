//! What the proxy itself says to a model, such as a refusal.

use mitr_client::Error;
use serde_json::{Map, Value, json};

use super::holder::Holder;
use super::message::{ToolCall, response};
use super::own_tools::OwnTool;
use super::peer::Peer;
use crate::guard::Refusal;

pub(super) const NO_FACTS: &str = "A client that names no session and has no token of its own learns no facts from \
    results. Send the header Mitr-Session, or start a proxy that has only one client with --session.";

/// A `CallToolResult`.
pub(super) struct Answer {
    texts: Vec<String>,
    pub(super) is_error: bool,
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

    pub(super) fn declined() -> Answer {
        Answer::failed("Not run: the user declined this call. Do not send it again unless they ask.".into())
    }

    pub(super) fn refusal(
        refusal: &Refusal,
        called: Option<OwnTool>,
        peer: &Peer,
        holder: &Holder,
    ) -> Answer {
        let mut answer = Answer::failed(refusal.text());
        let Refusal::Verdict(decision) = refusal else { return answer };
        let retry_of = decision.retry_of.as_ref();
        answer.meta.extend(retry_of.map(|retry_of| ("dev.mitr/retry_of".into(), json!(retry_of))));
        let args = |name: &str, value: Value| {
            let key = holder.key.as_deref().map(|key| ("key", key.into()));
            Value::from_iter([(name, value)].into_iter().chain(key))
        };
        if let Some(hold) = refusal.hold() {
            let (tool, args) = (OwnTool::Resume.name(peer), args("hold", hold.into()));
            // A hold is what that tool is for.
            answer.is_error = called != Some(OwnTool::Queue);
            answer.texts.push(format!(
                "Tell the user that it waits. To run it once it is signed, call {tool} with {args}."
            ));
            answer.meta.insert("dev.mitr/hold".into(), hold.into());
        } else if refusal.offers("queue") {
            let (tool, args) = (OwnTool::Queue.name(peer), args("decision", decision.seq.into()));
            answer.texts.push(format!("To queue it, call {tool} with {args}."));
        }
        if holder.is_unknown && refusal.offers("call_first") {
            answer.texts.push(NO_FACTS.into());
        }
        answer
    }

    pub(super) fn text(&self) -> String {
        self.texts.join("\n")
    }

    pub(super) fn with_meta(mut self, key: &str, value: Value) -> Answer {
        self.meta.insert(key.to_owned(), value);
        self
    }

    pub(super) fn to(self, asked: &ToolCall) -> String {
        response(&asked.id, "result", &self.into_result(asked))
    }

    /// Nothing goes in `structuredContent`: some clients check that against the tool's output schema.
    pub(super) fn into_result(self, asked: &ToolCall) -> Value {
        let content: Vec<Value> =
            self.texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let mut result = Map::new();
        result.insert("content".into(), content.into());
        result.insert("isError".into(), self.is_error.into());
        result.extend((!self.meta.is_empty()).then(|| ("_meta".into(), self.meta.into())));
        result.extend(asked.version.as_ref().map(|_| ("resultType".into(), "complete".into())));
        result.into()
    }
}

impl From<Error> for Answer {
    fn from(error: Error) -> Answer {
        Answer::failed(Refusal::NoVerdict(error).text())
    }
}
