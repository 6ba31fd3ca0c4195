//! Tasks that hold the proxy's own answers.
//!
//! Under MCP 2025-11-25, a call that asks for a task must be answered with one if the server declared tasks for
//! calls. The call's result, here a refusal, is then fetched with `tasks/result`.

use jiff::Timestamp;
use mitr_client::fresh_id;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::answer::Answer;
use super::message::{INVALID_PARAMS, Incoming, ToolCall, error, response, with_list};
use super::peer::Peer;
use super::recent::Recent;
use crate::json::{Object, items};

pub(super) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
const TTL_MS: u32 = 3_600_000;

#[derive(Default)]
pub(super) struct OwnTasks {
    /// Whether the server has declared tasks for calls to any client. Until it has greeted one, clients are believed.
    is_declared: Mutex<Option<bool>>,
    /// By owner and task id.
    ended: Mutex<Recent<Ended>>,
}

struct Ended {
    state: Value,
    result: Value,
}

impl OwnTasks {
    /// Reads the response to `initialize`.
    pub(super) fn note_greeting(&self, response: &Object) {
        let path = ["result", "capabilities", "tasks", "requests"];
        let requests = path.iter().fold(response.clone(), |object, key| object.object(key));
        *self.is_declared.lock().get_or_insert_default() |= requests.object("tools").raw("call").is_some();
    }

    /// The response to `asked`, with `answer` or with a task that has it.
    pub(super) fn respond(&self, peer: &Peer, asked: &ToolCall, answer: Answer) -> String {
        if !asked.wants_task || *self.is_declared.lock() == Some(false) {
            return answer.to(asked);
        }
        let (id, now) = (format!("mitr-{}", fresh_id()), Timestamp::now().to_string());
        let state = |status: &str| {
            json!({"taskId": id, "status": status, "statusMessage": answer.text(), "createdAt": now,
                   "lastUpdatedAt": now, "ttl": TTL_MS, "pollInterval": 0})
        };
        // Every task must begin as `working`.
        let created = json!({"task": state("working"), "_meta": {RELATED_TASK: {"taskId": id}}});
        let state = state(if answer.is_error { "failed" } else { "completed" });
        let result = answer.with_meta(RELATED_TASK, json!({"taskId": id})).into_result(asked);
        let bytes = state.to_string().len() + result.to_string().len();
        self.ended.lock().insert(peer.own(id), Ended { state, result }, bytes);
        response(&asked.id, "result", &created)
    }

    /// The response to a request about one of these tasks, of which the server knows nothing.
    pub(super) fn serve(&self, peer: &Peer, incoming: &Incoming) -> Option<String> {
        let Incoming::Others(messages) = incoming else { return None };
        let [message] = messages.as_slice() else { return None };
        let (id, task, mut ended) =
            (message.request_id()?, message.params.text("taskId")?, self.ended.lock());
        let Ended { state, result } = ended.get_mut(&peer.own(task))?;
        match message.method.as_deref()? {
            "tasks/get" => Some(response(id, "result", state)),
            "tasks/result" => Some(response(id, "result", result)),
            "tasks/cancel" => Some(error(id, INVALID_PARAMS, "the task has already ended")),
            _ => None,
        }
    }

    /// A `tasks/list` response with this client's tasks after the server's, if it has any.
    pub(super) fn listed_in(&self, peer: &Peer, response: &Object) -> Option<String> {
        let ended = self.ended.lock();
        // A task's text may hold a key, which clients that cannot be told apart must not show each other.
        let own = ended.iter().filter(|((owner, _), _)| *owner == peer.owner && !peer.holder.is_unknown);
        let own: Vec<String> = own.map(|(_, task)| task.state.to_string()).collect();
        let listed = items(response.object("result").raw("tasks")?).filter(|_| !own.is_empty())?;
        Some(with_list(response, "tasks", listed, &own))
    }
}
