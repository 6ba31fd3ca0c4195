//! One client's use of one server. It is started again when it has ended, and not waited for when it is slow.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::warn;

use super::connection::Connection;
use super::link::Link;
use super::listing::{Kind, List, in_background, in_time};
use crate::mcp::gateway::config::Entry;
use crate::mcp::gateway::message::{Failure, Hello, Reply};
use crate::mcp::gateway::names::Names;
use crate::mcp::gateway::news::News;
use crate::mcp::message::INVALID_PARAMS;

/// From one start of a server to the next.
const START_PAUSE: Duration = Duration::from_millis(500);
/// A server whose tools were left out is tried again after this long, then after twice as long, and so on.
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(300);
const WATCHED_MAX: usize = 1024;

type Start = Shared<BoxFuture<'static, Result<Arc<Connection>, Failure>>>;

pub(in crate::mcp::gateway) struct Server {
    entry: Arc<Entry>,
    hello: Hello,
    news: Arc<News>,
    closing: watch::Sender<bool>,
    start: Mutex<Option<(Instant, Start)>>,
    known: Mutex<HashMap<Kind, Known>>,
    retry: Mutex<JoinSet<()>>,
    /// The resources whose updates the client wants.
    watched: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Known {
    list: List,
    /// A client did not get the list that is being fetched.
    is_late: bool,
}

impl Server {
    pub(in crate::mcp::gateway) fn new(entry: &Arc<Entry>, hello: &Hello, news: &Arc<News>) -> Arc<Server> {
        let (closing, start, known, retry, watched) = Default::default();
        Arc::new(Server {
            entry: entry.clone(),
            hello: hello.clone(),
            news: news.clone(),
            closing,
            start,
            known,
            retry,
            watched,
        })
    }

    pub(in crate::mcp::gateway) fn names(&self) -> &Names {
        &self.entry.names
    }

    /// A failure is [`Failure::Unsent`].
    pub(in crate::mcp::gateway) async fn connected(self: &Arc<Server>) -> Result<Arc<Connection>, Failure> {
        let start = {
            let mut latest = self.start.lock();
            let is_over = |start: &Start| {
                start.peek().is_some_and(|it| !it.as_ref().is_ok_and(|it| !it.link.has_ended()))
            };
            match &*latest {
                Some((_, start)) if !is_over(start) => start.clone(),
                _ => {
                    let at = latest
                        .as_ref()
                        .map_or_else(Instant::now, |(last, _)| Instant::now().max(*last + START_PAUSE));
                    latest.insert((at, in_background(self.clone().connect(at)))).1.clone()
                }
            }
        };
        start.await
    }

    /// The connection, if the server runs and has been greeted.
    pub(in crate::mcp::gateway) fn running(&self) -> Option<Arc<Connection>> {
        self.start.lock().as_ref()?.1.peek()?.clone().ok().filter(|it| !it.link.has_ended())
    }

    async fn connect(self: Arc<Server>, at: Instant) -> Result<Arc<Connection>, Failure> {
        sleep_until(at).await;
        let opened = Mutex::new(None);
        let open = || {
            if *self.closing.borrow() {
                return Err(Failure::Unsent("the gateway has left the server".into()));
            }
            let link = Link::open(self.entry.clone(), self.news.clone(), self.closing.subscribe());
            Ok(opened.lock().insert(link.map_err(|error| Failure::Unsent(format!("{error:#}")))?).clone())
        };
        let connection =
            in_time("its greeting", Connection::greet(open, &self.hello)).await.map_err(|failure| {
                opened.lock().iter().for_each(|link| link.end(&failure.why()));
                Failure::Unsent(failure.why())
            })?;
        for uri in self.watched.lock().clone() {
            let connection = connection.clone();
            tokio::spawn(async move { connection.watch(&uri, true).await });
        }
        Ok(connection)
    }

    pub(in crate::mcp::gateway) async fn list(
        self: &Arc<Server>,
        kind: Kind,
        afresh: bool,
    ) -> Result<List, Failure> {
        let connection = self.connected().await?;
        match connection.list(kind, afresh).await {
            // A session over HTTP is found to have ended only when it is used.
            Err(Failure::Unsent(_)) if connection.link.has_ended() => {
                self.connected().await?.list(kind, afresh).await
            }
            list => list,
        }
    }

    /// The list, or after `wait` the last one. The client is told if a different one comes later.
    pub(in crate::mcp::gateway) async fn list_within(
        self: &Arc<Server>,
        kind: Kind,
        afresh: bool,
        wait: Duration,
    ) -> List {
        if let Some(known) = self.known.lock().get(&kind).filter(|known| known.is_late) {
            return known.list.clone();
        }
        let this = self.clone();
        let fetch = tokio::spawn(async move {
            let list = this.list(kind, afresh).await.unwrap_or_else(|failure| {
                warn!(
                    "{}",
                    this.names().about(&format!("its {} are left out: {}", kind.keys().0, failure.why()))
                );
                if kind == Kind::Tools {
                    *this.retry.lock() = JoinSet::from_iter([retry(Arc::downgrade(&this))]);
                }
                List::default()
            });
            let before = this.known.lock().insert(kind, Known { list: list.clone(), is_late: false });
            if before.is_some_and(|before| before.is_late && before.list != list) {
                this.news.list_changed(kind);
            }
        });
        let is_late = timeout(wait, fetch).await.is_err();
        if is_late {
            warn!("{}", self.names().about(&format!("its {} did not come within {wait:?}", kind.keys().0)));
        }
        let mut known = self.known.lock();
        let known = known.entry(kind).or_default();
        known.is_late |= is_late;
        known.list.clone()
    }

    pub(in crate::mcp::gateway) async fn watch(self: &Arc<Server>, uri: &str, is_wanted: bool) -> Reply {
        if !is_wanted {
            self.watched.lock().remove(uri);
        } else if self.watched.lock().len() >= WATCHED_MAX {
            return Err(Failure::error(
                INVALID_PARAMS,
                &format!("at most {WATCHED_MAX} resources can be watched"),
            ));
        }
        let result = self.connected().await?.watch(uri, is_wanted).await?;
        self.watched.lock().extend(is_wanted.then(|| uri.to_owned()));
        Ok(result)
    }

    /// Waits until the server has stopped.
    pub(in crate::mcp::gateway) async fn close(&self) {
        self.closing.send_replace(true);
        self.closing.closed().await;
    }
}

/// Few clients ask for a list again unless they are told to.
async fn retry(server: Weak<Server>) {
    let mut pause = RETRY_PAUSE;
    loop {
        sleep(pause).await;
        let Some(server) = server.upgrade() else { return };
        if server.list(Kind::Tools, false).await.is_ok() {
            return [Kind::Tools, Kind::Prompts, Kind::Resources]
                .into_iter()
                .for_each(|it| server.news.list_changed(it));
        }
        pause = RETRY_PAUSE_MAX.min(pause * 2);
    }
}
