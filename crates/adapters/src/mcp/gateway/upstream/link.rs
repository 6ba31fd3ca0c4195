//! Requests to one server and their answers, on either transport.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::AbortHandle;

use super::pipes;
use super::remote::Remote;
use crate::json::{Object, items, quoted};
use crate::mcp::gateway::config::{Entry, Place};
use crate::mcp::gateway::message::{
    Failure, Reply, notification, object, reply_in, request, response, with_meta,
};
use crate::mcp::gateway::news::News;
use crate::mcp::lines::as_line;
use crate::mcp::message::{cut_off, garbled_ids, id_of};

pub(super) const MESSAGE_BYTES_MAX: usize = 64 << 20;
const LINES_QUEUED_MAX: usize = 1024;
const ASIDES_QUEUED_MAX: usize = 64;
/// A client that takes no message for so long loses it, so that its other requests get their answers.
const ASIDE_WAIT: Duration = Duration::from_secs(1);

pub(in crate::mcp::gateway) struct Link {
    pub(in crate::mcp::gateway) entry: Arc<Entry>,
    pub(super) wire: Wire,
    news: Arc<News>,
    open: Mutex<BTreeMap<u64, Open>>,
    last_id: AtomicU64,
    /// How often the server has said that a list of its own has changed.
    changes: AtomicU64,
    /// Why it has ended.
    end: watch::Sender<Option<String>>,
}

pub(super) enum Wire {
    Pipes(mpsc::Sender<Vec<u8>>),
    Remote(Arc<Remote>),
}

struct Open {
    asides: Option<mpsc::Sender<String>>,
    reply: oneshot::Sender<Reply>,
}

/// A request that is under way. Dropping it cancels it.
pub(in crate::mcp::gateway) struct Exchange {
    pub(in crate::mcp::gateway) link: Arc<Link>,
    id: u64,
    asides: mpsc::Receiver<String>,
    reply: oneshot::Receiver<Reply>,
    post: Option<AbortHandle>,
}

pub(in crate::mcp::gateway) enum Heard {
    /// Progress, a log line or a request of the server's own.
    Aside(String),
    Reply(Reply),
}

impl Link {
    /// It lasts until `closing` is true, and holds on to that until the server has stopped.
    pub(super) fn open(
        entry: Arc<Entry>,
        news: Arc<News>,
        closing: watch::Receiver<bool>,
    ) -> anyhow::Result<Arc<Link>> {
        let new = |wire| {
            let (open, last_id, changes, end) = Default::default();
            Arc::new(Link { entry: entry.clone(), wire, news, open, last_id, changes, end })
        };
        Ok(match &entry.place {
            Place::Program { command, setting, token } => {
                let (input, lines) = mpsc::channel(LINES_QUEUED_MAX);
                let link = new(Wire::Pipes(input));
                pipes::start(link.clone(), command, token, setting, lines, closing)?;
                link
            }
            Place::Url(upstream, headers) => {
                let remote = Remote::new(upstream.clone(), headers.clone());
                let link = new(Wire::Remote(remote.clone()));
                tokio::spawn(remote.keep(link.clone(), closing));
                link
            }
        })
    }

    /// Only a request that `hears` is given what the server sends meanwhile. `headers` are for HTTP.
    pub(super) fn request(
        self: &Arc<Link>,
        method: &str,
        params: &Object,
        headers: HeaderMap,
        hears: bool,
    ) -> Exchange {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let ((to_asides, asides), (to_reply, reply)) = (mpsc::channel(ASIDES_QUEUED_MAX), oneshot::channel());
        self.open.lock().insert(id, Open { asides: hears.then_some(to_asides), reply: to_reply });
        // With the id in it, a token leads back to its request, whatever tokens other clients chose.
        let params = match params.object("_meta").raw("progressToken") {
            Some(token) => with_meta(params, "progressToken", &quoted(&format!("{id}:{token}"))),
            None => params.to_string(),
        };
        let (text, mut post) = (request(&id.to_string(), method, &params), None);
        match (self.why_ended(), &self.wire) {
            (Some(why), _) => self.settle(id, Err(Failure::Unsent(why))),
            (None, Wire::Pipes(input)) if input.try_send(as_line(&text)).is_ok() => {}
            (None, Wire::Pipes(_)) => {
                self.settle(id, Err(Failure::Unsent("the server takes no input".into())))
            }
            (None, Wire::Remote(remote)) => {
                post =
                    Some(tokio::spawn(remote.clone().post(self.clone(), id, headers, text)).abort_handle());
            }
        }
        Exchange { link: self.clone(), id, asides, reply, post }
    }

    /// Sends a notification or a response.
    pub(in crate::mcp::gateway) fn tell(&self, message: String) {
        match &self.wire {
            _ if self.has_ended() => {}
            Wire::Pipes(input) => _ = input.try_send(as_line(&message)),
            Wire::Remote(remote) => _ = tokio::spawn(remote.clone().tell(message)),
        }
    }

    /// Answers a request of the server's own that no client will.
    pub(in crate::mcp::gateway) fn decline(&self, id: &str) {
        self.tell(cut_off(id, "the client cannot be asked now"));
    }

    /// Takes a message or a batch from the server. Over HTTP it may have come `during` a request.
    pub(super) async fn hear(&self, text: &str, during: Option<u64>) {
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        let own_id = |id: String| id.trim_matches('"').parse::<u64>().ok();
        for text in items(text).unwrap_or_else(|| vec![text]) {
            let Some(message) = Object::parse(text) else {
                for id in garbled_ids(text).into_iter().filter_map(own_id) {
                    self.settle(id, Err(Failure::Lost("the server's answer is no JSON".into())));
                }
                continue;
            };
            match (message.text("method"), message.raw("id")) {
                (None, _) => {
                    let id = id_of(&message, "id")
                        .and_then(own_id)
                        .or(during.filter(|_| message.raw("error").is_some()));
                    id.into_iter().for_each(|id| self.settle(id, reply_in(&message)));
                }
                (Some(method), Some(id)) if method == "ping" => self.tell(response(id, &Ok("{}".into()))),
                (Some(method), _) => self.pass_on(&method, message, during).await,
            }
        }
    }

    async fn pass_on(&self, method: &str, message: Object<'_>, during: Option<u64>) {
        let (id, params) = (message.raw("id"), message.object("params"));
        let (text, asides) = if method == "notifications/progress" {
            let token = params.text("progressToken").unwrap_or_default();
            let split = token
                .split_once(':')
                .filter(|(_, own)| serde_json::from_str::<serde_json::Value>(own).is_ok());
            let Some((request, own)) = split else { return };
            let asides = request.parse().ok().and_then(|request| self.asides(Some(request)));
            (notification(method, &params.with("progressToken", own).to_string()), asides)
        } else {
            let is_aside =
                id.is_some() || matches!(method, "notifications/message" | "notifications/cancelled");
            (message.to_string(), is_aside.then(|| self.asides(during)).flatten())
        };
        if method.ends_with("/list_changed") {
            self.note_change();
        }
        let is_taken = match asides {
            Some(asides) => asides.send_timeout(text, ASIDE_WAIT).await.is_ok(),
            None => self.news.pass_on(&self.entry.names, &object(&text)),
        };
        id.filter(|_| !is_taken).into_iter().for_each(|id| self.decline(id));
    }

    /// On stdio nothing says which request a message is about, so it goes with the newest.
    fn asides(&self, request: Option<u64>) -> Option<mpsc::Sender<String>> {
        let open = self.open.lock();
        match (request, &self.wire) {
            (Some(id), _) => open.get(&id)?.asides.clone(),
            (None, Wire::Pipes(_)) => open.values().rev().find_map(|open| open.asides.clone()),
            (None, Wire::Remote(_)) => None,
        }
    }

    pub(super) fn settle(&self, id: u64, reply: Reply) {
        if let Some(open) = self.open.lock().remove(&id) {
            let _ = open.reply.send(reply);
        }
    }

    pub(super) fn is_open(&self, id: u64) -> bool {
        self.open.lock().contains_key(&id)
    }

    pub(super) fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// It takes no more requests. Those under way over HTTP may still get their answers.
    pub(super) fn end(&self, why: &str) {
        self.end.send_if_modified(|end| end.is_none() && end.replace(why.to_owned()).is_none());
    }

    pub(super) fn fail_open_requests(&self, why: &str) {
        for open in std::mem::take(&mut *self.open.lock()).into_values() {
            let _ = open.reply.send(Err(Failure::Lost(why.to_owned())));
        }
    }

    fn why_ended(&self) -> Option<String> {
        self.end.borrow().clone()
    }

    pub(in crate::mcp::gateway) fn has_ended(&self) -> bool {
        self.end.borrow().is_some()
    }

    pub(super) async fn ended(&self) {
        let _ = self.end.subscribe().wait_for(Option::is_some).await;
    }
}

impl Exchange {
    /// Do not ask again after the reply.
    pub(in crate::mcp::gateway) async fn next(&mut self) -> Heard {
        tokio::select! {
            biased;
            Some(aside) = self.asides.recv() => Heard::Aside(aside),
            reply = &mut self.reply => Heard::Reply(reply.unwrap_or_else(|_| Err(Failure::Lost("the server ended".into())))),
        }
    }

    pub(super) async fn reply(mut self) -> Reply {
        loop {
            if let Heard::Reply(reply) = self.next().await {
                return reply;
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.link.open.lock().remove(&self.id).is_none() {
            return;
        }
        self.post.iter().for_each(AbortHandle::abort);
        // Without a handshake, closing the stream is how a request over HTTP is cancelled.
        if !matches!(&self.link.wire, Wire::Remote(remote) if remote.is_stateless()) {
            self.link
                .tell(notification("notifications/cancelled", &format!(r#"{{"requestId":{}}}"#, self.id)));
        }
    }
}
