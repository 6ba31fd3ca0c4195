//! Brings a server's HTTP response to the client.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, header};
use serde_json::json;

use super::MCP_SESSION;
use super::events::{Event, Events};
use crate::json::Object;
use crate::mcp::message::cut_off;
use crate::mcp::peer::Peer;
use crate::mcp::proxy::Proxy;
use crate::mcp::running::{Finished, Running, lose_track_of, report};
use crate::outcome::Outcome;

/// What concerns one connection only, or a body that may change.
const HOP_HEADERS: [&str; 12] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// With these a server turns a request away before it runs, as when a session or a credential has expired.
pub(in crate::mcp) const NOT_RUN_STATUSES: [u16; 8] = [400, 401, 403, 404, 406, 413, 415, 429];
/// With these, something before the server gave up waiting for it, whatever the body says.
pub(in crate::mcp) const CUT_SHORT_STATUSES: [u16; 3] = [408, 502, 504];

/// One HTTP request, and the JSON-RPC requests in it that are still open.
pub(super) struct Exchange {
    pub(super) proxy: Arc<Proxy>,
    pub(super) peer: Peer,
    pub(super) open: Vec<String>,
    /// Its stream had an event id, so the answers may come on a later one.
    pub(super) is_resumable: bool,
    /// It is the handshake of a client that can put a question to its user.
    pub(super) greets_as_able: bool,
}

impl Exchange {
    pub(super) async fn reply(mut self, response: reqwest::Result<reqwest::Response>) -> Response {
        let response = match response {
            Ok(response) => response,
            Err(error) => return self.bad_gateway(error),
        };
        let (status, headers) = (response.status(), end_to_end(response.headers().clone()));
        if let Some(session) = headers.get(MCP_SESSION).filter(|_| self.greets_as_able) {
            self.proxy.questions.note_able(&String::from_utf8_lossy(session.as_bytes()));
        }
        match Events::of(response) {
            Ok(events) => (status, headers, self.stream(events)).into_response(),
            Err(response) => match response.bytes().await {
                Ok(body) => {
                    let rewritten = self.observe_whole(&String::from_utf8_lossy(&body), status).await;
                    (status, headers, rewritten.map_or_else(|| Body::from(body), Body::from)).into_response()
                }
                Err(error) => self.bad_gateway(error),
            },
        }
    }

    fn stream(self, events: Events) -> Body {
        let next = |(mut exchange, events): (Exchange, Option<Events>)| async move {
            let mut events = events?;
            let why = match events.next().await {
                Ok(Some(event)) => {
                    exchange.is_resumable |= event.id().is_some();
                    let rewritten = exchange.observe(&event.data(), StatusCode::OK).await;
                    let event = rewritten.map(|data| event.with_data(&data)).unwrap_or(event);
                    return Some((Ok::<_, Infallible>(event.bytes), (exchange, Some(events))));
                }
                Ok(None) if exchange.is_resumable => return None,
                Ok(None) => "the server ended its stream before it answered".to_owned(),
                Err(error) => broken(error),
            };
            exchange.is_resumable = false;
            let errors = exchange.open.iter().flat_map(|id| Event::of(&cut_off(id, &why)).bytes).collect();
            Some((Ok(errors), (exchange, None)))
        };
        Body::from_stream(futures_util::stream::unfold((self, Some(events)), next))
    }

    async fn observe(&mut self, text: &str, status: StatusCode) -> Option<String> {
        let observed = self.proxy.observe(&self.peer, text);
        self.open.retain(|id| !observed.answered.contains(id));
        let is_cut_short = CUT_SHORT_STATUSES.contains(&status.as_u16());
        let judged =
            |(running, outcome): Finished| (running, if is_cut_short { outcome.in_doubt() } else { outcome });
        report_apart(observed.finished.into_iter().map(judged).collect()).await;
        observed.rewritten
    }

    /// Reads a body that is no stream, after which no answer can come.
    async fn observe_whole(&mut self, body: &str, status: StatusCode) -> Option<String> {
        let rewritten = self.observe(body, status).await;
        let end = |running: Running| match status.as_u16() {
            200 if Object::parse(body).is_none_or(|answer| answer.raw("result").is_some()) => {
                (running, Outcome::Unreadable)
            }
            status if NOT_RUN_STATUSES.contains(&status) => running.stopped(Outcome::of_error(
                json!({"not_run": "http", "status": status, "body": body}).to_string(),
            )),
            _ => (running, Outcome::Unknown),
        };
        report_apart(self.abandon().into_iter().map(end).collect()).await;
        rewritten
    }

    fn abandon(&mut self) -> Vec<Running> {
        self.proxy.abandon(&self.peer, &std::mem::take(&mut self.open))
    }

    fn bad_gateway(&self, error: reqwest::Error) -> Response {
        let why = broken(error);
        tracing::warn!("{why}");
        json_response(
            StatusCode::BAD_GATEWAY,
            cut_off(self.open.first().map_or("null", String::as_str), &why),
        )
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        match (self.is_resumable, &self.peer.link) {
            (true, Some(_)) => {}
            // Without an MCP session, nothing ties a later stream to this one.
            (true, None) => lose_track_of(self.abandon()),
            (false, _) => {
                for running in self.abandon() {
                    tokio::spawn(report([(running, Outcome::Unknown)]));
                }
            }
        }
    }
}

/// The report goes on if the client leaves.
async fn report_apart(finished: Vec<Finished>) {
    if !finished.is_empty() {
        let _ = tokio::spawn(report(finished)).await;
    }
}

pub(in crate::mcp) fn broken(error: reqwest::Error) -> String {
    format!("the server did not answer: {}", anyhow::Error::from(error.without_url()).root_cause())
}

pub(in crate::mcp) fn json_response(status: StatusCode, body: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub(super) fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
    headers
}
