//! The active policy.

use std::sync::Arc;

use mitr_client::api::{self, ApplyPolicyRequest, ApplyPolicyResponse, ShowPolicyRequest};
use mitr_client::{Error, ErrorKind};
use mitr_gate::{Bundle, Loaded};
use mitr_state::CallerKind::{Admin, Auditor};
use mitr_state::{Caller, Limit};

use super::routes::Entry;
use super::{Routes, blocking, from_gate, internal};
use crate::node::Node;
use crate::record;

pub(super) fn routes(routes: &mut Routes) {
    // JSON may write a byte of the source as six.
    routes.add_as(Entry { body: (Limit::PolicyBytes, 6), ..Entry::of(&[Admin]) }, apply);
    routes.add(&[Auditor, Admin], show);
}

async fn apply(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: ApplyPolicyRequest,
) -> Result<ApplyPolicyResponse, Error> {
    let ApplyPolicyRequest { source, files, allow_looser, dry_run } = request;
    let (active, settings) = (node.policy().await?, node.state.read().settings().clone());
    if source.len() + files.values().map(String::len).sum::<usize>() > settings.size(Limit::PolicyBytes) {
        return Err(from_gate(mitr_gate::Error::OverLimit(
            Limit::PolicyBytes,
            settings.value(Limit::PolicyBytes),
        )));
    }
    let compared = active.clone();
    let (act, mut response) = blocking(move || {
        let bundle = Bundle::gather("policy.yaml", &source, |name| files.get(name).cloned());
        let loaded =
            Loaded::new(bundle, &settings).map_err(|why| ErrorKind::Malformed.error("bad_policy", why))?;
        let diff = mitr_solver::diff(compared.policy(), loaded.policy());
        let response = ApplyPolicyResponse {
            name: loaded.policy().name().into(),
            hash: loaded.policy().hash().into(),
            seq: None,
            looser: !diff.is_safe(),
            diff: serde_json::to_string(&diff).map_err(internal)?,
            diff_text: diff.to_string(),
        };
        Ok((record::policy(&loaded), response))
    })
    .await?;
    if dry_run {
        return Ok(response);
    }
    if response.looser && !allow_looser {
        let message = "this policy is looser than the active one, or cannot be proved not to be; \
            see the difference with dry_run, and apply it with allow_looser";
        return Err(ErrorKind::Conflict.error("looser", message));
    }
    let applied = node.change_by(&admin, |view| {
        let hash = view.policy().map(|stored| stored.hash.clone());
        if !allow_looser && hash.is_none_or(|hash| hash != active.policy().hash()) {
            return Err(ErrorKind::Conflict
                .error("policy_changed", "another policy was applied meanwhile; try again"));
        }
        Ok(act.clone())
    });
    response.seq = Some(applied.await?.seq);
    Ok(response)
}

async fn show(node: Arc<Node>, _: Arc<Caller>, _: ShowPolicyRequest) -> Result<api::Policy, Error> {
    let loaded = node.policy().await?;
    let (policy, bundle) = (loaded.policy(), loaded.policy().bundle());
    let (source, files) = (bundle.source.clone(), bundle.schemas.clone());
    Ok(api::Policy { name: policy.name().into(), hash: policy.hash().into(), source, files })
}
