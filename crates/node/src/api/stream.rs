//! `DecideStream`. A task of its own drives each, so that a client which reads nothing holds only its unread answers.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::post;
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use http::HeaderMap;
use mitr_client::api::{self, DecideEvent, DecideRequest, DecideResponse};
use mitr_format::Caller;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::server::Grpc;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::calls::{DECIDE, decide};
use super::routes::{Routes, authenticate, trace, turn};
use super::spans::{Called, Traced};
use super::wire::refuse;
use crate::admission::LARGE_BYTES;
use crate::error::Error;
use crate::metrics::counts;
use crate::node::Node;
use crate::shares::{Holder, Share};

/// Calls of one stream that are decided at once. As many answers may wait to be read.
const CALLS_MAX: usize = 512;

struct Opened {
    node: Arc<Node>,
    agent: Arc<Caller>,
    holder: Holder,
    /// The bytes of the call that is arriving.
    arriving: Mutex<Share>,
    /// Each call gets a span in the trace that these name.
    headers: HeaderMap,
    _place: Share,
}

pub(super) fn routes(routes: &mut Routes) {
    routes.router = std::mem::take(&mut routes.router).route(api::DECIDE_STREAM_PATH, post(open));
}

fn status(error: impl Into<Error>) -> Status {
    mitr_client::Error::from(error.into()).into()
}

async fn open(State(node): State<Arc<Node>>, request: Request) -> Response {
    let (agent, holder, place) =
        match authenticate(&node, request.headers(), DECIDE, &node.admission.streams).await {
            Ok(admitted) => admitted,
            Err(error) => {
                trace(&node, request.headers(), &error);
                return refuse(request, error).await;
            }
        };
    let mut grpc =
        Grpc::new(ProstCodec::default()).max_decoding_message_size(DECIDE.body_limit(&node).bytes as usize);
    let arriving = Mutex::new(node.admission.body_bytes.empty_share(holder));
    let headers = request.headers().clone();
    let opened = Arc::new(Opened { node, agent, holder, arriving, headers, _place: place });
    let counter = opened.clone();
    let counted = move |data: Result<bytes::Bytes, axum::Error>| {
        let data = data.map_err(|error| Status::from_error(error.into_inner()))?;
        counter.arriving.lock().grow(data.len()).map(|()| data).map_err(status)
    };
    let request = request.map(|body| Body::from_stream(body.into_data_stream().map(counted)));
    let service = tower::service_fn(move |calls: tonic::Request<Streaming<DecideRequest>>| {
        std::future::ready(Ok(tonic::Response::new(opened.clone().events(calls.into_inner()))))
    });
    grpc.streaming(service, request).await.map(Body::new)
}

impl Opened {
    fn events(
        self: Arc<Opened>,
        calls: Streaming<DecideRequest>,
    ) -> impl Stream<Item = Result<DecideEvent, Status>> {
        let (answers, unread) = mpsc::channel(CALLS_MAX);
        let driver = tokio::spawn(async move {
            let all = calls.try_for_each_concurrent(CALLS_MAX, |call| self.answer(call, &answers));
            tokio::select! {
                ended = all => ended,
                () = answers.closed() => Ok(()),
                error = self.node.engine.revoked(&self.agent) => Err(status(error)),
            }
        });
        let failure = driver.map(|ended| {
            stream::iter(ended.unwrap_or_else(|error| Err(Status::from_error(error.into()))).err())
        });
        ReceiverStream::new(unread).map(|(event, _bytes)| Ok(event)).chain(failure.flatten_stream().map(Err))
    }

    async fn answer(
        &self,
        call: DecideRequest,
        answers: &mpsc::Sender<(DecideEvent, Share)>,
    ) -> Result<(), Status> {
        self.arriving.lock().give_back();
        if let Some(reason) = self.node.engine.abandoned() {
            return Err(status(reason));
        }
        let (id, mut bytes) = (call.id.clone(), self.node.admission.body_bytes.empty_share(self.holder));
        let decided = match Traced::begin(Called::Grpc(api::DECIDE_STREAM_PATH), true, &self.headers) {
            None => self.decide(call, &mut bytes).await,
            Some(traced) => traced.run(Box::pin(self.decide(call, &mut bytes))).await,
        };
        let event = match decided {
            Ok(decision) => {
                DecideEvent { id: decision.id.clone(), decision: Some(decision), ..Default::default() }
            }
            Err(error) => {
                let mitr_client::Error { kind, code, message } = error.into();
                counts::count_error(kind);
                let status = Some(kind.http_status().into());
                DecideEvent { id, decision: None, error: Some(api::Error { code, message }), status }
            }
        };
        // A stream is ended rather than let its unread answers pass the caller's share.
        bytes.give_back();
        bytes.grow(event.encoded_len()).map_err(status)?;
        let _ = answers.send((event, bytes)).await;
        Ok(())
    }

    async fn decide(&self, call: DecideRequest, bytes: &mut Share) -> Result<DecideResponse, Error> {
        let (node, size) = (&self.node, call.encoded_len());
        let place = node.admission.pace(self.holder).and_then(|()| bytes.grow(size));
        let _place = place.and_then(|()| node.admission.calls.take(self.holder, 1)).inspect_err(|error| {
            node.engine.trace_refusal(&self.agent, error.code).map(tokio::spawn);
        })?;
        let _turn = if size >= LARGE_BYTES { turn(node, self.holder).await? } else { None };
        decide(node.clone(), self.agent.clone(), call).await
    }
}
