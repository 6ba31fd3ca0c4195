//! Up to MCP 2025-11-25, a request to the client travels in the event stream that answers its call.

use axum::body::{Body, to_bytes};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use tokio::sync::mpsc;

use super::events::Event;

const EVENT_STREAM: &str = "text/event-stream";

/// The response that `work` gives. If a question comes first, it is a stream of that question and that response.
pub(super) async fn after_any_question(
    work: impl Future<Output = Response> + Send + 'static,
    mut questions: mpsc::Receiver<String>,
) -> Response {
    let mut work = Box::pin(work);
    let question = tokio::select! {
        response = &mut work => return response,
        Some(question) = questions.recv() => question,
    };
    let rest = async {
        let (head, body) = work.await.into_parts();
        if head
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(EVENT_STREAM.as_bytes()))
        {
            return Ok(body.into_data_stream());
        }
        let whole = to_bytes(body, usize::MAX).await?;
        Ok::<_, axum::Error>(Body::from(Event::of(&String::from_utf8_lossy(&whole)).bytes).into_data_stream())
    };
    let events = stream::iter([Ok(Event::of(&question).bytes)]).chain(stream::once(rest).try_flatten());
    ([(CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(events)).into_response()
}
