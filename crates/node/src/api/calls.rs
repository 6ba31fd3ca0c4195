//! An agent's calls: `Decide`, `Recheck` and `Report`.

use std::sync::Arc;

use mitr_client::api::{self, DecideRequest, DecideResponse, RecheckRequest, RecheckResponse, ReportRequest};
use mitr_engine::Rechecked;
use mitr_format::CallerKind::Agent;
use mitr_format::record::ProofNote;
use mitr_format::{Caller, Decided, Limit};
use mitr_gate::{Reported, ToolCall};

use super::routes::{Entry, Routes};
use super::shown::receipt;
use super::spans;
use crate::error::{Error, internal, malformed};
use crate::metrics::counts;
use crate::node::Node;

/// The body holds arguments and context.
pub(super) const DECIDE: Entry =
    Entry { kinds: &[Agent], is_call: true, fresh: false, body: (Limit::ArgsBytes, 2) };
/// A result well over its limit is still read, so that its report can erase what it would have taught.
const REPORT: Entry = Entry { body: (Limit::ResultBytes, 5), ..DECIDE };

pub(super) fn routes(routes: &mut Routes) {
    routes.add_as(DECIDE, decide);
    routes.add_as(REPORT, report);
    routes.add_as(DECIDE, recheck);
}

fn tool_call(request: DecideRequest) -> Arc<ToolCall> {
    let DecideRequest { id, session, tool, args, context, queue, hold, confirmation, request, reason } =
        request;
    let id = if id.is_empty() { mitr_client::fresh_id() } else { id };
    let (request, reason) = (request.unwrap_or_default(), reason.unwrap_or_default());
    Arc::new(ToolCall { id, session, tool, args, context, queue, hold, confirmation, request, reason })
}

pub(super) async fn decide(
    node: Arc<Node>,
    agent: Arc<Caller>,
    request: DecideRequest,
) -> Result<DecideResponse, Error> {
    let (_timer, call) = (counts::CALL_TIME.timer(), tool_call(request));
    answer(&call, &node.engine.decide(&agent, &call).await?)
        .inspect(|it| spans::note_decision(&call.tool, it))
}

fn answer(call: &ToolCall, decided: &Decided) -> Result<DecideResponse, Error> {
    let ProofNote { by, result, from } = decided.proof.into();
    let retry_of = mitr_gate::retry_of(decided).map(|json| serde_json::from_str(&json));
    Ok(DecideResponse {
        id: call.id.clone(),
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
        notice: decided.args.as_deref().and_then(|runs| mitr_gate::mask_notice(&call.args, runs)),
    })
}

async fn recheck(
    node: Arc<Node>,
    agent: Arc<Caller>,
    request: RecheckRequest,
) -> Result<RecheckResponse, Error> {
    let call = tool_call(request.call.ok_or_else(|| malformed("`call` is required"))?);
    let Rechecked { receipt, proceed, args, failed } = node.engine.recheck(&agent, &call).await?;
    spans::note_record(receipt.seq);
    Ok(RecheckResponse {
        seq: receipt.seq,
        proceed,
        args: args.as_deref().unwrap_or_default().into(),
        failed,
    })
}

async fn report(node: Arc<Node>, agent: Arc<Caller>, request: ReportRequest) -> Result<api::Receipt, Error> {
    let ReportRequest { id, args, ok, result, result_too_large } = request;
    let ok = ok.ok_or_else(|| malformed("a report needs `ok`: true or false"))?;
    let (recorded, notice) =
        node.engine.report(&agent, Reported { id, args, ok, result, result_too_large }).await?;
    let receipt = api::Receipt { notice, ..receipt(recorded) };
    spans::note_record(receipt.seq);
    Ok(receipt)
}
