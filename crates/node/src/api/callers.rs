//! Callers and their tokens.

use std::sync::Arc;

use mitr_client::api::{
    self, CreateTokenRequest, CreateTokenResponse, ListTokensRequest, ListTokensResponse, RevokeTokenRequest,
    WhoAmIRequest,
};
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{Caller, CallerKind};

use super::routes::Routes;
use super::shown::receipt;
use crate::error::{Error, malformed};
use crate::node::Node;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(CallerKind::ALL, who_am_i);
    routes.add(&[Admin], create);
    routes.add(&[Auditor, Admin], list);
    routes.add(&[Admin], revoke);
}

fn shown(caller: &Caller) -> api::Caller {
    let (name, kind, attrs) = (caller.name.clone(), caller.kind.name().into(), caller.attrs.clone());
    api::Caller { name, kind, attrs, may_confirm: caller.may_confirm.then_some(true) }
}

async fn who_am_i(_: Arc<Node>, caller: Arc<Caller>, _: WhoAmIRequest) -> Result<api::Caller, Error> {
    Ok(shown(&caller))
}

async fn create(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: CreateTokenRequest,
) -> Result<CreateTokenResponse, Error> {
    let CreateTokenRequest { name, kind, attrs, may_confirm } = request;
    let kind = CallerKind::ALL.iter().copied().find(|known| known.name() == kind);
    let kind = kind.ok_or_else(|| malformed("`kind` must be agent, signer, auditor or admin"))?;
    let (token, created) =
        node.engine.create_token(&admin, name, kind, &attrs, may_confirm == Some(true)).await?;
    Ok(CreateTokenResponse { seq: created.seq, token })
}

async fn list(
    node: Arc<Node>,
    reader: Arc<Caller>,
    _: ListTokensRequest,
) -> Result<ListTokensResponse, Error> {
    Ok(ListTokensResponse { callers: node.engine.callers(&reader)?.iter().map(shown).collect() })
}

async fn revoke(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RevokeTokenRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.revoke_token(&admin, &request.name).await?))
}
