//! The servers' lists as one, and the way back from an item to its server.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;

use super::client::{Asked, Client};
use super::message::{Failure, Reply, listed, object, uncached};
use super::upstream::listing::{Item, Kind, List};
use super::upstream::server::Server;
use crate::json::{Object, quoted};
use crate::mcp::message::INVALID_PARAMS;

/// A server, and its own name for something.
pub(super) type Found = (Arc<Server>, String);

impl Client {
    /// All on one page, since some clients read no other.
    pub(super) async fn list(&self, asked: &Asked<'_>, kind: Kind) -> Reply {
        if asked.params.text("cursor").is_some_and(|cursor| !cursor.is_empty()) {
            return Err(Failure::error(INVALID_PARAMS, "the gateway gave no such cursor"));
        }
        let lists = self.lists(kind, true).await;
        let mut all: Vec<(&Server, &Item)> =
            lists.iter().flat_map(|(server, list)| list.iter().map(|item| (&***server, item))).collect();
        all.retain(|(server, item)| {
            let is_sound = is_sound(kind, &object(&item.text));
            if !is_sound {
                tracing::warn!(
                    "{}",
                    server.names().about(&format!("{:?} is malformed, and left out", item.own))
                );
            }
            is_sound
        });
        if kind == Kind::Tools {
            all = self.offer.shown(self.gateway.care, &asked.peer.guard, all).await?;
        }
        let ((list_key, item_key), mut taken) = (kind.keys(), HashSet::new());
        let entries = all.into_iter().map(|(server, item)| {
            let name = match kind {
                Kind::Tasks => server.names().tagged(&item.own),
                _ if taken.insert(&item.shown) => item.shown.clone(),
                _ => server.names().wrapped(&item.own),
            };
            let mut entry = object(&item.text);
            // Only from 2026-07-28 on may a tool's output be other than an object.
            if !asked.is_stateless && !describes_object(&entry, "outputSchema") {
                entry = entry.without("outputSchema");
            }
            entry.with(item_key, &quoted(&name)).to_string()
        });
        let result = format!(r#"{{"{list_key}":[{}]}}"#, entries.collect::<Vec<_>>().join(","));
        Ok(if asked.is_stateless { uncached(&result) } else { result })
    }

    async fn lists(&self, kind: Kind, afresh: bool) -> Vec<(&Arc<Server>, List)> {
        let lists = self.servers.iter().map(|server| server.list_within(kind, afresh, self.gateway.wait));
        self.servers.iter().zip(join_all(lists).await).collect()
    }

    /// A tool or a prompt by the name that it was shown under, or else by the policy's.
    pub(super) async fn find(&self, kind: Kind, name: &str) -> Result<Found, Failure> {
        let by_shown =
            self.servers.iter().find_map(|server| Some((server, server.names().own_in_shown(name)?)));
        let Some((server, own)) = by_shown.or_else(|| self.in_policy(name)) else {
            return Err(Failure::error(INVALID_PARAMS, &format!("no server has {name:.80?}")));
        };
        let list = server.list(kind, false).await.map_err(|failure| unsent(server, &failure))?;
        let own = list.iter().find(|item| item.shown == name).map_or(own, |item| &item.own);
        Ok((server.clone(), own.to_owned()))
    }

    pub(super) fn in_policy<'a>(&self, name: &'a str) -> Option<(&Arc<Server>, &'a str)> {
        self.servers.iter().find_map(|server| Some((server, server.names().own_in_policy(name)?)))
    }

    /// Resources keep their URIs, since results link to them. No server is asked for one on the off chance.
    pub(super) async fn find_resource(&self, uri: &str) -> Result<Found, Failure> {
        if let Some(found) =
            self.servers.iter().find_map(|it| Some((it.clone(), it.names().unwrapped(uri)?.to_owned())))
        {
            return Ok(found);
        }
        let linked = self.linked.lock().get_mut(&(uri.to_owned(), String::new())).cloned();
        let (resources, templates) =
            tokio::join!(self.lists(Kind::Resources, false), self.lists(Kind::Templates, false));
        let listing = resources.iter().find(|(_, list)| list.iter().any(|item| item.own == uri));
        let fitting =
            templates.iter().rev().flat_map(|(server, list)| list.iter().map(move |item| (*server, item)));
        let fitting = fitting
            .filter_map(|(server, item)| Some((server, fit(&item.own, uri)?)))
            .max_by_key(|(_, fit)| *fit);
        let has_resources =
            |it: &&Arc<Server>| it.running().is_none_or(|it| it.capability(&["resources"]).is_some());
        let only = match self.servers.iter().filter(has_resources).collect::<Vec<_>>().as_slice() {
            [only] => Some(*only),
            _ => None,
        };
        let server = listing
            .map(|(server, _)| *server)
            .or(linked.as_ref())
            .or(fitting.map(|(server, _)| server))
            .or(only);
        let server =
            server.ok_or_else(|| Failure::error(INVALID_PARAMS, &format!("no server has {uri:.200?}")))?;
        Ok((server.clone(), uri.to_owned()))
    }

    /// Notes the resources that a tool's result links to, which no list need have.
    pub(super) fn note_links(&self, server: &Arc<Server>, result: &str) {
        if result.contains("resource_link") {
            for uri in
                listed(&object(result), "content").into_iter().filter_map(|block| object(block).text("uri"))
            {
                self.linked.lock().insert((uri, String::new()), server.clone(), 0);
            }
        }
    }

    pub(super) async fn complete(&self, asked: &Asked<'_>) -> Reply {
        let about = asked.params.object("ref");
        let (key, (server, own)) = match (about.text("name"), about.text("uri")) {
            (_, Some(uri)) => ("uri", self.find_resource(&uri).await?),
            (name, None) => ("name", self.find(Kind::Prompts, &name.unwrap_or_default()).await?),
        };
        if server.running().is_some_and(|it| it.capability(&["completions"]).is_none()) {
            return Ok(r#"{"completion":{"values":[]}}"#.into());
        }
        let params =
            asked.params.clone().with("ref", &about.with(key, &quoted(&own)).to_string()).to_string();
        self.relay(asked, &server, &asked.method, &params, None).await
    }
}

/// The official clients refuse a whole list for one item that is not.
fn is_sound(kind: Kind, item: &Object) -> bool {
    (kind == Kind::Tasks || item.text("name").is_some())
        && (kind != Kind::Tools || describes_object(item, "inputSchema"))
        && item.raw("description").is_none_or(|text| text.starts_with('"'))
}

fn describes_object(tool: &Object, schema: &str) -> bool {
    tool.object(schema).text("type").is_some_and(|kind| kind == "object")
}

/// A failure of something that had to come before a request.
pub(super) fn unsent(server: &Server, failure: &Failure) -> Failure {
    Failure::Unsent(server.names().about(&failure.why()))
}

/// If `uri` has the fixed parts of an RFC 6570 template in their order, how long those are.
fn fit(template: &str, uri: &str) -> Option<usize> {
    if template == uri {
        return Some(usize::MAX);
    }
    let mut parts = template.split('{').map(|part| part.split_once('}').map_or(part, |(_, fixed)| fixed));
    let first = parts.next()?;
    let start = (uri.strip_prefix(first)?, first.len());
    let (_, length) = parts
        .try_fold(start, |(rest, length), part| Some((rest.split_once(part)?.1, length + part.len())))?;
    Some(length)
}
