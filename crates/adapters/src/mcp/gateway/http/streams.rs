//! Responses: one JSON text where that is all, and otherwise a stream of events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{StatusCode, header};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::mcp::gateway::client::Client;
use crate::mcp::gateway::message::{METHOD_NOT_FOUND, UNSUPPORTED_VERSION, object};
use crate::mcp::http::events::Event;
use crate::mcp::http::reply::json_response;
use crate::mcp::message::{HEADER_MISMATCH, cut_off, id_of};
use crate::mcp::peer::Peer;

/// A silent connection is closed by what lies between, and a dead one is found only by writing to it.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const ASIDES_QUEUED_MAX: usize = 64;
const MISSING_CAPABILITY: i32 = -32021;

/// Without a handshake, a client cancels a request by closing its stream.
struct CancelOnDrop(Arc<Client>, Arc<Peer>, String);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel(&self.1, &self.2);
    }
}

/// The work goes on by itself, so that a call is reported whether or not its client waits.
pub(super) async fn answer(client: Arc<Client>, peer: Peer, text: String, is_stateless: bool) -> Response {
    let (message, peer) = (object(&text), Arc::new(peer));
    let id = id_of(&message, "id").filter(|_| message.raw("method").is_some());
    let cancel = id.clone().filter(|_| is_stateless).map(|id| CancelOnDrop(client.clone(), peer.clone(), id));
    let (to_client, mut asides) = mpsc::channel(ASIDES_QUEUED_MAX);
    let mut work = tokio::spawn(async move {
        let response = client.answer(&peer, &text, &to_client).await;
        // Even a cancelled request must get a response here.
        response.or(id.map(|id| cut_off(&id, "the request was cancelled")))
    });
    let first = tokio::select! {
        biased;
        Some(aside) = asides.recv() => Some(aside),
        response = &mut work => return match response {
            Ok(Some(response)) => json_response(if is_stateless { status(&response) } else { StatusCode::OK }, response),
            Ok(None) => StatusCode::ACCEPTED.into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        },
        () = sleep(KEEP_ALIVE) => None,
    };
    let last = stream::once(async move {
        let _cancel = cancel;
        work.await.ok().flatten()
    });
    events(
        stream::iter(first)
            .chain(stream::poll_fn(move |cx| asides.poll_recv(cx)))
            .chain(last.flat_map(stream::iter)),
    )
}

/// As 2026-07-28 demands.
fn status(response: &str) -> StatusCode {
    match object(response).object("error").raw("code").and_then(|code| code.parse().ok()) {
        Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

/// What belongs to no request. Of a client's several streams, the oldest gets it.
pub(super) fn news(client: Arc<Client>) -> Response {
    let messages = stream::once(client.news.queued.clone().lock_owned()).flat_map(move |mut queued| {
        // A client that listens is not idle.
        let client = client.clone();
        stream::poll_fn(move |cx| {
            let _ = &client;
            queued.poll_recv(cx)
        })
    });
    events(messages)
}

fn events(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    let keep_alive = || Bytes::from_static(b": keep-alive\n\n");
    let events = stream::unfold(messages.boxed(), move |mut messages| async move {
        let bytes = match timeout(KEEP_ALIVE, messages.next()).await {
            Ok(message) => Event::of(&message?).bytes,
            Err(_) => keep_alive(),
        };
        Some((bytes, messages))
    });
    let headers = [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store")];
    let body = Body::from_stream(stream::iter([keep_alive()]).chain(events).map(Ok::<_, Infallible>));
    (headers, [("x-accel-buffering", "no")], body).into_response()
}
