//! Callers and their tokens.

use std::sync::Arc;

use mitr_client::api::{
    self, CreateTokenRequest, CreateTokenResponse, ListTokensRequest, ListTokensResponse, RevokeTokenRequest,
    WhoAmIRequest,
};
use mitr_client::{Error, ErrorKind};
use mitr_state::CallerKind::{Admin, Agent, Auditor};
use mitr_state::{Caller, CallerKind, Change, Limit};
use serde_json::{Value, json};

use super::{Routes, from_gate, malformed, receipt};
use crate::node::Node;
use crate::record::{self, act};
use crate::token;

const ATTRS_BYTES_MAX: usize = 64 << 10;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(CallerKind::ALL, who_am_i);
    routes.add(&[Admin], create);
    routes.add(&[Auditor, Admin], list);
    routes.add(&[Admin], revoke);
}

fn shown(caller: &Caller) -> api::Caller {
    api::Caller { name: caller.name.clone(), kind: caller.kind.name().into(), attrs: caller.attrs.clone() }
}

/// For a name that an administrator gives.
pub(super) fn check_name(node: &Node, what: &str, name: &str) -> Result<(), Error> {
    let bytes_max = node.limit(Limit::NameBytes);
    if name.len() as u64 > bytes_max {
        return Err(from_gate(mitr_gate::Error::OverLimit(Limit::NameBytes, bytes_max)));
    }
    if name.is_empty() {
        return Err(malformed(format!("`{what}` is empty")));
    }
    Ok(())
}

async fn who_am_i(_: Arc<Node>, caller: Arc<Caller>, _: WhoAmIRequest) -> Result<api::Caller, Error> {
    Ok(shown(&caller))
}

async fn create(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: CreateTokenRequest,
) -> Result<CreateTokenResponse, Error> {
    let CreateTokenRequest { name, kind, attrs } = request;
    check_name(&node, "name", &name)?;
    if name.trim() != name || name.contains(char::is_control) {
        return Err(malformed("a caller's name has no control characters, and no spaces at its ends"));
    }
    let kind = CallerKind::ALL.iter().copied().find(|known| known.name() == kind);
    let kind = kind.ok_or_else(|| malformed("`kind` must be agent, signer, auditor or admin"))?;
    let attrs = if attrs.is_empty() { "{}".into() } else { attrs };
    if attrs.len() > ATTRS_BYTES_MAX {
        return Err(ErrorKind::TooLarge
            .error("attrs_bytes", format!("attributes hold at most {ATTRS_BYTES_MAX} bytes")));
    }
    // This also refuses a repeated key, which the next line would let pass.
    mitr_gate::screened(&attrs).map_err(from_gate)?;
    let Ok(Value::Object(object)) = serde_json::from_str(&attrs) else {
        return Err(malformed("`attrs` must be a JSON object"));
    };
    if kind == Agent {
        node.policy().await?.check_attrs(&attrs).map_err(from_gate)?;
    } else if object.get("role").is_some_and(|role| !role.is_string()) {
        return Err(malformed("`role` must be a text"));
    }
    let token = token::make(&node.cluster_key);
    let (label, attrs) = (node.gate.label(&name).into_owned(), Value::Object(object).to_string());
    let caller = Caller { name, label, kind, attrs, token_sha256: token::hash(&token) };
    let created = node.change_by(&admin, |view| match view.caller(&caller.name) {
        Some(_) => Err(ErrorKind::Conflict
            .error("name_taken", "a caller has this name; revoke it first, or pick another")),
        None => record::caller(caller.clone()),
    });
    Ok(CreateTokenResponse { seq: created.await?.seq, token })
}

async fn list(
    node: Arc<Node>,
    reader: Arc<Caller>,
    _: ListTokensRequest,
) -> Result<ListTokensResponse, Error> {
    let mut callers: Vec<api::Caller> = node.state.read().callers().map(|caller| shown(caller)).collect();
    // An auditor sees no more than the journal shows.
    for caller in callers.iter_mut().filter(|_| reader.kind == Auditor) {
        caller.name = node.gate.label(&caller.name).into_owned();
        caller.attrs = mitr_gate::screened(&caller.attrs).map_err(from_gate)?;
    }
    Ok(ListTokensResponse { callers })
}

async fn revoke(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RevokeTokenRequest,
) -> Result<api::Receipt, Error> {
    let revoked = node.change_by(&admin, |view| {
        let caller = view.caller(&request.name).ok_or_else(no_such_caller)?;
        if caller.kind == Admin && view.callers().iter().filter(|other| other.kind == Admin).count() == 1 {
            return Err(ErrorKind::Conflict
                .error("last_admin", "this is the last administrator; create another first"));
        }
        Ok(act(Change::RevokeCaller(caller.name.clone()), &json!({"event": "revoke", "name": caller.label})))
    });
    revoked.await.map(receipt)
}

pub(super) fn no_such_caller() -> Error {
    ErrorKind::NotFound.error("no_such_caller", "no caller has this name; `mitr token list` shows them")
}
