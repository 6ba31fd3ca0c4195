//! Asks a client's user to confirm a call, by MCP's elicitation.
//!
//! Up to 2025-11-25 that is a request to the client while its call stays open. From 2026-07-28 on, the call is
//! answered with `input_required`, and the client sends it again with the answer.

use std::time::Duration;

use mitr_client::fresh_id;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::message::{Incoming, OWN_STATE, ToolCall, response};
use super::peer::Peer;
use super::recent::Recent;
use crate::json::{Object, canonical, quoted};

/// After this long, nobody is there.
pub(super) const ANSWER_WAIT: Duration = Duration::from_secs(600);
pub(super) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const INPUT_NAME: &str = "mitr";
/// Some clients accept a form with no fields without showing it.
const FIELD: &str = "run";

/// Takes a request for the client whose call is being judged.
pub(super) type ToClient = mpsc::Sender<String>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reply {
    Approved,
    Declined,
    /// The client dismissed the question, or failed to put it.
    Nobody,
}

#[derive(Default)]
pub(super) struct Questions {
    /// The connections whose clients said in their handshake that they show forms.
    able: Mutex<Recent<()>>,
    /// By link and request id.
    open: Mutex<Recent<oneshot::Sender<Reply>>>,
    /// By owner and `requestState`: the tool and the arguments that it asks about.
    sent: Mutex<Recent<String>>,
}

impl Questions {
    pub(super) fn note_able(&self, connection: &str) {
        self.able.lock().insert((connection.to_owned(), String::new()), (), 0);
    }

    /// For when the only client can send no more.
    pub(super) fn give_up(&self) {
        (*self.able.lock(), *self.open.lock()) = Default::default();
    }

    pub(super) fn can_ask(&self, peer: &Peer, asked: &ToolCall) -> bool {
        if asked.version.is_some() {
            return shows_forms(&asked.params().object("_meta").object(CAPABILITIES_KEY));
        }
        let key = peer.connection.clone().map(|connection| (connection, String::new()));
        key.is_some_and(|key| self.able.lock().get_mut(&key).is_some())
    }

    pub(super) async fn ask(&self, peer: &Peer, asked: &ToolCall, why: &str, to_client: &ToClient) -> Reply {
        let (id, (answer, answered)) = (format!("{OWN_STATE}{}", fresh_id()), oneshot::channel());
        self.open.lock().insert(peer.request(&quoted(&id)), answer, 0);
        let request =
            json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": form(asked, why)});
        if !self.can_ask(peer, asked) || to_client.send(request.to_string()).await.is_err() {
            return Reply::Nobody;
        }
        timeout(ANSWER_WAIT, answered).await.ok().and_then(Result::ok).unwrap_or(Reply::Nobody)
    }

    /// Whether this is the response to a question, of which the server knows nothing.
    pub(super) fn takes(&self, peer: &Peer, incoming: &Incoming) -> bool {
        let Incoming::Others(messages) = incoming else { return false };
        let [message] = messages.as_slice() else { return false };
        let id = message.id.as_ref().filter(|id| id.trim_start_matches('"').starts_with(OWN_STATE));
        let Some(id) = id.filter(|_| message.method.is_none()) else { return false };
        if let Some(answer) = self.open.lock().remove(&peer.request(id)) {
            let _ = answer.send(Reply::of(&message.result));
        }
        true
    }

    /// The `input_required` response to `asked`.
    pub(super) fn require_input(&self, peer: &Peer, asked: &ToolCall, why: &str) -> String {
        let (state, call) = (format!("{OWN_STATE}{}", fresh_id()), asked.tool_and_args());
        self.sent.lock().insert(peer.own(state.clone()), call, asked.args.len());
        let requests = json!({INPUT_NAME: {"method": "elicitation/create", "params": form(asked, why)}});
        let result =
            json!({"resultType": "input_required", "inputRequests": requests, "requestState": state});
        response(&asked.id, "result", &result)
    }

    /// The reply that `asked` brings, once, if the question was about this very call.
    pub(super) fn reply_in(&self, peer: &Peer, asked: &ToolCall) -> Option<Reply> {
        let about = self.sent.lock().remove(&peer.own(asked.state.clone()?))?;
        (about == asked.tool_and_args())
            .then(|| Reply::of(&asked.params().object("inputResponses").object(INPUT_NAME)))
    }
}

impl Reply {
    fn of(result: &Object) -> Reply {
        match result.text("action").as_deref() {
            Some("accept") if result.object("content").is_true(FIELD) => Reply::Approved,
            Some("accept" | "decline") => Reply::Declined,
            _ => Reply::Nobody,
        }
    }
}

/// Whether this is the handshake of a client that shows forms.
pub(super) fn greets_as_able(incoming: &Incoming) -> bool {
    let Incoming::Others(messages) = incoming else { return false };
    let greeting = messages.iter().find(|message| message.method.as_deref() == Some("initialize"));
    greeting.is_some_and(|message| shows_forms(&message.params.object("capabilities")))
}

/// A client that names no mode has forms.
fn shows_forms(capabilities: &Object) -> bool {
    let modes = capabilities.object("elicitation");
    capabilities.raw("elicitation").is_some() && (modes.raw("form").is_some() || modes.raw("url").is_none())
}

fn form(asked: &ToolCall, why: &str) -> Value {
    let call = format!("{} {}", asked.name, canonical(&asked.args));
    // What cannot be seen must not be approved.
    let shown = |c: char| if c.is_ascii_graphic() { c.to_string() } else { c.escape_debug().to_string() };
    json!({
        "message": format!("{why}\n\n{}", call.chars().map(shown).collect::<String>()),
        "requestedSchema": {
            "type": "object",
            "properties": {FIELD: {"type": "boolean", "title": "Run this call"}},
            "required": [FIELD],
        },
    })
}
