//! Follows requests to their results, on any transport.

use std::time::Duration;

use mitr_client::{Client, Error};
use parking_lot::Mutex;

use super::answer::with_own_tools;
use super::message::{Incoming, Message, Rejection, id_of};
use super::recent::{Key, Recent};
use crate::Options;
use crate::guard::{Call, Guard};
use crate::json::{Object, items};
use crate::outcome::Outcome;

pub(super) const GATE_TIMEOUT: Duration = Duration::from_secs(10);

/// The codes with which the SDKs say that a connection closed, or a request timed out or was cancelled.
const OPEN_ERROR_CODES: [&str; 4] = ["-32000", "-32001", "-32800", "408"];

/// A client, as one message shows it.
#[derive(Clone)]
pub(super) struct Peer {
    pub(super) guard: Guard,
    pub(super) session: String,
    /// Its credential and session: only it may go on with what it began.
    pub(super) owner: String,
    /// What its request ids are unique in.
    pub(super) link: String,
}

#[derive(Default)]
pub(super) struct Proxy {
    /// By link and request id.
    pub(super) pending: Mutex<Recent<Pending>>,
    /// Calls that wait for the client's input, by owner and [`Running::round_key`].
    pub(super) paused: Mutex<Recent<Vec<Running>>>,
    /// By owner and task id.
    tasks: Mutex<Recent<(Running, bool)>>,
    /// What `mitr_queue` may queue, by owner and decision.
    pub(super) refused: Mutex<Recent<Call>>,
}

pub(super) struct Pending {
    pub(super) awaited: Awaited,
    pub(super) is_cancelled: bool,
}

pub(super) enum Awaited {
    Other,
    FirstTools,
    Result(Box<Running>),
    TaskResult(String),
    TaskState,
}

/// A call that went to the server.
pub(super) struct Running {
    pub(super) call: Call,
    pub(super) masked: Option<String>,
    /// The name and arguments that the client sent, and will send again in a later round trip.
    pub(super) asked: String,
}

/// What a server's message means.
#[derive(Default)]
pub(super) struct Observed {
    /// To relay in its place.
    pub(super) rewritten: Option<String>,
    /// The requests that it answers.
    pub(super) answered: Vec<String>,
    pub(super) finished: Vec<(Call, Outcome)>,
}

impl Peer {
    /// Checks at the start what would otherwise fail at each call. A shadow starts whatever is wrong.
    pub(super) fn guard(client: Result<Client, Error>, options: Options) -> anyhow::Result<Guard> {
        let unwritable = options.record.as_ref().and_then(|path| {
            Some(anyhow::anyhow!("cannot write {}: {}", path.display(), crate::trace::open(path).err()?))
        });
        match client.as_ref().err().cloned().map(anyhow::Error::from).or(unwritable) {
            Some(error) if !options.shadow => return Err(error),
            Some(error) => tracing::warn!("shadow: {error}"),
            None => {}
        }
        Ok(Guard::new(client, options, GATE_TIMEOUT))
    }

    pub(super) fn is_shadow(&self) -> bool {
        self.guard.options.shadow
    }

    pub(super) fn request(&self, id: &str) -> Key {
        (self.link.clone(), id.to_owned())
    }

    pub(super) fn own(&self, name: String) -> Key {
        (self.owner.clone(), name)
    }

    /// Do this before the client sees a result, so that its next call finds the facts.
    pub(super) async fn report(&self, finished: Vec<(Call, Outcome)>) {
        for (call, outcome) in finished {
            self.guard.finish(&call, outcome).await;
        }
    }
}

impl Proxy {
    /// Notes the requests in a client's message, and gives their ids.
    pub(super) fn admit(&self, peer: &Peer, incoming: &Incoming) -> Result<Vec<String>, Rejection> {
        let requests: Vec<(&str, Awaited)> = match incoming {
            Incoming::Call(call) => vec![(&call.id, Awaited::Other)],
            Incoming::Others(messages) => messages
                .iter()
                .filter_map(|message| Some((message.request_id()?, awaited(peer, message))))
                .collect(),
        };
        let mut pending = self.pending.lock();
        // Another request's error would pass for the call's failure, and refund it.
        if let Some((id, _)) = requests.iter().find(|(id, _)| pending.get_mut(&peer.request(id)).is_some()) {
            return Err(Rejection::invalid(Some(id), "a request with this id is still open"));
        }
        let ids = requests.iter().map(|(id, _)| (*id).to_owned()).collect();
        for (id, awaited) in requests {
            pending.insert(peer.request(id), Pending { awaited, is_cancelled: false }, 0);
        }
        drop(pending);
        if let Incoming::Others(messages) = incoming {
            messages.iter().for_each(|message| _ = self.note_cancellation(peer, message));
        }
        Ok(ids)
    }

    fn note_cancellation(&self, peer: &Peer, Message { method, params, .. }: &Message) -> Option<()> {
        match method.as_deref()? {
            "notifications/cancelled" => {
                self.pending.lock().get_mut(&peer.request(&id_of(params, "requestId")?))?.is_cancelled = true;
            }
            "tasks/cancel" => self.tasks.lock().get_mut(&peer.own(params.text("taskId")?))?.1 = true,
            _ => {}
        }
        Some(())
    }

    /// Forgets requests that will get no answer, and gives the calls among them.
    pub(super) fn abandon(&self, peer: &Peer, ids: &[String]) -> Vec<(Call, Outcome)> {
        let mut pending = self.pending.lock();
        let call = |id: &String| match pending.remove(&peer.request(id))?.awaited {
            Awaited::Result(running) => Some((running.call, Outcome::Unknown)),
            _ => None,
        };
        ids.iter().filter_map(call).collect()
    }

    /// Reads a server's message, or batch.
    pub(super) fn observe(&self, peer: &Peer, text: &str) -> Observed {
        let mut observed = Observed::default();
        observed.rewritten = match items(text) {
            None => self.observe_one(peer, text, &mut observed),
            Some(batch) => {
                let new: Vec<_> =
                    batch.iter().map(|text| self.observe_one(peer, text, &mut observed)).collect();
                let texts = batch.iter().zip(&new).map(|(old, new)| new.as_deref().unwrap_or(old));
                new.iter().any(Option::is_some).then(|| format!("[{}]", texts.collect::<Vec<_>>().join(",")))
            }
        };
        observed
    }

    fn observe_one(&self, peer: &Peer, text: &str, observed: &mut Observed) -> Option<String> {
        let message = Object::parse(text)?;
        if let Some(method) = message.text("method") {
            if method == "notifications/tasks" {
                observed.finished.extend(self.task_state(peer, &message.object("params")));
            }
            return None;
        }
        let id = id_of(&message, "id")?;
        let Pending { awaited, is_cancelled } = self.pending.lock().remove(&peer.request(&id))?;
        observed.answered.push(id);
        observed.finished.extend(match awaited {
            Awaited::Other => None,
            Awaited::FirstTools => return with_own_tools(&message),
            Awaited::Result(running) => self.result(peer, *running, &message, is_cancelled),
            // An error here may be the request's own, and say nothing of the task.
            Awaited::TaskResult(task) => {
                message.raw("result").and_then(|_| self.end_task(peer, task, &message))
            }
            Awaited::TaskState => self.task_state(peer, &message.object("result")),
        });
        None
    }

    fn result(
        &self,
        peer: &Peer,
        running: Running,
        response: &Object,
        is_cancelled: bool,
    ) -> Option<(Call, Outcome)> {
        let result = response.object("result");
        let (kind, bytes) = (result.text("resultType"), running.bytes());
        if kind.as_deref() == Some("input_required") {
            self.pause(peer, running, &result.text("requestState").unwrap_or_default());
            return None;
        }
        // 2026-07-28 gives the task itself, and 2025-11-25 wraps it.
        let task = if kind.as_deref() == Some("task") { result } else { result.object("task") };
        if let Some(task) = task.text("taskId") {
            self.tasks.lock().insert(peer.own(task), (running, is_cancelled), bytes);
            return None;
        }
        Some((running.call, outcome(response, is_cancelled)))
    }

    pub(super) fn pause(&self, peer: &Peer, running: Running, state: &str) {
        let (key, mut paused) = (peer.own(Running::round_key(&running.asked, state)), self.paused.lock());
        let mut alike = paused.remove(&key).unwrap_or_default();
        alike.push(running);
        let bytes = alike.iter().map(Running::bytes).sum();
        paused.insert(key, alike, bytes);
    }

    /// From 2026-07-28 on, a task that has ended carries its `result` or `error`.
    fn task_state(&self, peer: &Peer, task: &Object) -> Option<(Call, Outcome)> {
        let has_ended = match task.text("status")?.as_str() {
            "completed" => task.raw("result").is_some(),
            "failed" => task.raw("error").is_some(),
            _ => false,
        };
        self.end_task(peer, task.text("taskId").filter(|_| has_ended)?, task)
    }

    fn end_task(&self, peer: &Peer, task: String, end: &Object) -> Option<(Call, Outcome)> {
        let (running, is_cancelled) = self.tasks.lock().remove(&peer.own(task))?;
        Some((running.call, outcome(end, is_cancelled)))
    }
}

impl Running {
    pub(super) fn round_key(asked: &str, state: &str) -> String {
        format!("{state:?}{asked}")
    }

    pub(super) fn bytes(&self) -> usize {
        self.call.request.args.len() + self.asked.len() + self.masked.as_ref().map_or(0, String::len)
    }
}

fn awaited(peer: &Peer, Message { method, params, .. }: &Message) -> Awaited {
    match method.as_deref() {
        // Clients differ on whether an empty cursor ends a list, but all read the first page.
        Some("tools/list") if params.raw("cursor").is_none() && !peer.is_shadow() => Awaited::FirstTools,
        Some("tasks/result") => params.text("taskId").map_or(Awaited::Other, Awaited::TaskResult),
        Some("tasks/get") => Awaited::TaskState,
        _ => Awaited::Other,
    }
}

/// `end` has a `result` or an `error`.
fn outcome(end: &Object, is_cancelled: bool) -> Outcome {
    let is_open = end.object("error").raw("code").is_some_and(|code| OPEN_ERROR_CODES.contains(&code));
    let outcome = match (end.raw("result").and_then(Object::parse), end.raw("error")) {
        (Some(result), None) => Outcome::of_tool_result(&result),
        (None, Some(error)) if !is_open => Outcome::Failed(error.to_owned()),
        _ => Outcome::Unknown,
    };
    if is_cancelled { outcome.after_cancellation() } else { outcome }
}
