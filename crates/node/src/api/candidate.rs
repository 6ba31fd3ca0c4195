//! The candidate policy.

use std::cmp::Reverse;
use std::sync::Arc;

use mitr_client::api::{
    self, ApplyPolicyResponse, DropCandidateRequest, PromotePolicyRequest, ShowCandidateRequest,
    StartCandidateRequest,
};
use mitr_format::Caller;
use mitr_format::CallerKind::{Admin, Auditor};

use super::policy::{BODY, applied};
use super::routes::{Entry, Routes};
use super::shown::{receipt, timestamp};
use crate::error::Error;
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add_as(Entry { body: BODY, ..Entry::of(&[Admin]) }, start);
    routes.add(&[Auditor, Admin], show);
    routes.add(&[Admin], end);
    routes.add(&[Auditor, Admin], promote);
}

async fn start(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: StartCandidateRequest,
) -> Result<ApplyPolicyResponse, Error> {
    applied(node.engine.start_candidate(&admin, request.source, request.files).await?)
}

async fn show(node: Arc<Node>, _: Arc<Caller>, _: ShowCandidateRequest) -> Result<api::Candidate, Error> {
    let candidate = node.engine.state().live().candidate.clone().ok_or(mitr_engine::Error::NoCandidate)?;
    let differences = candidate.differences.into_iter().map(|(difference, seen)| api::Difference {
        tool: difference.tool,
        active: difference.active.name().into(),
        candidate: difference.candidate.name().into(),
        rules: difference.rules,
        calls: seen.count,
        latest: seen.latest.into(),
    });
    let mut differences: Vec<_> = differences.collect();
    differences.sort_by_key(|it| Reverse(it.calls));
    Ok(api::Candidate {
        name: candidate.policy.name.clone(),
        hash: candidate.policy.hash.clone(),
        since: candidate.since,
        started: timestamp(candidate.started),
        compared: candidate.compared,
        differed: candidate.differed,
        skipped: candidate.skipped,
        differences,
    })
}

async fn end(node: Arc<Node>, admin: Arc<Caller>, _: DropCandidateRequest) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.drop_candidate(&admin).await?))
}

async fn promote(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: PromotePolicyRequest,
) -> Result<ApplyPolicyResponse, Error> {
    let PromotePolicyRequest { hash, allow_looser, dry_run } = request;
    applied(node.engine.promote_candidate(&caller, &hash, (allow_looser, dry_run)).await?)
}
