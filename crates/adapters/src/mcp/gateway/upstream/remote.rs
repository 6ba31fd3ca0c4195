//! A link to a server on Streamable HTTP. It gets the headers of its entry, and none of a client's.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::link::{Link, MESSAGE_BYTES_MAX};
use crate::mcp::gateway::message::{Failure, STATELESS_VERSION};
use crate::mcp::http::events::Events;
use crate::mcp::http::reply::{CUT_SHORT_STATUSES, NOT_RUN_STATUSES, broken};
use crate::mcp::http::upstream::Upstream;
use crate::mcp::http::{MCP_SESSION, mirror};

const TELL_TIMEOUT: Duration = Duration::from_secs(30);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const REOPEN_PAUSE: Duration = Duration::from_secs(1);
const LAST_EVENT: &str = "last-event-id";

pub(super) struct Remote {
    upstream: Upstream,
    /// For every request.
    headers: Mutex<HeaderMap>,
}

impl Remote {
    pub(super) fn new(upstream: Upstream, mut headers: HeaderMap) -> Arc<Remote> {
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Arc::new(Remote { upstream, headers: Mutex::new(headers) })
    }

    pub(super) fn set_version(&self, version: &str) {
        self.headers.lock().extend(
            HeaderValue::try_from(version).map(|it| (header::HeaderName::from_static(mirror::VERSION), it)),
        );
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.headers.lock().get(mirror::VERSION).is_some_and(|version| version == STATELESS_VERSION)
    }

    fn has_session(&self) -> bool {
        self.headers.lock().contains_key(MCP_SESSION)
    }

    /// Ends the server's session when the link ends.
    pub(super) async fn keep(self: Arc<Remote>, link: Arc<Link>, mut closing: watch::Receiver<bool>) {
        tokio::select! {
            () = link.ended() => {}
            _ = closing.wait_for(|is_closing| *is_closing) => {
                link.end("the gateway has left the server");
                link.fail_open_requests("the gateway has left the server");
            }
        }
        if self.has_session() {
            let _ = timeout(GOODBYE_TIMEOUT, self.send(Method::DELETE, HeaderMap::new(), Bytes::new())).await;
        }
    }

    async fn send(&self, method: Method, own: HeaderMap, body: Bytes) -> reqwest::Result<Response> {
        let mut headers = self.headers.lock().clone();
        headers.extend(own);
        self.upstream.send(method, headers, body).await
    }

    pub(super) async fn tell(self: Arc<Remote>, message: String) {
        let _ = timeout(TELL_TIMEOUT, self.send(Method::POST, HeaderMap::new(), message.into())).await;
    }

    pub(super) async fn post(
        self: Arc<Remote>,
        link: Arc<Link>,
        id: u64,
        headers: HeaderMap,
        request: String,
    ) {
        let had_session = self.has_session();
        let failure = match self.send(Method::POST, headers, request.into()).await {
            Err(error) if error.is_connect() => Failure::Unsent(broken(error)),
            Err(error) => Failure::Lost(broken(error)),
            Ok(response) if had_session && response.status() == StatusCode::NOT_FOUND => {
                link.end("the server has ended its session");
                Failure::Unsent("the server has ended its session".into())
            }
            Ok(response) => self.read_answer(&link, id, response).await,
        };
        link.settle(id, Err(failure));
    }

    /// Gives what to say if the request is still open afterwards.
    async fn read_answer(&self, link: &Link, id: u64, response: Response) -> Failure {
        let status = response.status();
        if let Some(session) = response.headers().get(MCP_SESSION).filter(|_| status.is_success()) {
            self.headers.lock().entry(MCP_SESSION).or_insert_with(|| session.clone());
        }
        let said = format!("the server answered HTTP {status}");
        match Events::of(response) {
            _ if CUT_SHORT_STATUSES.contains(&status.as_u16()) => Failure::Lost(said),
            _ if status == StatusCode::UNAUTHORIZED => Failure::Unsent(format!(
                "{said}; it needs a credential under `headers`, or a login of its own"
            )),
            Ok(mut events) => {
                let mut place = HeaderMap::new();
                // A server may close a stream early, and send the rest to a client that names the last event.
                loop {
                    follow(link, events, Some(id), &mut place).await;
                    if !link.is_open(id) || place.is_empty() {
                        break;
                    }
                    sleep(REOPEN_PAUSE).await;
                    match self.send(Method::GET, place.clone(), Bytes::new()).await.map(Events::of) {
                        Ok(Ok(rest)) => events = rest,
                        _ => break,
                    }
                }
                Failure::Lost("the server ended its stream before it answered".into())
            }
            Err(mut response) => {
                let mut body = Vec::new();
                while let Ok(Some(chunk)) = response.chunk().await {
                    body.extend(chunk);
                    if body.len() > MESSAGE_BYTES_MAX {
                        return Failure::Lost("the server's answer has more than 64 MiB".into());
                    }
                }
                link.hear(&String::from_utf8_lossy(&body), Some(id)).await;
                if NOT_RUN_STATUSES.contains(&status.as_u16()) {
                    Failure::Unsent(said)
                } else {
                    Failure::Lost(format!("{said}, with no result"))
                }
            }
        }
    }

    /// Hears what belongs to no request, until the link ends or the server says that it sends nothing of the kind.
    pub(super) async fn listen(self: Arc<Remote>, link: Arc<Link>) {
        let listening = async {
            let mut place = HeaderMap::new();
            loop {
                match self.send(Method::GET, place.clone(), Bytes::new()).await.map(Events::of) {
                    Ok(Ok(events)) => follow(&link, events, None, &mut place).await,
                    Ok(Err(response)) if !response.status().is_server_error() => return,
                    _ => {}
                }
                // What it said meanwhile may be lost.
                link.note_change();
                sleep(REOPEN_PAUSE).await;
            }
        };
        tokio::select! {
            () = listening => {}
            () = link.ended() => {}
        }
    }
}

/// Reads a stream to its end, or to the answer to the request `during` which it was opened. `place` gets the
/// header by which it can be resumed.
async fn follow(link: &Link, mut events: Events, during: Option<u64>, place: &mut HeaderMap) {
    while during.is_none_or(|id| link.is_open(id)) {
        let Ok(Some(event)) = events.next().await else { return };
        if let Some(id) = event.id().and_then(|id| HeaderValue::from_bytes(id).ok()) {
            place.insert(LAST_EVENT, id);
        }
        link.hear(&event.data(), during).await;
    }
    // A connection is used again only if its response was read to the end.
    let _ = timeout(REOPEN_PAUSE, events.next()).await;
}
