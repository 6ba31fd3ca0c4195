//! Follows requests to their results, on any transport.

use parking_lot::Mutex;

use super::message::{Incoming, Message, Rejection, edited, garbled_ids, id_of, with_notice};
use super::own_tasks::OwnTasks;
use super::own_tools::with_own_tools;
use super::peer::Peer;
use super::questions::Questions;
use super::recent::{Key, Recent};
use super::running::{Finished, Running, lose_track_of};
use super::spans::Spans;
use crate::guard::Call;
use crate::json::Object;
use crate::outcome::Outcome;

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
    pub(super) own_tasks: OwnTasks,
    pub(super) questions: Questions,
}

pub(super) struct Pending {
    pub(super) awaited: Awaited,
    pub(super) is_cancelled: bool,
}

pub(super) enum Awaited {
    Other,
    Greeting,
    FirstTools,
    FirstTasks,
    Result(Box<Running>),
    TaskResult(String),
    TaskState(String),
}

/// What a server's message means.
#[derive(Default)]
pub(super) struct Observed {
    /// To relay in its place.
    pub(super) rewritten: Option<String>,
    /// The requests that it answers.
    pub(super) answered: Vec<String>,
    pub(super) finished: Vec<Finished>,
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
            pending.follow(peer.request(id), awaited, false);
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
                let (id, mut pending) = (id_of(params, "requestId")?, self.pending.lock());
                let keys: Vec<Key> = pending.keys().filter(|key| peer.may_mean(&id, key)).cloned().collect();
                for key in keys {
                    pending.get_mut(&key)?.is_cancelled = true;
                }
            }
            "tasks/cancel" => self.tasks.lock().get_mut(&peer.own(params.text("taskId")?))?.1 = true,
            _ => {}
        }
        Some(())
    }

    /// Forgets requests that will get no answer, and gives the calls among them.
    pub(super) fn abandon(&self, peer: &Peer, ids: &[String]) -> Vec<Running> {
        let mut pending = self.pending.lock();
        ids.iter().filter_map(|id| pending.remove(&peer.request(id))?.into_running()).collect()
    }

    /// Reads a server's message, or batch.
    pub(super) fn observe(&self, peer: &Peer, text: &str) -> Observed {
        let (text, mut observed) = (text.trim_start_matches('\u{feff}'), Observed::default());
        observed.rewritten = edited(text, |text| self.observe_one(peer, text, &mut observed));
        observed
    }

    fn observe_one(&self, peer: &Peer, text: &str, observed: &mut Observed) -> Option<String> {
        let Some(message) = Object::parse(text) else {
            for id in garbled_ids(text) {
                self.answered(peer, id, &Object::default().with("result", "false"), observed);
            }
            return None;
        };
        if let Some(method) = message.text("method") {
            let ended =
                (method == "notifications/tasks").then(|| self.task_state(peer, &message.object("params")));
            return observed.finish(ended??, &message, &["params", "result"]);
        }
        self.answered(peer, id_of(&message, "id")?, &message, observed)
    }

    fn answered(&self, peer: &Peer, id: String, message: &Object, observed: &mut Observed) -> Option<String> {
        // The official clients take `"1"` for `1`.
        let unquoted = id.trim_matches('"').to_owned();
        let find = |id: String| Some((self.pending.lock().remove(&peer.request(&id))?, id));
        let (Pending { awaited, is_cancelled }, id) = [id, unquoted].into_iter().find_map(find)?;
        let is_garbled = message.raw("result").is_some_and(|result| !result.starts_with('{'));
        observed.answered.push(id);
        let path: &[&str] =
            if matches!(awaited, Awaited::TaskState(_)) { &["result", "result"] } else { &["result"] };
        let finished = match awaited {
            Awaited::Other => None,
            Awaited::Greeting => {
                self.own_tasks.note_greeting(message);
                None
            }
            Awaited::FirstTasks => return self.own_tasks.listed_in(peer, message),
            Awaited::FirstTools => return with_own_tools(message, peer),
            Awaited::Result(running) => self.result(peer, *running, message, is_cancelled),
            // An error here may be the request's own, and say nothing of the task.
            Awaited::TaskResult(task) => {
                message.raw("result").and_then(|_| self.end_task(peer, task, message))
            }
            Awaited::TaskState(task) if is_garbled => self.end_task(peer, task, message),
            Awaited::TaskState(_) => self.task_state(peer, &message.object("result")),
        };
        observed.finish(finished?, message, path)
    }

    fn result(
        &self,
        peer: &Peer,
        mut running: Running,
        response: &Object,
        is_cancelled: bool,
    ) -> Option<Finished> {
        running.spans.answered(response);
        let result = response.object("result");
        let (kind, bytes) = (result.text("resultType"), running.bytes());
        if kind.as_deref() == Some("input_required") {
            self.pause(peer, running, &result.text("requestState").unwrap_or_default());
            return None;
        }
        // 2026-07-28 gives the task itself, and 2025-11-25 wraps it.
        let task = if kind.as_deref() == Some("task") { result } else { result.object("task") };
        if let Some(task) = task.text("taskId") {
            running.spans = Spans::default();
            let (key, mut tasks) = (peer.own(task), self.tasks.lock());
            // Two connections in one session may be given the same id, and either's result would pass for the other's.
            if let Some((twin, _)) = tasks.remove(&key) {
                lose_track_of([twin]);
                return Some((running, Outcome::Unreadable));
            }
            lose_track_of(
                tasks.insert(key, (running, is_cancelled), bytes).into_iter().map(|(running, _)| running),
            );
            return None;
        }
        Some(running.ended(response, is_cancelled))
    }

    pub(super) fn pause(&self, peer: &Peer, running: Running, state: &str) {
        let (key, mut paused) = (peer.own(Running::round_key(&running.asked, state)), self.paused.lock());
        let mut alike = paused.remove(&key).unwrap_or_default();
        alike.push(Running { has_begun: true, spans: Spans::default(), ..running });
        let bytes = alike.iter().map(Running::bytes).sum();
        paused.insert(key, alike, bytes);
    }

    /// From 2026-07-28 on, a task that has ended carries its `result` or `error`.
    fn task_state(&self, peer: &Peer, task: &Object) -> Option<Finished> {
        let has_ended = match task.text("status")?.as_str() {
            "completed" => task.raw("result").is_some(),
            "failed" => task.raw("error").is_some(),
            _ => false,
        };
        self.end_task(peer, task.text("taskId").filter(|_| has_ended)?, task)
    }

    fn end_task(&self, peer: &Peer, task: String, end: &Object) -> Option<Finished> {
        let (running, is_cancelled) = self.tasks.lock().remove(&peer.own(task))?;
        Some(running.ended(end, is_cancelled))
    }
}

impl Observed {
    /// Gives `message` with the gate's notice, if there is one. `path` leads to the tool's result.
    fn finish(&mut self, finished: Finished, message: &Object, path: &[&str]) -> Option<String> {
        let told = finished.0.call.notice.as_ref().and_then(|notice| with_notice(message, path, notice));
        self.finished.push(finished);
        told
    }
}

impl Pending {
    pub(super) fn into_running(self) -> Option<Running> {
        match self.awaited {
            Awaited::Result(running) => Some(*running),
            _ => None,
        }
    }
}

impl Recent<Pending> {
    pub(super) fn follow(&mut self, key: Key, awaited: Awaited, is_cancelled: bool) {
        let bytes = if let Awaited::Result(running) = &awaited { running.bytes() } else { 0 };
        let forgotten = self.insert(key, Pending { awaited, is_cancelled }, bytes);
        lose_track_of(forgotten.into_iter().filter_map(Pending::into_running));
    }
}

fn awaited(peer: &Peer, Message { method, params, .. }: &Message) -> Awaited {
    match method.as_deref() {
        // Clients differ on whether an empty cursor ends a list, but all read the first page.
        Some("tools/list") if params.raw("cursor").is_none() && !peer.is_shadow() => Awaited::FirstTools,
        Some("tasks/list") if params.raw("cursor").is_none() => Awaited::FirstTasks,
        Some("initialize") => Awaited::Greeting,
        Some("tasks/result") => params.text("taskId").map_or(Awaited::Other, Awaited::TaskResult),
        Some("tasks/get") => params.text("taskId").map_or(Awaited::Other, Awaited::TaskState),
        _ => Awaited::Other,
    }
}
