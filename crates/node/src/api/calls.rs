//! An agent's calls: `Decide`, its streaming form, and `Report`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::post;
use futures_util::StreamExt;
use mitr_client::api::{self, DecideEvent, DecideRequest, DecideResponse, ReportRequest};
use mitr_client::{Error, ErrorKind};
use mitr_gate::{Call, Loaded, Prover, Reported, Step, Ticket};
use mitr_state::CallerKind::Agent;
use mitr_state::{Caller, Command, Decided, Limit, Outcome, View};
use tonic::server::Grpc;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::routes::Entry;
use super::{Routes, from_gate, internal, malformed, receipt, refuse};
use crate::commit::{Moment, still_valid};
use crate::node::Node;
use crate::{metrics, workers};

/// The body holds arguments and context.
const DECIDE: Entry = Entry { kinds: &[Agent], is_call: true, fresh: false, body: (Limit::ArgsBytes, 2) };
/// A result well over its limit is still read, so that its report can erase what it would have taught.
const REPORT: Entry = Entry { body: (Limit::ResultBytes, 5), ..DECIDE };
/// Calls of one stream that are decided at once.
const STREAM_CALLS_MAX: usize = 512;
/// A larger report is read on a worker.
const INLINE_BYTES_MAX: usize = 16 << 10;

pub(super) fn routes(routes: &mut Routes) {
    routes.add_as(DECIDE, decide);
    routes.add_as(REPORT, report);
    routes.router = std::mem::take(&mut routes.router).route(api::DECIDE_STREAM_PATH, post(decide_stream));
}

/// What a try at a call or a report needs, on whichever thread it runs.
struct Work<T> {
    node: Arc<Node>,
    agent: Arc<Caller>,
    request: T,
}

impl<T> Work<T> {
    /// A view that guards the agent and the policy. `None` if the policy has just changed.
    fn view(&self, moment: Moment, loaded: &Loaded) -> Result<Option<View<'_>>, Error> {
        let mut view = moment.view(&self.node);
        still_valid(&mut view, &self.agent)?;
        Ok(view.policy().is_some_and(|stored| stored.hash == loaded.policy().hash()).then_some(view))
    }
}

#[expect(clippy::large_enum_variant, reason = "it lives for a moment, and a box would cost each call")]
enum Built {
    Proposal(Command, Ticket),
    NeedsProver,
    PolicyChanged,
}

enum Solver<'a> {
    None,
    Inline(&'a mut Prover),
    Worker(&'a mut Prover),
}

impl Work<Call> {
    fn build(&self, moment: Moment, loaded: &Loaded, solver: Solver<'_>) -> Result<Built, Error> {
        let Some(mut view) = self.view(moment, loaded)? else { return Ok(Built::PolicyChanged) };
        let _timer = (!matches!(solver, Solver::None)).then(|| metrics::SOLVER_TIME.timer());
        let (gate, agent, call) = (&self.node.gate, &self.agent, &self.request);
        let step = match solver {
            Solver::None => gate.decide(loaded, &mut view, agent, call, None),
            Solver::Inline(prover) => gate.decide_inline(loaded, &mut view, agent, call, prover),
            Solver::Worker(prover) => gate.decide(loaded, &mut view, agent, call, Some(prover)),
        };
        Ok(match step.map_err(from_gate)? {
            Step::Propose(action, ticket) => Built::Proposal(view.propose(action), ticket),
            Step::NeedsProver => Built::NeedsProver,
        })
    }
}

impl Work<Reported> {
    fn build(&self, moment: Moment, loaded: &Loaded) -> Result<Option<Command>, Error> {
        let Some(mut view) = self.view(moment, loaded)? else { return Ok(None) };
        let action =
            self.node.gate.report(loaded, &mut view, &self.agent, &self.request).map_err(from_gate)?;
        Ok(Some(view.propose(action)))
    }
}

async fn decide(
    node: Arc<Node>,
    agent: Arc<Caller>,
    request: DecideRequest,
) -> Result<DecideResponse, Error> {
    let _timer = metrics::CALL_TIME.timer();
    let DecideRequest { id, session, tool, args, context, queue, hold } = request;
    let id = if id.is_empty() { mitr_client::fresh_id() } else { id };
    let work =
        Arc::new(Work { node, agent, request: Call { id, session, tool, args, context, queue, hold } });
    let node = &work.node;
    let mut tries = node.tries();
    loop {
        let moment = tries.moment().await?;
        let loaded = tries.in_time(node.policy()).await??;
        let mut built = work.build(moment, &loaded, Solver::None);
        // Waking a worker takes longer than a proof, and a lone call keeps no other waiting.
        if matches!(built, Ok(Built::NeedsProver)) && node.admission.has_one_call() {
            let prove = |prover: &mut Prover| work.build(moment, &loaded, Solver::Inline(prover));
            built = workers::with_own_prover(node.timeout(Limit::SolverTimeoutMs), prove);
        }
        if matches!(built, Ok(Built::NeedsProver)) {
            let (work, loaded) = (work.clone(), loaded.clone());
            let prove = move |prover: &mut Prover| work.build(moment, &loaded, Solver::Worker(prover));
            built = tries.in_time(node.workers.run(node.timeout(Limit::SolverTimeoutMs), prove)).await?;
        }
        match built {
            Ok(Built::Proposal(command, ticket)) => {
                metrics::DISAGREEMENTS.add(ticket.disagreed.into());
                if let Some(Outcome::Decided(decided)) = tries.commit(command, true).await? {
                    loaded.committed(ticket, &decided);
                    metrics::count_decision(&decided);
                    return answer(work.request.id.clone(), &decided);
                }
            }
            Ok(Built::NeedsProver | Built::PolicyChanged) => {}
            Err(error) => tries.doubt(error).await?,
        }
    }
}

fn answer(id: String, decided: &Decided) -> Result<DecideResponse, Error> {
    let (by, result, from) = mitr_gate::proof_parts(decided.proof);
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
    let agent = match node.authenticate(request.headers(), DECIDE.kinds, false).await {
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
    if let Some(reason) = node.abandoned.read().clone() {
        return Err(reason.into());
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
        Err(Error { kind, code, message }) => {
            metrics::count_error(kind);
            DecideEvent { id, decision: None, error: Some(api::Error { code, message }) }
        }
    })
}

async fn report(node: Arc<Node>, agent: Arc<Caller>, request: ReportRequest) -> Result<api::Receipt, Error> {
    let ReportRequest { id, args, ok, result, result_too_large } = request;
    let ok = ok.ok_or_else(|| malformed("a report needs `ok`: true or false"))?;
    let (inline, result_bytes) = (args.len() + result.len() <= INLINE_BYTES_MAX, result.len() as u64);
    let work = Arc::new(Work { node, agent, request: Reported { id, args, ok, result, result_too_large } });
    let node = &work.node;
    let mut tries = node.tries();
    loop {
        let moment = tries.moment().await?;
        let loaded = tries.in_time(node.policy()).await??;
        let built = if inline {
            work.build(moment, &loaded)
        } else {
            let work = work.clone();
            let read = move |_: &mut Prover| work.build(moment, &loaded);
            tries.in_time(node.workers.run(node.timeout(Limit::SolverTimeoutMs), read)).await?
        };
        match built {
            Ok(Some(command)) => {
                if let Some(Outcome::Reported { receipt: recorded, dropped }) =
                    tries.commit(command, false).await?
                {
                    let oversize =
                        (result_bytes > node.limit(Limit::ResultBytes)).then_some(Limit::ResultBytes);
                    return oversize
                        .or(dropped)
                        .map_or_else(|| Ok(receipt(recorded)), |limit| Err(not_kept(node, limit)));
                }
            }
            Ok(None) => {}
            Err(error) => tries.doubt(error).await?,
        }
    }
}

fn not_kept(node: &Node, limit: Limit) -> Error {
    let (name, value) = (limit.name(), node.limit(limit));
    let message = format!(
        "the report is recorded, but the limit {name} ({value}) kept its facts from being remembered"
    );
    ErrorKind::TooLarge.error(name, message)
}
