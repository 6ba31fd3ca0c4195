//! A link to a server that has been greeted, with or without a handshake.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::link::{Exchange, Link, Wire};
use super::listing::Lists;
use super::remote::REOPEN_PAUSE;
use crate::json::{Object, quoted};
use crate::mcp::gateway::message::{
    CLIENT_KEY, Failure, Hello, LOG_LEVEL_KEY, Reply, STATELESS_VERSION, listed, notification, object,
};
use crate::mcp::http::mirror;
use crate::mcp::message::VERSION_KEY;
use crate::mcp::questions::CAPABILITIES_KEY;

/// An older server may not answer a request that it does not know.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub(in crate::mcp::gateway) struct Connection {
    pub(in crate::mcp::gateway) link: Arc<Link>,
    pub(in crate::mcp::gateway) is_stateless: bool,
    /// The result of `initialize` or `server/discover`.
    pub(in crate::mcp::gateway) greeting: String,
    hello: Hello,
    pub(super) lists: Lists,
    /// Without a handshake: the subscription to each resource.
    watches: Mutex<HashMap<String, AbortHandle>>,
}

impl Connection {
    /// Speaks to the server as its client speaks to the gateway, if the server can.
    pub(super) async fn greet(
        open: impl Fn() -> Result<Arc<Link>, Failure>,
        hello: &Hello,
    ) -> Result<Arc<Connection>, Failure> {
        let mut link = open()?;
        if hello.is_stateless {
            if let Ok(Ok(found)) = timeout(PROBE_TIMEOUT, Connection::discover(&link, hello)).await
                && listed(&object(&found.greeting), "supportedVersions")
                    .contains(&&*quoted(STATELESS_VERSION))
            {
                return Ok(found.follow_lists());
            }
            // Some servers exit on a request that comes before the handshake.
            if link.has_ended() {
                link = open()?;
            }
        }
        match Connection::shake_hands(&link, hello).await {
            Err(failure) if !link.has_ended() => {
                Ok(Connection::discover(&link, hello).await.map_err(|_| failure)?.follow_lists())
            }
            greeted => greeted.map(Arc::new),
        }
    }

    fn new(link: &Arc<Link>, hello: &Hello, is_stateless: bool) -> Connection {
        if let Wire::Remote(remote) = &link.wire {
            remote.set_version(if is_stateless { STATELESS_VERSION } else { hello.version });
        }
        let (greeting, lists, watches) = Default::default();
        Connection { link: link.clone(), is_stateless, greeting, hello: hello.clone(), lists, watches }
    }

    async fn discover(link: &Arc<Link>, hello: &Hello) -> Result<Connection, Failure> {
        let connection = Connection::new(link, hello, true);
        Ok(Connection { greeting: connection.ask("server/discover", "{}").await?, ..connection })
    }

    async fn shake_hands(link: &Arc<Link>, hello: &Hello) -> Result<Connection, Failure> {
        let (connection, version) = (Connection::new(link, hello, false), quoted(hello.version));
        let params = Object::default().with("protocolVersion", &version).with("clientInfo", &hello.client);
        let greeting = connection
            .ask("initialize", &params.with("capabilities", &hello.capabilities).to_string())
            .await?;
        let initialized = notification("notifications/initialized", "{}");
        match &link.wire {
            Wire::Pipes(_) => link.tell(initialized),
            Wire::Remote(remote) => {
                object(&greeting).text("protocolVersion").inspect(|version| remote.set_version(version));
                remote.clone().tell(initialized).await;
                tokio::spawn(remote.clone().listen(link.clone()));
            }
        }
        Ok(Connection { greeting, ..connection })
    }

    /// What the server declared under this path of its capabilities.
    pub(in crate::mcp::gateway) fn capability(&self, path: &[&str]) -> Option<&str> {
        let all = object(&self.greeting).raw("capabilities")?;
        path.iter().try_fold(all, |holder, key| object(holder).raw(key)).filter(|value| *value != "false")
    }

    /// A request of the gateway's own.
    pub(in crate::mcp::gateway) async fn ask(&self, method: &str, params: &str) -> Reply {
        self.send(method, &object(params), None, false).reply().await
    }

    /// A client's request. `tool` is the definition of the tool that it calls.
    pub(in crate::mcp::gateway) fn relay(
        &self,
        method: &str,
        params: &Object,
        tool: Option<&str>,
    ) -> Exchange {
        self.send(method, params, tool, true)
    }

    fn send(&self, method: &str, params: &Object, tool: Option<&str>, hears: bool) -> Exchange {
        let (mut meta, mut params, version) =
            (params.object("_meta"), params.clone(), quoted(STATELESS_VERSION));
        let mut headers = HeaderMap::new();
        if !self.is_stateless {
            meta = [VERSION_KEY, CAPABILITIES_KEY, CLIENT_KEY, LOG_LEVEL_KEY]
                .into_iter()
                .fold(meta, Object::without);
            params = params.without("requestState").without("inputResponses");
        } else if meta.raw(VERSION_KEY).is_none() {
            meta = meta.with(VERSION_KEY, &version).with(CLIENT_KEY, &self.hello.client);
            (meta, params) = (meta.with(CAPABILITIES_KEY, &self.hello.capabilities), params.without("task"));
        }
        if self.is_stateless && matches!(self.link.wire, Wire::Remote(_)) {
            mirror::set(&mut headers, HeaderName::from_static(mirror::METHOD), method);
            if let Some(name) = ["name", "uri", "taskId"].into_iter().find_map(|key| params.text(key)) {
                mirror::set(&mut headers, HeaderName::from_static(mirror::NAME), &name);
            }
            let value = |text: Option<&str>| serde_json::from_str::<Value>(text?).ok();
            let schema =
                tool.filter(|it| it.contains("x-mcp-header")).and_then(|it| object(it).raw("inputSchema"));
            if let Some(schema) = value(schema) {
                mirror::mirror_by_schema(
                    &mut headers,
                    &schema,
                    &value(params.raw("arguments")).unwrap_or_default(),
                );
            }
        }
        let meta = meta.keys().next().map(|_| meta.to_string());
        let params = match &meta {
            Some(meta) => params.with("_meta", meta),
            None => params.without("_meta"),
        };
        self.link.request(method, &params, headers, hears)
    }

    /// Without a handshake, a server tells of changes only to those who ask.
    fn follow_lists(self) -> Arc<Connection> {
        let lists = ["tools", "prompts", "resources"].into_iter();
        let changing = lists.filter(|list| self.capability(&[list, "listChanged"]).is_some());
        let filter: serde_json::Map<_, _> =
            changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
        let this = Arc::new(self);
        if !filter.is_empty() {
            tokio::spawn(this.clone().listen(filter.into()));
        }
        this
    }

    async fn listen(self: Arc<Connection>, filter: Value) {
        let params = json!({"notifications": filter}).to_string();
        while !self.link.has_ended()
            && !matches!(self.ask("subscriptions/listen", &params).await, Err(Failure::Error(_)))
        {
            self.link.note_change();
            sleep(REOPEN_PAUSE).await;
        }
    }

    /// Has the server tell of updates to a resource, or no longer.
    pub(super) async fn watch(self: &Arc<Connection>, uri: &str, is_wanted: bool) -> Reply {
        if !self.is_stateless {
            let method = if is_wanted { "resources/subscribe" } else { "resources/unsubscribe" };
            return self.ask(method, &json!({"uri": uri}).to_string()).await;
        }
        let mut watches = self.watches.lock();
        if is_wanted {
            let listen =
                || tokio::spawn(self.clone().listen(json!({"resourceSubscriptions": [uri]}))).abort_handle();
            watches.entry(uri.to_owned()).or_insert_with(listen);
        } else {
            watches.remove(uri).inspect(|watch| watch.abort());
        }
        Ok("{}".into())
    }
}
