//! The pieces of messages that both sides of the gateway use. All are JSON text.

use serde_json::json;

use crate::json::{Object, items, quoted};
use crate::mcp::message::{VERSION_KEY, cut_off};
use crate::mcp::own_tasks::RELATED_TASK;
use crate::mcp::questions::CAPABILITIES_KEY;

pub(super) const STATELESS_VERSION: &str = "2026-07-28";
/// The newest first.
pub(super) const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub(super) const METHOD_NOT_FOUND: i32 = -32601;
pub(super) const UNSUPPORTED_VERSION: i32 = -32022;
pub(super) const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub(super) const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub(super) const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// A request's result, which is an object.
pub(super) type Reply = Result<String, Failure>;

#[derive(Clone)]
pub(super) enum Failure {
    /// A JSON-RPC error.
    Error(String),
    /// The request did not run, for this reason.
    Unsent(String),
    /// It may have run.
    Lost(String),
}

/// How a client introduced itself. Its servers are told the same.
#[derive(Clone)]
pub(super) struct Hello {
    pub(super) is_stateless: bool,
    /// For a handshake.
    pub(super) version: &'static str,
    pub(super) capabilities: String,
    pub(super) client: String,
}

impl Failure {
    pub(super) fn error(code: i32, why: &str) -> Failure {
        Failure::Error(json!({"code": code, "message": format!("mitr: {why}")}).to_string())
    }

    pub(super) fn has_code(&self, code: i32) -> bool {
        matches!(self, Failure::Error(error) if object(error).raw("code") == Some(&code.to_string()))
    }

    pub(super) fn why(&self) -> String {
        match self {
            Failure::Error(error) => format!("the server answered {:.300}", crate::json::one_line(error)),
            Failure::Unsent(why) | Failure::Lost(why) => why.clone(),
        }
    }
}

impl Default for Hello {
    fn default() -> Hello {
        Hello::of(&Object::default())
    }
}

impl Hello {
    /// `params` are those of `initialize`, or of a request that needs none.
    pub(super) fn of(params: &Object) -> Hello {
        let (meta, asked) = (params.object("_meta"), params.text("protocolVersion"));
        let (is_stateless, [newest, ..]) =
            (asked.is_none() && meta.raw(VERSION_KEY).is_some(), HANDSHAKE_VERSIONS);
        let (capabilities, client) = match is_stateless {
            true => (meta.object(CAPABILITIES_KEY), meta.raw(CLIENT_KEY)),
            false => (params.object("capabilities"), params.raw("clientInfo")),
        };
        Hello {
            is_stateless,
            version: HANDSHAKE_VERSIONS
                .into_iter()
                .find(|it| Some(*it) == asked.as_deref())
                .unwrap_or(newest),
            capabilities: capabilities.to_string(),
            client: client.map_or_else(own_info, str::to_owned),
        }
    }
}

pub(super) fn own_info() -> String {
    json!({"name": "mitr", "version": env!("CARGO_PKG_VERSION")}).to_string()
}

/// Empty if `text` is no object.
pub(super) fn object(text: &str) -> Object<'_> {
    Object::parse(text).unwrap_or_default()
}

/// The items of the list under `key`.
pub(super) fn listed<'a>(holder: &Object<'a>, key: &str) -> Vec<&'a str> {
    holder.raw(key).and_then(items).unwrap_or_default()
}

pub(super) fn request(id: &str, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{},"params":{params}}}"#, quoted(method))
}

pub(super) fn notification(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, quoted(method))
}

pub(super) fn response(id: &str, reply: &Reply) -> String {
    match reply {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(Failure::Error(error)) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#),
        Err(Failure::Unsent(why) | Failure::Lost(why)) => cut_off(id, why),
    }
}

/// What a response says.
pub(super) fn reply_in(response: &Object) -> Reply {
    match (response.raw("result"), response.raw("error")) {
        (Some(result), None) if Object::parse(result).is_some() => Ok(result.to_owned()),
        (None, Some(error)) if error.starts_with('{') => Err(Failure::Error(error.to_owned())),
        _ => Err(Failure::Lost("the answer has no one result or error".into())),
    }
}

pub(super) fn with_meta(params: &Object, key: &str, value: &str) -> String {
    params.clone().with("_meta", &params.object("_meta").with(key, value).to_string()).to_string()
}

/// A result that a client of 2026-07-28 must ask for each time, since it depends on the policy and the session.
pub(super) fn uncached(result: &str) -> String {
    object(result).with("ttlMs", "0").with("cacheScope", r#""private""#).to_string()
}

/// Params or a result with what `rename` makes of each task's id.
pub(super) fn with_task_ids(holder: &str, rename: &impl Fn(&str) -> String) -> String {
    let Some(mut renamed) = holder.contains("taskId").then(|| Object::parse(holder)).flatten() else {
        return holder.to_owned();
    };
    let own = renamed.text("taskId").map(|id| ("taskId", quoted(&rename(&id))));
    let inner =
        ["task", "_meta", RELATED_TASK].map(|key| Some((key, with_task_ids(renamed.raw(key)?, rename))));
    for (key, value) in own.iter().chain(inner.iter().flatten()) {
        renamed = renamed.with(key, value);
    }
    renamed.to_string()
}
