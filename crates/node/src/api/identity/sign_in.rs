//! People's sessions. A session is the cluster's own, so it outlasts an outage of the provider that began it.

use std::sync::Arc;

use mitr_client::api::{
    FinishSignInRequest, FinishSignInResponse, ListSignInsRequest, ListSignInsResponse, SignOutRequest,
    SignOutResponse, StartSignInRequest, StartSignInResponse,
};
use mitr_engine::act::Act;
use mitr_format::{Caller, Change};
use mitr_identity::{Provider, Ticket, digest};
use serde_json::{Value, json};

use super::credentials::{new_session, session_address};
use super::store::{self, no_such_issuer};
use super::subjects::{self, Address, Session, Standing, Subject};
use crate::api::routes::Routes;
use crate::error::{Error, internal};
use crate::node::Node;

/// For one person. One more ends the oldest.
const SESSIONS_MAX: usize = 8;

pub(crate) fn routes(routes: &mut Routes) {
    routes.add_open(list);
    routes.add_open(start);
    routes.add_open(finish);
    routes.add_open(sign_out);
}

async fn list(node: Arc<Node>, _: ListSignInsRequest) -> Result<ListSignInsResponse, Error> {
    let providers = store::providers(&node).into_iter().filter(|provider| provider.issuer.is_for_people());
    Ok(ListSignInsResponse { issuers: providers.map(|provider| provider.name.clone()).collect() })
}

async fn provider(node: &Node, name: &str) -> Result<Arc<Provider>, Error> {
    node.engine.catch_up().await?;
    store::provider(node, name).ok_or_else(no_such_issuer)
}

async fn start(node: Arc<Node>, request: StartSignInRequest) -> Result<StartSignInResponse, Error> {
    let (url, ticket) = provider(&node, &request.issuer).await?.start_sign_in(&request.redirect_uri).await?;
    Ok(StartSignInResponse { url: url.into(), state: ticket.state(), ticket: ticket.to_string() })
}

fn with_sessions(
    address: &Address,
    subject: &Subject,
    caller: &Caller,
    record: &Value,
) -> Result<Option<Act>, Error> {
    let change = Change::Note { kind: "sign_in".into(), set: vec![address.note(subject)?] };
    Ok(Some(Act::new(change, record).by(&caller.label)))
}

async fn finish(node: Arc<Node>, request: FinishSignInRequest) -> Result<FinishSignInResponse, Error> {
    let ticket: Ticket = request.ticket.parse()?;
    let provider = provider(&node, &ticket.issuer).await?;
    let identity =
        provider.finish_sign_in(&ticket, &request.answer, store::seconds(node.engine.now())).await?;
    subjects::enrol(&node, &provider, &identity).await?;

    let address = Address::of(&provider, &identity);
    let expires = store::time(store::seconds(node.engine.now()) + 1).after(provider.issuer.session_length());
    let mut response = FinishSignInResponse {
        token: new_session(&node, &address),
        expires: jiff::Timestamp::from_microsecond(expires.0).map_err(internal)?.to_string(),
        ..Default::default()
    };
    let record = json!({"event": "begin", "issuer": provider.name, "expires": response.expires});
    let opened = subjects::change(&node, |view| {
        let Standing::Current(mut subject, caller) = subjects::standing(view, &provider, &identity)? else {
            return Err(mitr_identity::Error::OtherSignIn.into());
        };
        subject.sessions.retain(|session| session.expires > view.now());
        subject.sessions.drain(..subject.sessions.len().saturating_sub(SESSIONS_MAX - 1));
        subject.sessions.push(Session {
            digest: digest(&response.token),
            settings: digest(&provider.settings),
            expires,
        });
        (response.name, response.kind) = (caller.name.clone(), caller.kind.name().into());
        with_sessions(&address, &subject, &caller, &record)
    });
    opened.await.map(|()| response)
}

async fn sign_out(node: Arc<Node>, request: SignOutRequest) -> Result<SignOutResponse, Error> {
    let Some(address) = session_address(&node, &request.token) else { return Ok(SignOutResponse {}) };
    let own = digest(&request.token);
    let ended = subjects::change(&node, |view| {
        let Some((mut subject, Some(caller))) = address.read(view)? else { return Ok(None) };
        let Some(place) = subject.sessions.iter().position(|session| session.digest == own) else {
            return Ok(None);
        };
        subject.sessions.remove(place);
        with_sessions(&address, &subject, &caller, &json!({"event": "end", "issuer": address.issuer}))
    });
    ended.await.map(|()| SignOutResponse {})
}
