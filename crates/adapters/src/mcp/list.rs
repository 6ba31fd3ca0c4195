//! Asks a running MCP server for its tools.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::{HeaderMap, HeaderValue, Method, header};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::{Instant, timeout};

use super::http::events::Events;
use super::http::upstream::Upstream;
use super::http::{MCP_SESSION, mirror};
use super::message::VERSION_KEY;
use super::process::Process;

const HANDSHAKE_VERSION: &str = "2025-11-25";
const STATELESS_VERSION: &str = "2026-07-28";
/// A command may first have to install its server.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const PAGES_MAX: usize = 1000;

/// Where an MCP server is.
#[derive(Clone, Debug)]
pub enum Server {
    /// A program and its arguments, which speaks on its standard streams.
    Command(Vec<String>),
    /// A Streamable HTTP endpoint.
    Url(String),
}

pub(super) enum Channel {
    Pipes(ChildStdin, Box<Split<BufReader<ChildStdout>>>),
    Http(Upstream, HeaderMap),
}

/// All pages of the server's `tools/list`, as one result: `{"tools": […]}`.
pub async fn list_tools(server: &Server) -> anyhow::Result<Value> {
    let tools = match server {
        Server::Command(command) => {
            let (process, input, output) =
                Process::spawn(command, &std::env::var("MITR_TOKEN").unwrap_or_default())?;
            let tools =
                Channel::Pipes(input, Box::new(BufReader::new(output).split(b'\n'))).greet_and_list().await;
            process.stop(Instant::now()).await?;
            tools
        }
        Server::Url(url) => {
            let headers = HeaderMap::from_iter([
                (header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
                (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
            ]);
            Channel::Http(Upstream::new(url)?, headers).greet_and_list().await
        }
    };
    Ok(json!({"tools": tools.context("cannot list the server's tools")?}))
}

impl Channel {
    async fn greet_and_list(mut self) -> anyhow::Result<Vec<Value>> {
        let client = json!({"name": "mitr", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": client});
        let greeting = self.ask(0, "initialize", hello).await?;
        let Some(version) = greeting.pointer("/result/protocolVersion").and_then(Value::as_str) else {
            self.set_header(mirror::VERSION, STATELESS_VERSION)?;
            let meta =
                json!({VERSION_KEY: STATELESS_VERSION, "io.modelcontextprotocol/clientCapabilities": {}});
            return self.tools(Some(&meta)).await;
        };
        self.set_header(mirror::VERSION, version)?;
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
        let tools = self.tools(None).await;
        if let Channel::Http(upstream, headers) = self
            && headers.contains_key(MCP_SESSION)
        {
            let _ = timeout(ANSWER_TIMEOUT, upstream.send(Method::DELETE, headers, Default::default())).await;
        }
        tools
    }

    /// `meta` is what each request carries where there is no handshake.
    pub(super) async fn tools(&mut self, meta: Option<&Value>) -> anyhow::Result<Vec<Value>> {
        let mut params: Map<String, Value> =
            meta.map(|meta| ("_meta".to_owned(), meta.clone())).into_iter().collect();
        if meta.is_some() {
            self.set_header(mirror::METHOD, "tools/list")?;
        }
        let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        for id in 1..=PAGES_MAX {
            let response = self.ask(id, "tools/list", params.clone().into()).await?;
            let Some(page) = response.pointer("/result/tools").and_then(Value::as_array) else {
                bail!("it answered {}", response.get("error").unwrap_or(&response));
            };
            // Some servers end a list with an empty cursor, and answer it with the first page again.
            tools.extend(page.iter().filter(|tool| names.insert(tool.get("name").cloned())).cloned());
            match response.pointer("/result/nextCursor").and_then(Value::as_str) {
                Some(cursor) if cursors.insert(cursor.to_owned()) => {
                    params.insert("cursor".into(), cursor.into())
                }
                _ => return Ok(tools),
            };
        }
        bail!("its list has more than {PAGES_MAX} pages")
    }

    async fn ask(&mut self, id: usize, method: &str, params: Value) -> anyhow::Result<Value> {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        let answer = timeout(ANSWER_TIMEOUT, self.exchange(&request)).await;
        answer.with_context(|| format!("it did not answer {method} in {} s", ANSWER_TIMEOUT.as_secs()))?
    }

    async fn exchange(&mut self, request: &Value) -> anyhow::Result<Value> {
        let as_answer = |text: &str| {
            let message: Value = serde_json::from_str(text).ok()?;
            (message.get("id") == request.get("id") && message.get("method").is_none()).then_some(message)
        };
        match (self.send(request).await?.map(Events::of), self) {
            (Some(Ok(mut events)), _) => {
                while let Some(event) = events.next().await? {
                    if let Some(answer) = as_answer(&event.data()) {
                        return Ok(answer);
                    }
                }
            }
            (Some(Err(response)), _) => {
                let status = response.status();
                let answer = serde_json::from_slice(&response.bytes().await?).ok();
                ensure!(status.is_success() || answer.is_some(), "it answered HTTP {status}");
                return answer.context("its answer is no JSON");
            }
            (None, Channel::Pipes(_, lines)) => {
                while let Some(line) = lines.next_segment().await? {
                    if let Some(answer) = as_answer(&String::from_utf8_lossy(&line)) {
                        return Ok(answer);
                    }
                }
            }
            (None, Channel::Http(..)) => {}
        }
        bail!("it ended without an answer")
    }

    async fn send(&mut self, message: &Value) -> anyhow::Result<Option<reqwest::Response>> {
        match self {
            Channel::Pipes(input, _) => {
                input
                    .write_all(format!("{message}\n").as_bytes())
                    .await
                    .map_err(|_| anyhow::anyhow!("it has ended"))?;
                Ok(None)
            }
            Channel::Http(upstream, headers) => {
                let response =
                    upstream.send(Method::POST, headers.clone(), message.to_string().into()).await?;
                if let Some(session) = response.headers().get(MCP_SESSION) {
                    headers.insert(MCP_SESSION, session.clone());
                }
                Ok(Some(response))
            }
        }
    }

    fn set_header(&mut self, name: &'static str, value: &str) -> anyhow::Result<()> {
        if let Channel::Http(_, headers) = self {
            headers.insert(name, value.try_into()?);
        }
        Ok(())
    }
}
