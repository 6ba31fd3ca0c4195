//! The two credentials that are no plain token: a person's session, and an agent's JWT.

use std::sync::Arc;

use mitr_engine::token;
use mitr_format::{Caller, CallerKind, Scope, Time, Version};
use mitr_identity::{Error as Refusal, Identity, Jwt, Provider, digest};

use super::store;
use super::subjects::{self, Address, Standing};
use crate::error::{Class, Error};
use crate::node::Node;
use crate::shares::{Bound, Holder, Share};

type Entered = (Arc<Caller>, Holder, Share);

/// Whether this file, rather than the engine, is to judge a bearer token.
pub(crate) fn is_vouched(node: &Node, bearer: &str) -> bool {
    bearer.contains('.') && node.engine.state().version() > Version::V1
}

/// A plain token, then where its subject's note is.
pub(super) fn new_session(node: &Node, address: &Address) -> String {
    format!("{}.{}.{}", token::make(&node.secrets.cluster_key), address.issuer, address.digest)
}

/// `None` unless this cluster made the token, for a session.
pub(super) fn session_address<'a>(node: &Node, bearer: &'a str) -> Option<Address<'a>> {
    let (plain, rest) = bearer.split_once('.')?;
    let (issuer, digest) = rest.split_once('.')?;
    token::was_made_with(&node.secrets.cluster_key, plain)
        .then(|| Address { issuer, digest: digest.to_owned() })
}

/// The caller, with a credential that lasts until `expires`.
fn until(caller: &Caller, expires: Time) -> Arc<Caller> {
    let mut caller = caller.clone();
    caller.credential.expires = Some(expires);
    Arc::new(caller)
}

fn person(node: &Node, address: &Address, bearer: &str) -> Result<Arc<Caller>, Error> {
    let ended =
        || Error::new(Class::Unauthenticated, "session_ended", "the session has ended; sign in again");
    let mut view = node.engine.peek();
    let Some((subject, Some(caller))) = address.read(&mut view)? else { return Err(ended()) };
    let (own, settings) =
        (digest(bearer), digest(&store::provider(node, address.issuer).ok_or_else(ended)?.settings));
    let session = subject.sessions.iter().find(|it| it.digest == own && it.settings == settings);
    let session = session.filter(|it| it.expires > view.now()).ok_or_else(ended)?;
    // One administrator can freeze alone, and must not lock out the other.
    if caller.kind != CallerKind::Admin && view.freezes().contains(&Scope::Agent(caller.name.clone())) {
        return Err(Error::new(Class::Forbidden, "frozen", "an administrator has frozen this caller"));
    }
    Ok(until(&caller, session.expires))
}

fn provider_of(node: &Node, jwt: &Jwt) -> Result<Arc<Provider>, Refusal> {
    let is_its = |it: &Arc<Provider>| !it.issuer.is_for_people() && jwt.issuer() == Some(&it.issuer.url);
    store::providers(node).into_iter().find(is_its).ok_or(Refusal::Issuer)
}

/// By the issuers and the keys at hand.
fn identify(node: &Node, jwt: &Jwt) -> Result<(Arc<Provider>, Arc<Identity>), Refusal> {
    let provider = provider_of(node, jwt)?;
    provider.agent(jwt, store::seconds(node.engine.now())).map(|identity| (provider, identity))
}

/// After this node's lag, and a rotation of the keys, are ruled out.
async fn identify_afresh(node: &Node, jwt: &Jwt<'_>) -> Result<(Arc<Provider>, Arc<Identity>), Error> {
    let _place = node.admission.stranger(provider_of(node, jwt).as_ref().map_or("", |it| &it.name))?;
    node.engine.catch_up().await?;
    if matches!(identify(node, jwt), Err(Refusal::UnknownKey)) {
        provider_of(node, jwt)?.refreshed().await?;
    }
    Ok(identify(node, jwt)?)
}

fn agent(node: &Node, provider: &Provider, identity: &Identity) -> Option<Arc<Caller>> {
    match subjects::standing(&mut node.engine.peek(), provider, identity) {
        Ok(Standing::Current(_, caller)) => Some(until(&caller, store::time(identity.expires))),
        _ => None,
    }
}

/// Whose bearer token this is, of any sort, by what this node knows now.
pub(crate) fn known_caller(node: &Node, bearer: &str) -> Option<Arc<Caller>> {
    if !is_vouched(node, bearer) {
        return node.engine.caller_with(bearer);
    }
    match session_address(node, bearer) {
        Some(address) => person(node, &address, bearer).ok(),
        None => {
            let (provider, identity) = identify(node, &Jwt::parse(bearer).ok()?).ok()?;
            agent(node, &provider, &identity)
        }
    }
}

/// The place in `bound` is the subject's, however many sessions or JWTs it has.
pub(crate) async fn authenticate(
    node: &Node,
    bearer: &str,
    fresh: bool,
    bound: &Arc<Bound>,
) -> Result<Entered, Error> {
    match session_address(node, bearer) {
        Some(address) => enter_person(node, &address, bearer, fresh, bound).await,
        None => enter_agent(node, &Jwt::parse(bearer)?, fresh, bound).await,
    }
}

fn place(node: &Node, address: &Address, bound: &Arc<Bound>) -> Result<(Holder, Share), Error> {
    let holder = node.admission.holder(address.key().as_bytes());
    bound.take(holder, 1).map(|place| (holder, place))
}

async fn enter_person(
    node: &Node,
    address: &Address<'_>,
    bearer: &str,
    fresh: bool,
    bound: &Arc<Bound>,
) -> Result<Entered, Error> {
    // Until the session is found, the address after the token may be anyone's.
    let mut caller = match person(node, address, bearer) {
        Ok(caller) => caller,
        Err(_) => {
            let _place = node.admission.stranger(bearer.split('.').next().unwrap_or_default())?;
            node.engine.catch_up().await?;
            person(node, address, bearer)?
        }
    };
    let (holder, place) = place(node, address, bound)?;
    if fresh {
        node.engine.catch_up().await?;
        caller = person(node, address, bearer)?;
    }
    Ok((caller, holder, place))
}

async fn enter_agent(node: &Node, jwt: &Jwt<'_>, fresh: bool, bound: &Arc<Bound>) -> Result<Entered, Error> {
    let (mut provider, mut identity) = match identify(node, jwt) {
        Err(refusal) if !refusal.is_final() => Box::pin(identify_afresh(node, jwt)).await?,
        known => known?,
    };
    let (holder, place) = place(node, &Address::of(&provider, &identity), bound)?;
    if fresh {
        node.engine.catch_up().await?;
        (provider, identity) = identify(node, jwt)?;
    }
    if let Some(caller) = agent(node, &provider, &identity) {
        return Ok((caller, holder, place));
    }
    node.admission.pace(holder)?;
    Box::pin(subjects::enrol(node, &provider, &identity)).await?;
    Ok((agent(node, &provider, &identity).ok_or_else(|| node.engine.late())?, holder, place))
}
