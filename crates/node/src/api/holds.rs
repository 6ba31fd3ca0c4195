//! The R3 queue.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use mitr_client::api::{
    self, ListHoldsRequest, ListHoldsResponse, RejectHoldRequest, RevokeHoldRequest, ShowHoldRequest,
    SignHoldRequest,
};
use mitr_engine::Proof;
use mitr_format::CallerKind::{Admin, Agent, Auditor, Signer};
use mitr_format::{Caller, CallerKind, Hold, HoldId};

use super::routes::Routes;
use super::shown::{receipt, timestamp};
use crate::error::{Error, internal, malformed};
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(CallerKind::ALL, list);
    routes.add(CallerKind::ALL, show);
    routes.add(&[Signer, Admin], sign);
    routes.add(&[Signer, Admin], reject);
    routes.add(&[Agent, Admin], revoke);
}

fn parse(id: &str) -> Result<HoldId, Error> {
    Ok(id.parse().map_err(|_| mitr_gate::Error::NoSuchHold)?)
}

async fn shown(node: &Node, hold: Hold, caller: &Arc<Caller>) -> Result<api::Hold, Error> {
    let signing = node.engine.signing(caller, &hold).await?;
    let hold = node.engine.as_shown_to(caller, hold).await?;
    let mut violated: Vec<api::Violation> = serde_json::from_str(&hold.call.violated).map_err(internal)?;
    // An auditor sees no more than the journal shows.
    let raw = |text: &String| if caller.kind == Auditor { String::new() } else { text.clone() };
    if caller.kind == Auditor {
        violated
            .iter_mut()
            .for_each(|violation| (violation.actual, violation.condition) = Default::default());
    }
    let signatures = hold.signatures.iter().chain(&hold.by_nodes).map(|signature| api::Signature {
        signer: signature.signer.clone(),
        role: signature.role.clone(),
        time: timestamp(signature.time),
        key: hold.keys.get(&signature.signer).cloned(),
    });
    Ok(api::Hold {
        id: hold.id.to_string(),
        agent: hold.session.agent.clone(),
        session: hold.session.name.clone(),
        tool: hold.tool.clone(),
        args: raw(&hold.call.args),
        context: raw(&hold.call.context),
        tier: hold.call.tier.to_string(),
        ready: hold.is_ready(),
        needs: hold.call.needs.0.clone(),
        violated,
        signatures: signatures.collect(),
        created: timestamp(hold.created),
        expires: timestamp(hold.expires),
        targets: raw(&hold.call.targets),
        reason: Some(raw(&hold.call.reason)).filter(|reason| !reason.is_empty()),
        change: hold.change.as_ref().map(|held| held.change.kind().into()),
        ask_again: hold.change.as_ref().and_then(|held| held.is_asked_again.then_some(true)),
        key_required: signing.as_ref().and_then(|signing| signing.needs_key.then_some(true)),
        statement: signing.map(|signing| signing.statement),
    })
}

async fn list(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: ListHoldsRequest,
) -> Result<ListHoldsResponse, Error> {
    let after = request.after.as_deref().map(|id| id.parse().map_err(malformed)).transpose()?;
    let page = node.engine.holds(&caller, after).await?;
    let next = page.holds.last().filter(|_| page.has_more).map(|last| last.id.to_string());
    let holds = try_join_all(page.holds.into_iter().map(|hold| shown(&node, hold, &caller))).await?;
    Ok(ListHoldsResponse { holds, next })
}

async fn show(node: Arc<Node>, caller: Arc<Caller>, request: ShowHoldRequest) -> Result<api::Hold, Error> {
    let holder = node.admission.holder(&caller.token_sha256);
    let _waiting = (request.wait_ms > 0).then(|| node.admission.hold_waits.take(holder, 1)).transpose()?;
    let wait = Duration::from_millis(request.wait_ms.into());
    shown(&node, node.engine.hold(&caller, parse(&request.hold)?, wait).await?, &caller).await
}

async fn sign(node: Arc<Node>, signer: Arc<Caller>, request: SignHoldRequest) -> Result<api::Hold, Error> {
    let proof = request.proof.map(|api::KeyProof { key, signature, authenticator_data, client_data }| {
        Proof { key, signature, authenticator_data, client_data }
    });
    shown(&node, node.engine.sign_with(&signer, parse(&request.hold)?, proof.as_ref()).await?, &signer).await
}

async fn reject(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: RejectHoldRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.reject(&caller, parse(&request.hold)?, request.reason.as_deref()).await?))
}

async fn revoke(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: RevokeHoldRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.withdraw(&caller, parse(&request.hold)?).await?))
}
