//! One client of the gateway: takes each of its messages to where it belongs.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::Gateway;
use super::message::{
    Failure, HANDSHAKE_VERSIONS, Hello, METHOD_NOT_FOUND, Reply, STATELESS_VERSION, UNSUPPORTED_VERSION,
    notification, object, own_info, response, uncached, with_meta, with_task_ids,
};
use super::news::News;
use super::offer::Offer;
use super::reads::Read;
use super::relay::Rounds;
use super::upstream::listing::Kind;
use super::upstream::server::Server;
use crate::json::{Object, items};
use crate::mcp::message::{INVALID_PARAMS, Incoming, Rejection, VERSION_KEY, cut_off, id_of, without_words};
use crate::mcp::peer::Peer;
use crate::mcp::questions::{ToClient, greets_as_able};
use crate::mcp::recent::{Key, Recent};
use crate::mcp::running::report;

const REQUESTS_OPEN_MAX: usize = 1024;
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
/// The extensions whose messages the gateway can take to their server.
const EXTENSIONS: [&str; 2] = ["io.modelcontextprotocol/tasks", "io.modelcontextprotocol/ui"];

pub(super) struct Client {
    pub(super) gateway: Arc<Gateway>,
    pub(super) hello: Hello,
    pub(super) servers: Vec<Arc<Server>>,
    pub(super) news: Arc<News>,
    pub(super) offer: Arc<Offer>,
    pub(super) rounds: Arc<Rounds>,
    /// The server whose result linked to each resource.
    pub(super) linked: Mutex<Recent<Arc<Server>>>,
    /// What cancels each open request.
    open: Mutex<HashMap<Key, watch::Sender<bool>>>,
}

/// A request of the client's.
pub(super) struct Asked<'a> {
    pub(super) peer: &'a Peer,
    pub(super) id: String,
    pub(super) method: String,
    pub(super) params: Object<'a>,
    pub(super) is_stateless: bool,
    /// Takes what the client is sent before the response.
    pub(super) to_client: &'a ToClient,
    cancelled: watch::Sender<bool>,
}

impl Asked<'_> {
    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut cancelled = self.cancelled.subscribe();
        tokio::select! {
            biased;
            _ = cancelled.wait_for(|is_cancelled| *is_cancelled) => None,
            done = work => Some(done),
        }
    }

    pub(super) fn text(&self, key: &str) -> Result<String, Failure> {
        self.params
            .text(key)
            .ok_or_else(|| Failure::error(INVALID_PARAMS, &format!("{} needs `{key}`", self.method)))
    }

    pub(super) fn response(&self, reply: &Reply) -> String {
        match reply.as_deref().ok().filter(|_| self.is_stateless).map(object) {
            Some(result) if result.raw("resultType").is_none() => {
                response(&self.id, &Ok(result.with("resultType", r#""complete""#).to_string()))
            }
            _ => response(&self.id, reply),
        }
    }
}

impl Client {
    /// Its servers start when they are first needed.
    pub(super) fn new(gateway: &Arc<Gateway>, hello: Hello) -> Arc<Client> {
        let news = News::new(hello.is_stateless);
        let servers = gateway.servers.0.iter().map(|entry| Server::new(entry, &hello, &news)).collect();
        let (offer, (rounds, linked, open)) = (Offer::new(&news), Default::default());
        Arc::new(Client { gateway: gateway.clone(), hello, servers, news, offer, rounds, linked, open })
    }

    /// Stops its servers, which ends the requests that wait for them.
    pub(super) async fn close(&self) {
        self.end_subscriptions();
        join_all(self.servers.iter().map(|server| server.close())).await;
    }

    /// The response to a message or a batch, if one is due.
    pub(super) async fn answer(&self, peer: &Peer, text: &str, to_client: &ToClient) -> Option<String> {
        self.offer.renew(&peer.guard);
        let Some(batch) = items(text) else { return self.answer_one(peer, text, to_client).await };
        if let Err(Rejection(error)) = Incoming::read(text) {
            return Some(error);
        }
        let responses =
            join_all(batch.iter().map(|text| Box::pin(self.answer_one(peer, text, to_client)))).await;
        let responses: Vec<String> = responses.into_iter().flatten().collect();
        (!responses.is_empty()).then(|| format!("[{}]", responses.join(",")))
    }

    async fn answer_one(&self, peer: &Peer, text: &str, to_client: &ToClient) -> Option<String> {
        let (proxy, message) = (&self.gateway.proxy, Object::parse(text));
        let (incoming, message) = match (Incoming::read(text), message) {
            (Ok(incoming), Some(message)) => (incoming, message),
            (Ok(_), None) => return Some(Rejection::no_json().0),
            (Err(Rejection(error)), _) => return Some(error),
        };
        let own_task = proxy.own_tasks.serve(peer, &incoming);
        if own_task.is_some() || proxy.questions.takes(peer, &incoming) {
            return own_task;
        }
        let (id, method) = match (id_of(&message, "id"), message.text("method")) {
            (Some(id), Some(method)) => (id, method),
            (None, Some(method)) => return self.notified(peer, &method, &message.object("params")).and(None),
            (_, None) => return self.answered(&message).and(None),
        };
        if self.open.lock().len() >= REQUESTS_OPEN_MAX {
            return Some(cut_off(&id, &format!("a client may have {REQUESTS_OPEN_MAX} requests open")));
        }
        let (params, key) = (message.object("params"), peer.request(&id));
        let version = params.object("_meta").text(VERSION_KEY).filter(|_| method != "initialize");
        if let Some(version) = version.as_ref().filter(|version| *version != STATELESS_VERSION) {
            let data = json!({"supported": versions(), "requested": version});
            let error =
                json!({"code": UNSUPPORTED_VERSION, "message": "mitr: unsupported version", "data": data});
            return Some(response(&id, &Err(Failure::Error(error.to_string()))));
        }
        if self.open.lock().contains_key(&key) {
            return Some(Rejection::invalid(Some(&id), "a request with this id is still open").0);
        }
        if let Err(Rejection(error)) = proxy.admit(peer, &incoming) {
            return Some(error);
        }
        if let Some(connection) = peer.connection.as_ref().filter(|_| greets_as_able(&incoming)) {
            proxy.questions.note_able(connection);
        }
        let cancelled = self.open.lock().entry(key.clone()).or_default().clone();
        let asked = Asked { peer, id, method, params, is_stateless: version.is_some(), to_client, cancelled };
        let response = match (incoming, Read::named(&asked.method)) {
            (Incoming::Call(call), _) => self.call(&asked, call).await,
            (_, Some(read)) if self.gateway.care.judges_reads => self.judged_read(&asked, read).await,
            _ => {
                let wordless = without_words(text);
                let params = wordless.as_deref().map_or(asked.params, |text| object(text).object("params"));
                let asked = Asked { params, ..asked };
                let reply = asked.unless_cancelled(Box::pin(self.serve(&asked))).await;
                self.conclude(&asked, reply).await
            }
        };
        self.open.lock().remove(&key);
        response
    }

    /// Shows the proxy a request's end, and reports the call that this ends. `None` is for a cancelled request.
    pub(super) async fn conclude(&self, asked: &Asked<'_>, reply: Option<Reply>) -> Option<String> {
        let Some(reply) = reply else {
            self.gateway.proxy.abandon(asked.peer, std::slice::from_ref(&asked.id));
            return None;
        };
        let response = asked.response(&reply);
        let observed = self.gateway.proxy.observe(asked.peer, &response);
        report(observed.finished).await;
        Some(observed.rewritten.unwrap_or(response))
    }

    pub(super) fn cancel(&self, peer: &Peer, id: &str) {
        let key = peer.request(id);
        if let Some(pending) = self.gateway.proxy.pending.lock().get_mut(&key) {
            pending.is_cancelled = true;
        }
        self.open.lock().get(&key).map(|cancelled| cancelled.send_replace(true));
    }

    fn notified(&self, peer: &Peer, method: &str, params: &Object) -> Option<()> {
        match method {
            "notifications/cancelled" => self.cancel(peer, &id_of(params, "requestId")?),
            "notifications/roots/list_changed" => {
                let running = self.servers.iter().filter_map(|server| server.running());
                running.filter(|it| !it.is_stateless).for_each(|it| it.link.tell(notification(method, "{}")));
            }
            _ => {}
        }
        Some(())
    }

    /// Answers a request that is not judged.
    async fn serve(&self, asked: &Asked<'_>) -> Reply {
        if let Some(kind) = Kind::of(&asked.method) {
            return self.list(asked, kind).await;
        }
        if let Some(read) = Read::named(&asked.method) {
            return self.unjudged_read(asked, read).await;
        }
        match asked.method.as_str() {
            "initialize" | "server/discover" => Ok(self.greeting(asked).await),
            "ping" => Ok("{}".into()),
            "completion/complete" => self.complete(asked).await,
            "subscriptions/listen" => self.listen(asked).await,
            "resources/subscribe" => self.watch(&asked.text("uri")?, true).await,
            "resources/unsubscribe" => self.watch(&asked.text("uri")?, false).await,
            "logging/setLevel" => {
                let params = json!({"level": asked.text("level")?}).to_string();
                let running = self.servers.iter().filter_map(|server| server.running());
                for connection in
                    running.filter(|it| !it.is_stateless && it.capability(&["logging"]).is_some())
                {
                    let (params, wait) = (params.clone(), self.gateway.wait);
                    tokio::spawn(
                        async move { timeout(wait, connection.ask("logging/setLevel", &params)).await },
                    );
                }
                Ok("{}".into())
            }
            "tasks/get" | "tasks/result" | "tasks/cancel" | "tasks/update" => {
                let id = asked.text("taskId")?;
                let server = self.servers.iter().find(|server| server.names().untagged(&id).is_some());
                let server = server.ok_or_else(|| Failure::error(INVALID_PARAMS, "there is no such task"))?;
                let untag = |id: &str| server.names().untagged(id).unwrap_or(id).to_owned();
                self.relay(
                    asked,
                    server,
                    &asked.method,
                    &with_task_ids(&asked.params.to_string(), &untag),
                    None,
                )
                .await
            }
            method => {
                Err(Failure::error(METHOD_NOT_FOUND, &format!("the gateway has no method {method:.80}")))
            }
        }
    }

    /// A server that is late may have tools, prompts and resources, so these are always declared.
    async fn greeting(&self, asked: &Asked<'_>) -> String {
        let _ =
            timeout(self.gateway.wait, join_all(self.servers.iter().map(|server| server.connected()))).await;
        let (mut instructions, mut extensions, mut tasks) = (Vec::new(), Map::new(), None);
        for (server, connection) in self.servers.iter().filter_map(|server| Some((server, server.running()?)))
        {
            let own =
                object(&connection.greeting).text("instructions").filter(|text| !text.trim().is_empty());
            instructions.extend(own.map(|text| server.names().about(&text)));
            // The two sorts of task do not translate.
            if connection.is_stateless == asked.is_stateless {
                let declared =
                    |name| serde_json::from_str::<Value>(connection.capability(&["extensions", name])?).ok();
                extensions.extend(
                    EXTENSIONS.into_iter().filter_map(|name| Some((name.to_owned(), declared(name)?))),
                );
                let own = connection.capability(&["tasks", "requests", "tools", "call"]);
                tasks = tasks
                    .or(own.map(|_| json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}})));
            }
        }
        let changing = json!({"listChanged": true});
        let mut capabilities = Map::from_iter([
            ("tools".to_owned(), changing.clone()),
            ("prompts".to_owned(), changing),
            ("resources".to_owned(), json!({"listChanged": true, "subscribe": true})),
            ("logging".to_owned(), json!({})),
            ("completions".to_owned(), json!({})),
        ]);
        capabilities.extend(tasks.map(|tasks| ("tasks".to_owned(), tasks)));
        capabilities.extend((!extensions.is_empty()).then(|| ("extensions".to_owned(), extensions.into())));
        let mut result = Map::from_iter([("capabilities".to_owned(), capabilities.into())]);
        result.extend(
            (!instructions.is_empty()).then(|| ("instructions".to_owned(), instructions.join("\n\n").into())),
        );
        if asked.method == "initialize" {
            result.insert("protocolVersion".into(), self.hello.version.into());
            return object(&Value::from(result).to_string()).with("serverInfo", &own_info()).to_string();
        }
        result.insert("supportedVersions".into(), versions().into());
        uncached(&with_meta(&object(&Value::from(result).to_string()), SERVER_KEY, &own_info()))
    }
}

fn versions() -> Vec<&'static str> {
    [STATELESS_VERSION].into_iter().chain(HANDSHAKE_VERSIONS).collect()
}
