//! A server's lists, read to their last page.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::link::MESSAGE_BYTES_MAX;
use crate::json::Object;
use crate::mcp::gateway::message::{Failure, METHOD_NOT_FOUND, listed, object};
use crate::mcp::gateway::offer::{pin, pinned_part};
use crate::mcp::gateway::reads::Read;

/// A command may first have to install its server.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// A server may change a tool and say nothing.
const LIST_AGE_MAX: Duration = Duration::from_secs(60);
const PAGES_MAX: usize = 1000;
/// MCP's own limit is 128 characters, and the gate's 256 bytes with the server's name.
const TOOL_NAME_BYTES_MAX: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::mcp::gateway) enum Kind {
    Tools,
    Prompts,
    Resources,
    Templates,
    Tasks,
}

#[derive(PartialEq)]
pub(in crate::mcp::gateway) struct Item {
    /// Its name, URI or id at its server.
    pub(in crate::mcp::gateway) own: String,
    /// Of a tool or a prompt: the name that the client knows.
    pub(in crate::mcp::gateway) shown: String,
    /// Of a tool.
    pub(in crate::mcp::gateway) pin: String,
    pub(in crate::mcp::gateway) text: String,
}

pub(in crate::mcp::gateway) type List = Arc<[Item]>;
type Fetch = Shared<BoxFuture<'static, Result<List, Failure>>>;

/// The latest fetch of each, with the link's count of changes and the time when it began.
#[derive(Default)]
pub(super) struct Lists(Mutex<HashMap<Kind, (u64, Instant, Fetch)>>);

impl Kind {
    const ALL: [Kind; 5] = [Kind::Tools, Kind::Prompts, Kind::Resources, Kind::Templates, Kind::Tasks];

    pub(in crate::mcp::gateway) fn of(method: &str) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| kind.method() == method)
    }

    fn method(self) -> &'static str {
        match self {
            Kind::Tools => "tools/list",
            Kind::Prompts => "prompts/list",
            Kind::Resources => "resources/list",
            Kind::Templates => "resources/templates/list",
            Kind::Tasks => "tasks/list",
        }
    }

    pub(in crate::mcp::gateway) fn capability(self) -> &'static str {
        self.method().split('/').next().unwrap_or_default()
    }

    /// The list's key in a result, and the key that names an item.
    pub(in crate::mcp::gateway) fn keys(self) -> (&'static str, &'static str) {
        match self {
            Kind::Tools => ("tools", "name"),
            Kind::Prompts => ("prompts", "name"),
            Kind::Resources => ("resources", "uri"),
            Kind::Templates => ("resourceTemplates", "uriTemplate"),
            Kind::Tasks => ("tasks", "taskId"),
        }
    }
}

impl Connection {
    /// Unless `afresh`, a list is kept until it is old, or the server says that it has changed.
    pub(in crate::mcp::gateway) async fn list(
        self: &Arc<Connection>,
        kind: Kind,
        afresh: bool,
    ) -> Result<List, Failure> {
        let fetch = {
            let (mut lists, changes) = (self.lists.0.lock(), self.link.changes());
            let is_good = |(seen, began, fetch): &&(u64, Instant, Fetch)| {
                let is_kept = !afresh && began.elapsed() < LIST_AGE_MAX;
                *seen == changes && fetch.peek().is_none_or(|list| list.is_ok() && is_kept)
            };
            match lists.get(&kind).filter(is_good) {
                Some((.., fetch)) => fetch.clone(),
                None => {
                    let this = self.clone();
                    let fetch = in_background(async move { in_time(kind.method(), this.pages(kind)).await });
                    lists.insert(kind, (changes, Instant::now(), fetch.clone()));
                    fetch
                }
            }
        };
        fetch.await
    }

    async fn pages(&self, kind: Kind) -> Result<List, Failure> {
        // Some servers declare nothing, and have tools all the same.
        if kind != Kind::Tools && self.capability(&[kind.capability()]).is_none() {
            return Ok(List::default());
        }
        let (mut found, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        let (mut params, mut bytes) = ("{}".to_owned(), 0);
        while cursors.len() < PAGES_MAX && bytes <= MESSAGE_BYTES_MAX {
            let page = match self.ask(kind.method(), &params).await {
                Err(failure) if failure.has_code(METHOD_NOT_FOUND) => return Ok(List::default()),
                page => page?,
            };
            bytes += page.len();
            let page = object(&page);
            let items = listed(&page, kind.keys().0).into_iter().filter_map(|text| self.item(kind, text));
            // Some servers end a list with an empty cursor, and answer it with the first page again.
            found.extend(items.filter(|item| names.insert(item.shown.clone())));
            match page.text("nextCursor") {
                Some(cursor) if cursors.insert(cursor.clone()) => {
                    params = json!({"cursor": cursor}).to_string()
                }
                _ => return Ok(found.into()),
            }
        }
        Err(Failure::Lost(format!("the server's list has more than {PAGES_MAX} pages or 64 MiB")))
    }

    fn item(&self, kind: Kind, text: &str) -> Option<Item> {
        let (item, mut keys) = (Object::parse(text)?, HashSet::new());
        let own = item.text(kind.keys().1)?;
        // A client might read another of two names or descriptions than the gateway did.
        let is_clear = item.keys().all(|key| keys.insert(key.to_lowercase()));
        if !is_clear
            || kind == Kind::Tools && (own.len() > TOOL_NAME_BYTES_MAX || Read::named(&own).is_some())
        {
            return None;
        }
        let is_renamed = matches!(kind, Kind::Tools | Kind::Prompts);
        Some(Item {
            shown: if is_renamed { self.link.entry.names.shown(&own) } else { own.clone() },
            pin: if kind == Kind::Tools { pin(&pinned_part(text)) } else { String::new() },
            own,
            text: text.to_owned(),
        })
    }
}

pub(super) async fn in_time<T>(
    what: &str,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let late =
        || Failure::Lost(format!("the server did not answer {what} in {} s", ANSWER_TIMEOUT.as_secs()));
    timeout(ANSWER_TIMEOUT, work).await.map_err(|_| late())?
}

/// Work that goes on whoever stops waiting for it.
pub(super) fn in_background<T: Clone + Send + Sync + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Shared<BoxFuture<'static, T>> {
    let shared = work.boxed().shared();
    tokio::spawn(shared.clone());
    shared
}
