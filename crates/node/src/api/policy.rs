//! The active policy.

use std::sync::Arc;

use mitr_client::api::{self, ApplyPolicyRequest, ApplyPolicyResponse, ShowPolicyRequest};
use mitr_engine::{Applied, NewPolicy};
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{Caller, Limit};
use mitr_gate::Loaded;

use super::routes::{Entry, Routes};
use crate::error::{Error, internal};
use crate::node::Node;

/// JSON may write a byte of the source as six.
pub(super) const BODY: (Limit, u64) = (Limit::PolicyBytes, 6);

pub(super) fn routes(routes: &mut Routes) {
    routes.add_as(Entry { body: BODY, ..Entry::of(&[Auditor, Admin]) }, apply);
    routes.add(&[Auditor, Admin], show);
}

async fn apply(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: ApplyPolicyRequest,
) -> Result<ApplyPolicyResponse, Error> {
    let ApplyPolicyRequest { source, files, allow_looser, dry_run } = request;
    let new = NewPolicy { source, files, allow_looser, dry_run, origin: Default::default() };
    applied(node.engine.apply_policy(&caller, new).await?)
}

pub(super) fn applied(Applied { name, hash, seq, diff }: Applied) -> Result<ApplyPolicyResponse, Error> {
    let (looser, diff, diff_text) = match diff {
        Ok(diff) => (!diff.is_safe(), serde_json::to_string(&diff).map_err(internal)?, diff.to_string()),
        Err(why) => (true, String::new(), format!("There is nothing to compare it with, since {why}")),
    };
    Ok(ApplyPolicyResponse { name, hash, seq, looser, diff, diff_text })
}

async fn show(node: Arc<Node>, _: Arc<Caller>, _: ShowPolicyRequest) -> Result<api::Policy, Error> {
    let stored = node.engine.state().policy().cloned().ok_or(mitr_engine::Error::Starting)?;
    let bundle = Loaded::bundle_of(&stored)?;
    Ok(api::Policy {
        name: stored.name.clone(),
        hash: stored.hash.clone(),
        source: bundle.source,
        files: bundle.schemas,
    })
}
