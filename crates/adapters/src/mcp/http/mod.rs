//! The proxy for Streamable HTTP.

mod asking;
pub(super) mod events;
pub(super) mod mirror;
pub(super) mod reply;
mod schema;
pub(super) mod upstream;

use std::sync::{Arc, Once};

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use mitr_client::{Client, Error};
use mitr_telemetry::TraceContext;
use tokio::net::TcpListener;
use url::Url;

use self::reply::{Exchange, end_to_end, json_response};
use self::upstream::{Upstream, is_loopback};
use super::TOKEN_PREFIX;
use super::answer::{Answer, NO_FACTS};
use super::judge::Judged;
use super::message::{Incoming, Rejection, without_words};
use super::peer::Peer;
use super::proxy::Proxy;
use super::questions::{ToClient, greets_as_able};
use super::spans::{PARENT, STATE, TOOL_CALL};
use crate::Options;
use crate::guard::Guard;
use crate::json::without_bom;

pub(super) const MCP_SESSION: &str = "mcp-session-id";
pub(super) const OWN_SESSION: &str = "mitr-session";
pub(super) const OWN_TOKEN: &str = "mitr-token";
pub(super) const REQUEST_BYTES_MAX: usize = 64 << 20;

struct Endpoint {
    proxy: Arc<Proxy>,
    guard: Guard,
    upstream: Upstream,
    warning: Once,
}

/// Stands before the MCP server at `upstream`, at any path of `listener`.
///
/// `client` speaks for callers that bring no gate token of their own.
pub async fn serve_http(
    client: Result<Client, Error>,
    options: Options,
    upstream: &str,
    listener: TcpListener,
) -> anyhow::Result<()> {
    let endpoint = Endpoint {
        proxy: Arc::default(),
        guard: Peer::guard(client, options)?,
        upstream: Upstream::new(upstream)?,
        warning: Once::new(),
    };
    tracing::info!("listening on http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    Ok(axum::serve(listener, Router::new().fallback(serve).with_state(Arc::new(endpoint))).await?)
}

async fn serve(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (to_client, questions) = tokio::sync::mpsc::channel(1);
    asking::after_any_question(relay(endpoint, request, to_client), questions).await
}

async fn relay(endpoint: Arc<Endpoint>, request: Request, to_client: ToClient) -> Response {
    let refuse = |status, why: &str| json_response(status, Rejection::invalid(None, why).0);
    let (head, body) = request.into_parts();
    // A web page must not borrow the proxy's token.
    let is_local = |origin: &HeaderValue| {
        origin.to_str().is_ok_and(|url| Url::parse(url).is_ok_and(|url| is_loopback(&url)))
    };
    if !head.headers.get_all(header::ORIGIN).iter().all(is_local) {
        return refuse(StatusCode::FORBIDDEN, "only pages on loopback may call this proxy");
    }
    if head.uri.path().starts_with("/.well-known/") {
        return refuse(StatusCode::NOT_FOUND, "this proxy serves only the MCP endpoint");
    }
    let mut headers = end_to_end(head.headers);
    let peer = endpoint.peer(&mut headers);
    let mut exchange = Exchange {
        proxy: endpoint.proxy.clone(),
        peer,
        open: Vec::new(),
        is_resumable: false,
        greets_as_able: false,
    };
    let body = match head.method {
        Method::GET | Method::DELETE | Method::OPTIONS => Bytes::new(),
        Method::POST => {
            let Ok(body) = axum::body::to_bytes(body, REQUEST_BYTES_MAX).await else {
                let why = format!("a request may have at most {REQUEST_BYTES_MAX} bytes");
                return refuse(StatusCode::PAYLOAD_TOO_LARGE, &why);
            };
            match endpoint.pass(&mut exchange, &mut headers, body, &to_client).await {
                Ok(body) => without_bom(&body).ok().and_then(without_words).map_or(body, Bytes::from),
                Err((status, response)) => return json_response(status, response),
            }
        }
        _ => return refuse(StatusCode::METHOD_NOT_ALLOWED, "MCP uses POST, GET and DELETE"),
    };
    exchange.reply(endpoint.upstream.send(head.method, headers, body).await).await
}

impl Endpoint {
    /// Takes what is meant for the gate out of `headers`.
    fn peer(&self, headers: &mut HeaderMap) -> Peer {
        let text = |name| header_text(headers, name);
        let token =
            text(OWN_TOKEN).or_else(|| headers.get_all(header::AUTHORIZATION).iter().find_map(gate_token));
        let (name, mcp_session) = (text(OWN_SESSION), text(MCP_SESSION));
        let secret = token.as_deref().filter(|token| token.starts_with(TOKEN_PREFIX));
        let kept = headers.iter().filter(|(name, value)| {
            let has_token = secret
                .is_some_and(|token| memchr::memmem::find(value.as_bytes(), token.as_bytes()).is_some());
            let is_credential = *name == header::AUTHORIZATION && gate_token(value).is_some();
            !(has_token || is_credential || *name == OWN_TOKEN || *name == OWN_SESSION)
        });
        *headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        let token = token.filter(|token| !self.guard.client().is_ok_and(|client| client.has_token(token)));
        let guard = token.as_ref().map_or_else(|| self.guard.clone(), |token| self.guard.with_token(token));
        Peer { trace: trace_in(headers), ..Peer::over_http(guard, token.as_deref(), name, mcp_session) }
    }

    /// Gives the body that is to go to the server, or the client's answer in its place.
    async fn pass(
        &self,
        exchange: &mut Exchange,
        headers: &mut HeaderMap,
        body: Bytes,
        to_client: &ToClient,
    ) -> Result<Bytes, (StatusCode, String)> {
        let Exchange { peer, open, .. } = exchange;
        let incoming = without_bom(&body).map_err(|_| Rejection::no_json()).and_then(Incoming::read);
        if let Some(response) = incoming.as_ref().ok().and_then(|it| self.proxy.own_tasks.serve(peer, it)) {
            return Err((StatusCode::OK, response));
        }
        if incoming.as_ref().is_ok_and(|incoming| self.proxy.questions.takes(peer, incoming)) {
            return Err((StatusCode::ACCEPTED, String::new()));
        }
        exchange.greets_as_able = incoming.as_ref().is_ok_and(greets_as_able);
        let admitted = incoming.and_then(|incoming| {
            mirror::check(headers, &incoming)?;
            *open = self.proxy.admit(peer, &incoming)?;
            Ok(if let Incoming::Call(call) = incoming { Some(call) } else { None })
        });
        if !peer.is_shadow() {
            // Under another character set, a server could read other text than was judged.
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
            headers.remove(header::CONTENT_ENCODING);
        }
        let call = match admitted {
            Ok(Some(call)) => call,
            Err(Rejection(error)) if !peer.is_shadow() => return Err((StatusCode::BAD_REQUEST, error)),
            _ => return Ok(body),
        };
        if peer.holder.is_unknown {
            self.warning.call_once(|| tracing::warn!("{NO_FACTS}"));
        }
        // Even a cancelled request must get a response here.
        let cancelled = || (StatusCode::OK, Answer::cancelled().to(&call));
        let body = match self.proxy.judge(peer, TOOL_CALL, &call, to_client).await {
            Judged::Run => body,
            Judged::Answer(response) => return Err((StatusCode::OK, response)),
            Judged::Cancelled => return Err(cancelled()),
            Judged::RunAs { name, args } => {
                let values = serde_json::from_str(&args).unwrap_or_default();
                if !mirror::rewrite(headers, &call, &name, &values) {
                    let schema =
                        schema::of_tool(&self.upstream, headers, &call, &name).await.unwrap_or_default();
                    mirror::mirror_by_schema(headers, &schema, &values);
                }
                call.rewritten(&name, &args).into()
            }
        };
        let body = self.proxy.traced(peer, &call, &body).map_or(body, Bytes::from);
        if self.proxy.withdraws(peer, &call).await { Err(cancelled()) } else { Ok(body) }
    }
}

pub(super) fn header_text(headers: &HeaderMap, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()).into_owned()).filter(|text| !text.is_empty())
}

pub(super) fn trace_in(headers: &HeaderMap) -> Option<TraceContext> {
    Some(TraceContext {
        parent: header_text(headers, PARENT)?,
        state: header_text(headers, STATE).unwrap_or_default(),
    })
}

fn gate_token(authorization: &HeaderValue) -> Option<String> {
    let token = authorization.to_str().ok()?.split_ascii_whitespace().last()?;
    token.starts_with(TOKEN_PREFIX).then(|| token.to_owned())
}
