//! The R3 queue.

use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    self, ListHoldsRequest, ListHoldsResponse, RejectHoldRequest, RevokeHoldRequest, ShowHoldRequest,
    SignHoldRequest,
};
use mitr_client::{Error, ErrorKind};
use mitr_gate::Loaded;
use mitr_state::CallerKind::{Admin, Agent, Auditor, Signer};
use mitr_state::{Caller, CallerKind, Change, Hold, HoldId, View};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Routes, blocking, from_gate, internal, malformed, receipt, timestamp};
use crate::commit::still_valid;
use crate::node::Node;
use crate::record::act;

const PAGE_HOLDS_MAX: usize = 200;
const PAGE_BYTES: usize = 2 << 20;
const WAIT_MAX: Duration = Duration::from_secs(60);
const WAIT_STEP: Duration = Duration::from_millis(50);
const REASON_BYTES_MAX: usize = 1024;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(CallerKind::ALL, list);
    routes.add(CallerKind::ALL, show);
    routes.add(&[Signer], sign);
    routes.add(&[Signer, Admin], reject);
    routes.add(&[Agent, Admin], revoke);
}

fn no_such_hold() -> Error {
    from_gate(mitr_gate::Error::NoSuchHold)
}

/// An open hold that is the caller's business. Another agent's is not even said to exist.
fn find(view: &mut View, loaded: &Loaded, caller: &Caller, id: HoldId) -> Result<Hold, Error> {
    let hold = view.hold(id).filter(|hold| hold.expires > view.now()).ok_or_else(no_such_hold)?;
    match caller.kind {
        Agent if hold.session.agent != caller.name => Err(no_such_hold()),
        Signer => {
            let agent = view.caller(&hold.session.agent).ok_or_else(no_such_hold)?;
            if !loaded.may_sign(caller, &hold, &agent, view.now()) {
                return Err(
                    ErrorKind::Forbidden.error("may_not_sign", "the policy does not let you sign this hold")
                );
            }
            Ok(hold)
        }
        _ => Ok(hold),
    }
}

/// As [`find`], with a guard on the policy whose `may_sign` was asked.
fn find_guarded(view: &mut View, loaded: &Loaded, caller: &Caller, id: HoldId) -> Result<Hold, Error> {
    if view.policy().is_none_or(|stored| stored.hash != loaded.policy().hash()) {
        return Err(
            ErrorKind::Unavailable.error("policy_changed", "the policy has just changed; send it again")
        );
    }
    find(view, loaded, caller, id)
}

fn peek(node: &Node) -> View<'_> {
    let now = node.now();
    View::new(&node.state, now, now)
}

fn parse(id: &str) -> Result<HoldId, Error> {
    id.parse().map_err(|_| no_such_hold())
}

fn shown(hold: &Hold, caller: &Caller) -> Result<api::Hold, Error> {
    let needs = serde_json::from_str(&hold.call.needs).map_err(internal)?;
    let mut violated: Vec<api::Violation> = serde_json::from_str(&hold.call.violated).map_err(internal)?;
    // An auditor sees no more than the journal shows.
    let raw = |text: &String| if caller.kind == Auditor { String::new() } else { text.clone() };
    if caller.kind == Auditor {
        violated
            .iter_mut()
            .for_each(|violation| (violation.actual, violation.condition) = Default::default());
    }
    let signatures = hold.signatures.iter().map(|signature| api::Signature {
        signer: signature.signer.clone(),
        role: signature.role.clone(),
        time: timestamp(signature.time),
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
        needs,
        violated,
        signatures: signatures.collect(),
        created: timestamp(hold.created),
        expires: timestamp(hold.expires),
    })
}

async fn list(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: ListHoldsRequest,
) -> Result<ListHoldsResponse, Error> {
    let after = request.after.as_deref().map(|id| id.parse::<HoldId>().map_err(malformed)).transpose()?;
    let loaded = node.policy().await?;
    blocking(move || {
        let ids: Vec<HoldId> =
            node.state.read().holds().map(|hold| hold.id).filter(|id| Some(*id) > after).collect();
        let (mut page, mut bytes) = (ListHoldsResponse::default(), 0);
        for hold in ids.into_iter().filter_map(|id| find(&mut peek(&node), &loaded, &caller, id).ok()) {
            if page.holds.len() >= PAGE_HOLDS_MAX || bytes >= PAGE_BYTES {
                page.next = page.holds.last().map(|last| last.id.clone());
                break;
            }
            bytes += hold.call.args.len() + hold.call.context.len();
            page.holds.push(shown(&hold, &caller)?);
        }
        Ok(page)
    })
    .await
}

async fn show(node: Arc<Node>, caller: Arc<Caller>, request: ShowHoldRequest) -> Result<api::Hold, Error> {
    let (id, loaded) = (parse(&request.hold)?, node.policy().await?);
    let mut hold = find(&mut peek(&node), &loaded, &caller, id)?;
    let until = Instant::now() + Duration::from_millis(request.wait_ms.into()).min(WAIT_MAX);
    let _waiting = (request.wait_ms > 0).then(|| node.admission.admit_hold_wait()).transpose()?;
    while !hold.is_ready() && Instant::now() < until {
        sleep(WAIT_STEP).await;
        let mut view = peek(&node);
        still_valid(&mut view, &caller)?;
        hold = view.hold(id).filter(|hold| hold.expires > view.now()).ok_or_else(no_such_hold)?;
    }
    shown(&hold, &caller)
}

async fn sign(node: Arc<Node>, signer: Arc<Caller>, request: SignHoldRequest) -> Result<api::Hold, Error> {
    let (id, loaded) = (parse(&request.hold)?, node.policy().await?);
    let attrs: Value = serde_json::from_str(&signer.attrs).map_err(internal)?;
    let role = attrs.get("role").and_then(Value::as_str);
    let mut hold = find(&mut peek(&node), &loaded, &signer, id)?;
    if hold.signatures.iter().all(|signature| signature.signer != signer.name) {
        node.change_by(&signer, |view| {
            hold = find_guarded(view, &loaded, &signer, id)?;
            let mut record = json!({"event": "sign", "hold": id.to_string()});
            if let (Some(role), Some(record)) = (role, record.as_object_mut()) {
                record.insert("role".into(), node.gate.label(role).into());
            }
            Ok(act(
                Change::Sign { hold: id, signer: signer.name.clone(), role: role.map(Into::into) },
                &record,
            ))
        })
        .await?;
    }
    // Its agent may have used it up already.
    if hold.signatures.iter().all(|signature| signature.signer != signer.name) {
        let signature = mitr_state::Signature {
            signer: signer.name.clone(),
            role: role.map(Into::into),
            time: node.now(),
        };
        hold.signatures.push(signature);
    }
    shown(
        &peek(&node).hold(id).filter(|now| now.signatures.len() >= hold.signatures.len()).unwrap_or(hold),
        &signer,
    )
}

async fn reject(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: RejectHoldRequest,
) -> Result<api::Receipt, Error> {
    if request.reason.as_ref().is_some_and(|reason| reason.len() > REASON_BYTES_MAX) {
        return Err(ErrorKind::TooLarge
            .error("reason_bytes", format!("a reason holds at most {REASON_BYTES_MAX} bytes")));
    }
    close(&node, &caller, &request.hold, "reject", request.reason).await
}

async fn revoke(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: RevokeHoldRequest,
) -> Result<api::Receipt, Error> {
    close(&node, &caller, &request.hold, "revoke", None).await
}

async fn close(
    node: &Arc<Node>,
    caller: &Caller,
    id: &str,
    event: &str,
    reason: Option<String>,
) -> Result<api::Receipt, Error> {
    let (id, loaded) = (parse(id)?, node.policy().await?);
    let reason =
        reason.map(|reason| mitr_gate::screened(&Value::from(reason).to_string()).map_err(from_gate));
    let reason = reason.transpose()?.map(|json| format!(r#","reason":{json}"#)).unwrap_or_default();
    let closed = node.change_by(caller, |view| {
        find_guarded(view, &loaded, caller, id)?;
        Ok((Change::CloseHold(id), format!(r#""event":"{event}","hold":"{id}"{reason}"#)))
    });
    closed.await.map(receipt)
}
