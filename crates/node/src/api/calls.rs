//! An agent's calls: `Decide`, its streaming form, and `Report`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::post;
use futures_util::StreamExt;
use mitr_client::api::{self, DecideEvent, DecideRequest, DecideResponse, ReportRequest};
use mitr_format::CallerKind::Agent;
use mitr_format::record::ProofNote;
use mitr_format::{Caller, Decided, Limit};
use mitr_gate::{Reported, ToolCall};
use tonic::server::Grpc;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::routes::{Entry, Routes, authenticate};
use super::shown::receipt;
use super::wire::refuse;
use crate::error::{Error, internal, malformed};
use crate::metrics::counts;
use crate::node::Node;

/// The body holds arguments and context.
const DECIDE: Entry = Entry { kinds: &[Agent], is_call: true, fresh: false, body: (Limit::ArgsBytes, 2) };
/// A result well over its limit is still read, so that its report can erase what it would have taught.
const REPORT: Entry = Entry { body: (Limit::ResultBytes, 5), ..DECIDE };
/// Calls of one stream that are decided at once.
const STREAM_CALLS_MAX: usize = 512;

pub(super) fn routes(routes: &mut Routes) {
    routes.add_as(DECIDE, decide);
    routes.add_as(REPORT, report);
    routes.router = std::mem::take(&mut routes.router).route(api::DECIDE_STREAM_PATH, post(decide_stream));
}

async fn decide(
    node: Arc<Node>,
    agent: Arc<Caller>,
    request: DecideRequest,
) -> Result<DecideResponse, Error> {
    let _timer = counts::CALL_TIME.timer();
    let DecideRequest { id, session, tool, args, context, queue, hold } = request;
    let id = if id.is_empty() { mitr_client::fresh_id() } else { id };
    let call = Arc::new(ToolCall { id, session, tool, args, context, queue, hold });
    answer(call.id.clone(), &node.engine.decide(&agent, &call).await?)
}

fn answer(id: String, decided: &Decided) -> Result<DecideResponse, Error> {
    let ProofNote { by, result, from } = decided.proof.into();
    let retry_of = mitr_gate::retry_of(decided).map(|json| serde_json::from_str(&json));
    Ok(DecideResponse {
        id,
        seq: decided.receipt.seq,
        sha256: hex::encode(decided.receipt.sha256),
        verdict: decided.verdict.name().into(),
        proceed: decided.proceed,
        tier: decided.tier.name().into(),
        policy: decided.policy.as_ref().into(),
        proof: Some(api::Proof { by: by.into(), result: result.map(Into::into), from }),
        retry_of: retry_of.transpose().map_err(internal)?,
        hold: decided.hold.map(|hold| hold.to_string()),
        args: decided.args.as_deref().unwrap_or_default().into(),
        repeated: decided.repeated,
    })
}

async fn decide_stream(State(node): State<Arc<Node>>, request: Request) -> Response {
    let agent = match authenticate(&node, request.headers(), DECIDE).await {
        Ok(agent) => agent,
        Err(error) => return refuse(request, error).await,
    };
    let bytes_max = DECIDE.body_limit(&node).bytes as usize;
    let service = tower::service_fn(move |calls: tonic::Request<Streaming<DecideRequest>>| {
        let (node, agent) = (node.clone(), agent.clone());
        let events = calls.into_inner().map(move |call| decide_streamed(node.clone(), agent.clone(), call));
        std::future::ready(Ok(tonic::Response::new(events.buffer_unordered(STREAM_CALLS_MAX))))
    });
    let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(bytes_max);
    grpc.streaming(service, request).await.map(Body::new)
}

async fn decide_streamed(
    node: Arc<Node>,
    agent: Arc<Caller>,
    call: Result<DecideRequest, Status>,
) -> Result<DecideEvent, Status> {
    let call = call?;
    if let Some(reason) = node.engine.abandoned() {
        return Err(mitr_client::Error::from(Error::from(reason)).into());
    }
    let id = call.id.clone();
    let decided = async {
        let _place =
            (node.admission.admit(true)?, node.admission.admit_bytes(call.args.len() + call.context.len())?);
        node.admission.pace(&agent)?;
        decide(node.clone(), agent, call).await
    };
    Ok(match decided.await {
        Ok(decision) => DecideEvent { id: decision.id.clone(), decision: Some(decision), error: None },
        Err(error) => {
            let mitr_client::Error { kind, code, message } = error.into();
            counts::count_error(kind);
            DecideEvent { id, decision: None, error: Some(api::Error { code, message }) }
        }
    })
}

async fn report(node: Arc<Node>, agent: Arc<Caller>, request: ReportRequest) -> Result<api::Receipt, Error> {
    let ReportRequest { id, args, ok, result, result_too_large } = request;
    let ok = ok.ok_or_else(|| malformed("a report needs `ok`: true or false"))?;
    Ok(receipt(node.engine.report(&agent, Reported { id, args, ok, result, result_too_large }).await?))
}
