//! The gateway for many clients, over Streamable HTTP.

mod access;
mod listener;
mod sessions;
mod streams;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use mitr_client::fresh_id;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;

pub use self::access::Resource;
use self::access::{Access, Caller};
pub use self::listener::Certificate;
use self::sessions::Sessions;
use super::Gateway;
use super::client::Client;
use super::message::{HANDSHAKE_VERSIONS, Hello, STATELESS_VERSION, object, response, uncached};
use crate::json::without_bom;
use crate::mcp::http::reply::json_response;
use crate::mcp::http::{MCP_SESSION, OWN_SESSION, REQUEST_BYTES_MAX, header_text, mirror, trace_in};
use crate::mcp::message::{Incoming, Rejection, id_of};
use crate::mcp::peer::Peer;
use crate::mcp::process::Signals;

/// How much of a stranger's request is read, and for how long.
const DENIED_BODY_BYTES: usize = 64 << 10;
const DENIED_BODY_TIME: Duration = Duration::from_secs(1);

/// Where and how clients come in.
pub struct Door {
    pub listener: TcpListener,
    pub certificate: Option<Certificate>,
    pub resource: Option<Resource>,
    /// Whether a client with no token speaks as the gateway's own agent.
    pub lends_token: bool,
}

struct Endpoint {
    gateway: Arc<Gateway>,
    access: Access,
    sessions: Arc<Sessions>,
}

/// An answer in place of the gateway's work.
struct Denial(Box<Response>);

impl Gateway {
    /// Serves at any path until it is signalled.
    pub async fn serve_http(self, door: Door) -> anyhow::Result<()> {
        let Door { listener, certificate, resource, lends_token } = door;
        let (gateway, mut signals) = (Arc::new(self), Signals::catch()?);
        let (access, sessions) =
            (Access::new(gateway.guard.clone(), resource, lends_token)?, Sessions::new(&gateway));
        let scheme = if certificate.is_some() { "https" } else { "http" };
        tracing::info!("listening on {scheme}://{}/mcp", listener.local_addr()?);
        let endpoint = Arc::new(Endpoint { gateway, access, sessions: sessions.clone() });
        tokio::select! {
            () = listener::serve(listener, certificate, Router::new().fallback(serve).with_state(endpoint)) => {}
            () = signals.next() => {}
        }
        sessions.close_all().await;
        Ok(())
    }
}

async fn serve(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    endpoint.serve(request).await.unwrap_or_else(|Denial(response)| *response)
}

impl Denial {
    fn new(status: StatusCode, why: &str) -> Denial {
        Denial(json_response(status, Rejection::invalid(None, why).0).into())
    }
}

impl From<Rejection> for Denial {
    fn from(Rejection(error): Rejection) -> Denial {
        Denial(json_response(StatusCode::BAD_REQUEST, error).into())
    }
}

impl Endpoint {
    async fn serve(&self, request: Request) -> Result<Response, Denial> {
        let (head, body) = request.into_parts();
        self.access.check_origin(&head.headers)?;
        if head.uri.path().contains("/.well-known/") {
            return self.access.metadata(head.uri.path()).await;
        }
        let caller = match self.access.caller(&head.headers).await {
            Ok(caller) => caller,
            Err(denial) => {
                // With a body unread, the connection is closed under a client that means to ask again on it.
                let _ = timeout(DENIED_BODY_TIME, axum::body::to_bytes(body, DENIED_BODY_BYTES)).await;
                return Err(denial);
            }
        };
        match (head.method, header_text(&head.headers, MCP_SESSION)) {
            (Method::POST, session) => {
                let why = || format!("a request may have at most {REQUEST_BYTES_MAX} bytes");
                let body = axum::body::to_bytes(body, REQUEST_BYTES_MAX).await;
                let body = body.map_err(|_| Denial::new(StatusCode::PAYLOAD_TOO_LARGE, &why()))?;
                let text = without_bom(&body).map_err(|_| Rejection::no_json())?.trim_ascii();
                self.post(caller, &head.headers, session, text).await
            }
            (Method::GET, Some(session)) => Ok(streams::news(self.sessions.resume(&caller, &session)?)),
            (Method::DELETE, Some(session)) => {
                self.sessions.end(&caller, &session)?;
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(Denial::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "MCP uses POST, and GET and DELETE within a session",
            )),
        }
    }

    async fn post(
        &self,
        caller: Caller,
        headers: &HeaderMap,
        session: Option<String>,
        text: &str,
    ) -> Result<Response, Denial> {
        mirror::check(headers, &Incoming::read(text)?)?;
        let (message, name) = (object(text), header_text(headers, OWN_SESSION));
        let (method, hello) =
            (message.text("method").unwrap_or_default(), Hello::of(&message.object("params")));
        let is_named = name.is_some() || self.gateway.guard.options.session.is_some();
        let peer = |session| Peer {
            trace: trace_in(headers),
            ..Peer::over_http(caller.guard.clone(), caller.name.as_deref(), name, session)
        };
        let start = |client: Arc<Client>, peer, is_stateless| {
            streams::answer(client, peer, text.to_owned(), is_stateless)
        };
        match session {
            _ if method == "initialize" => {
                let (session, client) = self.sessions.begin(&caller, hello)?;
                let mut response = start(client, peer(Some(session.clone())), false).await;
                response.headers_mut().extend(
                    HeaderValue::try_from(session).map(|it| (http::HeaderName::from_static(MCP_SESSION), it)),
                );
                Ok(response)
            }
            // Only a handshake gives a client a session of its own, unless it names one.
            _ if method == "server/discover" && !is_named => {
                let result = json!({"resultType": "complete", "supportedVersions": HANDSHAKE_VERSIONS, "capabilities": {}});
                let id = id_of(&message, "id").unwrap_or("null".into());
                Ok(json_response(StatusCode::OK, response(&id, &Ok(uncached(&result.to_string())))))
            }
            Some(session) => {
                Ok(start(self.sessions.resume(&caller, &session)?, peer(Some(session)), false).await)
            }
            None if hello.is_stateless => {
                let peer = Peer { link: Some(fresh_id()), ..peer(None) };
                Ok(start(self.sessions.named(&caller, &peer.session, hello)?, peer, true).await)
            }
            // Without a handshake, no notification of a client's means anything here.
            None if message.raw("id").is_none()
                && headers.get(mirror::VERSION).is_some_and(|it| it == STATELESS_VERSION) =>
            {
                Ok(StatusCode::ACCEPTED.into_response())
            }
            None => Err(Denial::new(
                StatusCode::BAD_REQUEST,
                "send `initialize` first, and then the Mcp-Session-Id that it gives",
            )),
        }
    }
}
