//! What a client is sent outside its requests.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;

use super::message::{SUBSCRIPTION_KEY, notification, request, with_meta, with_task_ids};
use super::names::Names;
use super::upstream::listing::Kind;
use crate::json::{Object, quoted};
use crate::mcp::questions::ToClient;

const QUEUED_MAX: usize = 256;

pub(super) struct News {
    /// For a client that made a handshake.
    stream: Option<ToClient>,
    /// It keeps messages until that client listens.
    pub(super) queued: Arc<tokio::sync::Mutex<mpsc::Receiver<String>>>,
    /// Those of a client that made none.
    pub(super) subscriptions: Mutex<Vec<Arc<Subscription>>>,
    /// Each resource that the client knows under another URI: its server's name and URI.
    pub(super) wrapped: Mutex<Vec<(String, String)>>,
}

pub(super) struct Subscription {
    pub(super) id: String,
    /// As in `subscriptions/listen`.
    pub(super) filter: Value,
    pub(super) to_client: ToClient,
}

impl News {
    pub(super) fn new(is_stateless: bool) -> Arc<News> {
        let ((stream, queued), (subscriptions, wrapped)) = (mpsc::channel(QUEUED_MAX), Default::default());
        Arc::new(News {
            stream: (!is_stateless).then_some(stream),
            queued: Arc::new(queued.into()),
            subscriptions,
            wrapped,
        })
    }

    pub(super) fn is_heard(&self) -> bool {
        self.stream.is_some() && self.queued.try_lock().is_err() || !self.subscriptions.lock().is_empty()
    }

    pub(super) fn list_changed(&self, kind: Kind) {
        if kind != Kind::Tasks {
            self.publish(&format!("notifications/{}/list_changed", kind.capability()), &Object::default());
        }
    }

    /// Takes a server's notification or request, and gives whether the client will get it.
    pub(super) fn pass_on(&self, names: &Names, message: &Object) -> bool {
        let (method, params) = (message.text("method").unwrap_or_default(), message.object("params"));
        match method.as_str() {
            _ if message.raw("id").is_some() => self.send(for_client(names, message)),
            "notifications/subscriptions/acknowledged" | "notifications/tasks" => false,
            "notifications/resources/updated" => {
                let own = (names.server.clone(), params.text("uri").unwrap_or_default());
                let uri =
                    quoted(&if self.wrapped.lock().contains(&own) { names.wrapped(&own.1) } else { own.1 });
                self.publish(&method, &Object::default().with("uri", &uri))
            }
            _ if method.ends_with("/list_changed") => self.publish(&method, &Object::default()),
            _ => self.send(for_client(names, message)),
        }
    }

    pub(super) fn send(&self, message: String) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.try_send(message).is_ok())
    }

    fn publish(&self, method: &str, params: &Object) -> bool {
        let list = method.strip_prefix("notifications/").and_then(|rest| rest.strip_suffix("/list_changed"));
        for subscription in &*self.subscriptions.lock() {
            let is_wanted = match list {
                Some(list) => {
                    subscription.filter.get(format!("{list}ListChanged")) == Some(&Value::Bool(true))
                }
                None => params.text("uri").is_some_and(|uri| subscription.covers(&uri)),
            };
            if is_wanted {
                subscription.send(method, params);
            }
        }
        self.send(notification(method, &params.to_string()))
    }
}

impl Subscription {
    pub(super) fn uris(&self) -> impl Iterator<Item = &str> {
        let uris = self.filter.get("resourceSubscriptions").and_then(Value::as_array);
        uris.into_iter().flatten().filter_map(Value::as_str)
    }

    /// An update may name a part of the resource that is watched.
    fn covers(&self, uri: &str) -> bool {
        let is_within = |own: &str| {
            uri.strip_prefix(own.trim_end_matches('/'))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.uris().any(is_within)
    }

    pub(super) fn send(&self, method: &str, params: &Object) {
        let _ = self.to_client.try_send(notification(method, &with_meta(params, SUBSCRIPTION_KEY, &self.id)));
    }
}

/// A server's request or notification, with ids that say which server they are of.
pub(super) fn for_client(names: &Names, message: &Object) -> String {
    let (method, tag) = (message.text("method").unwrap_or_default(), |id: &str| quoted(&names.tagged(id)));
    let (mut params, cancelled) =
        (message.object("params"), message.object("params").raw("requestId").map(tag));
    if let Some(id) = cancelled.as_ref().filter(|_| method == "notifications/cancelled") {
        params = params.with("requestId", id);
    }
    let params = with_task_ids(&params.to_string(), &|id| names.tagged(id));
    match message.raw("id") {
        Some(id) => request(&tag(id), &method, &params),
        None => notification(&method, &params),
    }
}
