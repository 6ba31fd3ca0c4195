//! Asks a server that needs no handshake for a tool's input schema.

use std::collections::HashSet;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::events::Events;
use super::mirror;
use super::upstream::Upstream;
use crate::mcp::message::ToolCall;

const LIST_TIMEOUT: Duration = Duration::from_secs(60);

/// It asks as the client of `call` would.
pub(super) async fn of_tool(
    upstream: &Upstream,
    headers: &HeaderMap,
    call: &ToolCall,
    name: &str,
) -> Option<Value> {
    let meta = call.params().object("_meta").without("progressToken").to_string();
    let (meta, mut headers) = (serde_json::from_str::<Value>(&meta).ok()?, mirror::without_call(headers));
    headers.insert(mirror::METHOD, HeaderValue::from_static("tools/list"));
    let search = async {
        let (mut params, mut cursors) = (json!({"_meta": meta}), HashSet::new());
        loop {
            let page = page(upstream, headers.clone(), &params).await?;
            let mut tools = page.get("tools")?.as_array()?.iter();
            if let Some(tool) = tools.find(|tool| tool.get("name").is_some_and(|listed| listed == name)) {
                return tool.get("inputSchema").cloned();
            }
            let cursor = page.get("nextCursor")?.as_str().filter(|it| cursors.insert((*it).to_owned()))?;
            params = json!({"_meta": meta, "cursor": cursor});
        }
    };
    timeout(LIST_TIMEOUT, search).await.ok()?
}

async fn page(upstream: &Upstream, headers: HeaderMap, params: &Value) -> Option<Value> {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": params});
    let result = |text: &str| serde_json::from_str::<Value>(text).ok()?.get("result").cloned();
    match Events::of(upstream.send(Method::POST, headers, request.to_string().into()).await.ok()?) {
        Ok(mut events) => loop {
            if let Some(page) = result(&events.next().await.ok()??.data()) {
                return Some(page);
            }
        },
        Err(response) => result(&response.text().await.ok()?),
    }
}
