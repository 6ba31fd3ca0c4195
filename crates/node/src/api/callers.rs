//! Callers, their tokens and their keys.

use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    self, CreateTokenRequest, CreateTokenResponse, EnrolKeyRequest, EnrolKeyResponse, ListKeysRequest,
    ListKeysResponse, ListTokensRequest, ListTokensResponse, RevokeKeyRequest, RevokeTokenRequest,
    RotateTokenRequest, RotateTokenResponse, WhoAmIRequest,
};
use mitr_engine::{Issued, Key, ListedKey, NewCaller, NewRotation};
use mitr_format::CallerKind::{Admin, Auditor, Signer};
use mitr_format::{Caller, CallerKind};

use super::routes::Routes;
use super::shown::{receipt, timestamp};
use crate::error::{Error, malformed};
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(CallerKind::ALL, who_am_i);
    routes.add(&[Admin], create);
    routes.add(&[Auditor, Admin], list);
    routes.add(&[Admin], revoke);
    routes.add(CallerKind::ALL, rotate);
    routes.add(&[Signer, Admin], enrol);
    routes.add(&[Signer, Auditor, Admin], list_keys);
    routes.add(&[Signer, Admin], revoke_key);
}

fn shown(caller: &Caller) -> api::Caller {
    let (name, kind, attrs) = (caller.name.clone(), caller.kind.name().into(), caller.attrs.clone());
    api::Caller {
        name,
        kind,
        attrs,
        may_confirm: caller.may_confirm.then_some(true),
        issuer: caller.issuer.clone(),
        expires: caller.credential.expires.map(timestamp),
        ..Default::default()
    }
}

async fn who_am_i(_: Arc<Node>, caller: Arc<Caller>, _: WhoAmIRequest) -> Result<api::Caller, Error> {
    Ok(shown(&caller))
}

async fn create(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: CreateTokenRequest,
) -> Result<CreateTokenResponse, Error> {
    let CreateTokenRequest { name, kind, attrs, may_confirm, expires_s } = request;
    let kind = CallerKind::ALL.iter().copied().find(|known| known.name() == kind);
    let kind = kind.ok_or_else(|| malformed("`kind` must be agent, signer, auditor or admin"))?;
    let (may_confirm, lifetime) = (may_confirm == Some(true), expires_s.map(Duration::from_secs));
    let new = NewCaller { name, kind, attrs, may_confirm, lifetime };
    let Issued { token, seq, hold } = node.engine.create_token(&admin, new).await?;
    Ok(CreateTokenResponse { token, seq: seq.unwrap_or_default(), hold: hold.map(|id| id.to_string()) })
}

async fn rotate(
    node: Arc<Node>,
    asker: Arc<Caller>,
    request: RotateTokenRequest,
) -> Result<RotateTokenResponse, Error> {
    let RotateTokenRequest { name, overlap_s, expires_s, id } = request;
    let overlap = overlap_s.ok_or_else(|| malformed("give `overlap_s`: how long the old token goes on"))?;
    let (overlap, lifetime) = (Duration::from_secs(overlap), expires_s.map(Duration::from_secs));
    let Issued { token, seq, hold } =
        node.engine.rotate_token(&asker, NewRotation { name, overlap, lifetime, id }).await?;
    Ok(RotateTokenResponse { token, seq, hold: hold.map(|id| id.to_string()) })
}

async fn list(
    node: Arc<Node>,
    reader: Arc<Caller>,
    _: ListTokensRequest,
) -> Result<ListTokensResponse, Error> {
    let now = node.engine.now();
    let callers = node.engine.callers(&reader)?.into_iter().map(|(caller, last_use)| api::Caller {
        issued: caller.credential.issued.map(timestamp),
        last_used: last_use.map(timestamp),
        overlap_until: caller.credential.previous.map(|(_, end)| end).filter(|end| *end > now).map(timestamp),
        ..shown(&caller)
    });
    Ok(ListTokensResponse { callers: callers.collect() })
}

async fn revoke(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RevokeTokenRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.revoke_token(&admin, &request.name).await?))
}

async fn enrol(
    node: Arc<Node>,
    holder: Arc<Caller>,
    request: EnrolKeyRequest,
) -> Result<EnrolKeyResponse, Error> {
    let EnrolKeyRequest { algorithm, public_key, origin, credential } = request;
    let key = Key { algorithm, public_key, origin, credential };
    let (seq, hold) = match node.engine.enrol(&holder, &key).await {
        Err(mitr_engine::Error::Waits(hold)) => (None, Some(hold.to_string())),
        enrolled => (Some(enrolled?.seq), None),
    };
    Ok(EnrolKeyResponse { id: key.id(), seq, hold })
}

async fn list_keys(
    node: Arc<Node>,
    reader: Arc<Caller>,
    _: ListKeysRequest,
) -> Result<ListKeysResponse, Error> {
    let keys = node.engine.keys(&reader)?.into_iter().map(|ListedKey { id, holder, key, enrolled }| {
        let Key { algorithm, public_key, origin, credential } = key;
        api::Key { id, name: holder, algorithm, public_key, origin, credential, created: timestamp(enrolled) }
    });
    Ok(ListKeysResponse { keys: keys.collect() })
}

async fn revoke_key(
    node: Arc<Node>,
    caller: Arc<Caller>,
    request: RevokeKeyRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.revoke_key(&caller, &request.id).await?))
}
