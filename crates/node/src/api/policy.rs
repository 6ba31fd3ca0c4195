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
    let new = NewPolicy { source, files, allow_looser, dry_run };
    let Applied { name, hash, seq, diff } = node.engine.apply_policy(&admin, new).await?;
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
