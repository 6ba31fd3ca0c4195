//! The policies that have been active. The state knows their records, and the journal has their texts.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_client::api::{
    ApplyPolicyResponse, ListPoliciesRequest, ListPoliciesResponse, PastPolicy, RollBackPolicyRequest,
};
use mitr_engine::NewPolicy;
use mitr_format::Caller;
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::record::PolicyOrigin;
use mitr_gate::Bundle;
use serde::Deserialize;

use super::policy::applied;
use super::routes::Routes;
use crate::error::{Class, Error, unavailable};
use crate::node::Node;

const PAGE_DEFAULT: u32 = 20;
const PAGE_MAX: u32 = 100;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Auditor, Admin], list);
    routes.add(&[Auditor, Admin], roll_back);
}

/// A `policy` record, less its matrix.
#[derive(Deserialize)]
struct Recorded {
    ts: String,
    by: String,
    name: String,
    source: String,
    #[serde(default)]
    schemas: BTreeMap<String, String>,
    #[serde(default)]
    promoted: bool,
    rollback_to: Option<u64>,
}

async fn recorded(node: &Node, seq: u64) -> Result<Recorded, Error> {
    // The state takes a record a moment before the journal's file does.
    let mut head = node.replica.store.head.subscribe();
    node.engine.in_time(async { head.wait_for(|head| head.records > seq).await.is_ok() }).await?;
    let read = node.with_index(move |index| Ok(serde_json::from_str(&index.line(seq)?))).await?;
    read.map_err(unavailable)
}

async fn list(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ListPoliciesRequest,
) -> Result<ListPoliciesResponse, Error> {
    let hashes = node.engine.state().live().policy_hashes.clone();
    let limit = request.limit.unwrap_or(PAGE_DEFAULT).clamp(1, PAGE_MAX) as usize;
    let older = hashes.range(..=request.from.unwrap_or(u64::MAX)).rev().take(limit + 1);
    let mut policies: Vec<_> = older
        .map(|(seq, hash)| PastPolicy { seq: *seq, hash: hash.to_string(), ..PastPolicy::default() })
        .collect();
    let next = policies.get(limit).map(|policy| policy.seq);
    policies.truncate(limit);
    for policy in &mut policies {
        if let Ok(Recorded { ts, by, name, promoted, rollback_to, .. }) = recorded(&node, policy.seq).await {
            (policy.ts, policy.by, policy.name) = (Some(ts), Some(by), Some(name));
            (policy.promoted, policy.rollback_to) = (promoted, rollback_to);
        }
    }
    Ok(ListPoliciesResponse { policies, next })
}

async fn roll_back(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: RollBackPolicyRequest,
) -> Result<ApplyPolicyResponse, Error> {
    let RollBackPolicyRequest { seq, allow_looser, dry_run } = request;
    let hash = node.engine.state().live().policy_hashes.get(&seq).cloned().ok_or_else(|| {
        let message = format!("record {seq} activated no policy; `mitr policy history` lists those that did");
        Error::new(Class::NotFound, "no_such_policy", message)
    })?;
    let Recorded { source, schemas, .. } = recorded(&node, seq).await.map_err(|error| Error {
        message: format!("record {seq} cannot be read, so apply that policy from its file: {error}"),
        ..error
    })?;
    let bundle = Bundle { file: String::new(), source, schemas };
    if bundle.hash() != *hash {
        return Err(unavailable(format!(
            "record {seq} on this node does not hold the policy that it activated"
        )));
    }
    let origin = PolicyOrigin { promoted: false, rollback_to: Some(seq) };
    let new = NewPolicy { source: bundle.source, files: bundle.schemas, allow_looser, dry_run, origin };
    applied(node.engine.apply_policy(&caller, new).await?)
}
