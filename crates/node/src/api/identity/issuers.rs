//! Setting issuers up. Each change is an administrator's, so a second one may have to sign it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mitr_client::api::{
    self, AddIssuerRequest, FindIssuersRequest, FindIssuersResponse, ListIssuersRequest, ListIssuersResponse,
    ReadmitRequest, RemoveIssuerRequest,
};
use mitr_engine::Error as EngineError;
use mitr_engine::act::Act;
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{Caller, Change, Version, issuer_note};
use mitr_identity::Issuer;
use mitr_state::State;
use serde_json::json;
use tokio::time::sleep;

use super::store::{self, no_such_issuer};
use super::subjects::{self, Address};
use crate::api::routes::Routes;
use crate::api::shown::receipt;
use crate::error::{Class, Error, internal, malformed};
use crate::node::Node;

const ISSUERS_MAX: usize = 32;
const SECRET_BYTES_MAX: usize = 1024;
const FOLLOW_PERIOD: Duration = Duration::from_millis(500);
/// Each addition reads and sets this note, so that two which clash cannot both be committed.
const LAST_ADDED: &str = "issuers.last";

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(&[Admin], add);
    routes.add(&[Auditor, Admin], list);
    routes.add(&[Admin], remove);
    routes.add(&[Admin], readmit);
    routes.add_open(find);
}

/// Has each issuer's keys fetched before a caller needs them.
pub(crate) async fn follow_issuers(node: Arc<Node>) {
    loop {
        store::providers(&node);
        sleep(FOLLOW_PERIOD).await;
    }
}

/// Why `issuer` cannot stand beside what there is.
fn clash(state: &State, name: &str, issuer: &Issuer) -> Option<String> {
    let (prefix, names) = (issuer_note(""), format!("{name}:"));
    if state.callers().any(|caller| caller.issuer.is_none() && caller.name.starts_with(&names)) {
        return Some(format!(
            "a token's caller has a name that starts with `{names}`; give the issuer another name"
        ));
    }
    if store::issuers(state, &prefix).filter(|other| other.name != name).count() >= ISSUERS_MAX {
        return Some(format!("the limit of {ISSUERS_MAX} issuers is reached"));
    }
    store::issuers(state, &prefix).find_map(|stored| {
        let other = Issuer::parse(stored.settings).ok()?;
        match stored.name == name {
            true if !issuer.continues(&other) => {
                Some("another `url` or `client_id` means other subjects; remove the issuer first".into())
            }
            false if issuer.overlaps(&other) => Some(format!(
                "the issuer `{}` has this URL, for the same sort of caller or audience",
                stored.name
            )),
            _ => None,
        }
    })
}

async fn add(node: Arc<Node>, admin: Arc<Caller>, request: AddIssuerRequest) -> Result<api::Receipt, Error> {
    let AddIssuerRequest { name, settings, client_secret } = request;
    node.engine.require(Version::V2, "an issuer")?;
    Issuer::check_name(&name)?;
    let screened = |settings: &str| mitr_gate::screened(settings).map_err(Error::from);
    let issuer = Issuer::parse(&settings)?;
    // This refuses a repeated key.
    screened(&settings)?;
    if client_secret.len() > SECRET_BYTES_MAX {
        let (limit, what) = ("client_secret_bytes", "a client's secret");
        return Err(EngineError::TooLong { limit, what, bytes: SECRET_BYTES_MAX }.into());
    }
    if !client_secret.is_empty() && !issuer.is_for_people() {
        return Err(malformed("`client_secret` goes with a `client_id`"));
    }
    let settings = serde_json::to_string(&issuer).map_err(internal)?;
    // What is stored has to be read again, within the same limit.
    Issuer::parse(&settings)?;
    let record = json!({"event": "add", "name": name, "settings": screened(&settings)?});
    let set = vec![
        (issuer_note(&name), Some(store::text(&settings, &client_secret))),
        (LAST_ADDED.to_owned(), Some(name.clone())),
    ];
    let act = Act::new(Change::Note { kind: "issuer".into(), set }, &record);
    let added = node.engine.change_by(&admin, |view| {
        view.note(LAST_ADDED);
        view.note(&issuer_note(&name));
        clash(&node.engine.state(), &name, &issuer)
            .map_or_else(|| Ok(act.clone()), |why| Err(EngineError::Malformed(why)))
    });
    Ok(receipt(added.await?))
}

/// A gateway publishes these to clients that have no token yet.
async fn find(node: Arc<Node>, request: FindIssuersRequest) -> Result<FindIssuersResponse, Error> {
    node.engine.catch_up().await?;
    let providers = store::providers(&node);
    let found = providers.iter().filter(|it| it.issuer.audience.as_ref() == Some(&request.audience));
    Ok(FindIssuersResponse { issuers: found.map(|it| (it.name.clone(), it.issuer.url.clone())).collect() })
}

async fn list(
    node: Arc<Node>,
    reader: Arc<Caller>,
    _: ListIssuersRequest,
) -> Result<ListIssuersResponse, Error> {
    let providers = store::providers(&node);
    let healths = join_all(providers.iter().map(|provider| provider.health())).await;
    let mut issuers = Vec::new();
    for (provider, health) in providers.iter().zip(healths) {
        let (name, mut settings) = (provider.name.clone(), provider.settings.clone());
        let mut revoked = subjects::revoked(&node.engine.state(), &name);
        if reader.kind == Auditor {
            settings = mitr_gate::screened(&settings)?.get().to_owned();
            revoked = revoked.iter().map(|name| node.engine.gate().label(name).into_owned()).collect();
        }
        revoked.sort_unstable();
        issuers.push(api::Issuer {
            name,
            settings,
            keys: health.keys as u32,
            problem: health.problem,
            revoked,
        });
    }
    Ok(ListIssuersResponse { issuers })
}

async fn remove(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RemoveIssuerRequest,
) -> Result<api::Receipt, Error> {
    let RemoveIssuerRequest { name } = request;
    let act = Act::new(Change::RemoveIssuer(name.clone()), &json!({"event": "remove", "name": name}));
    let removed = node.engine.change_by(&admin, |view| {
        view.note(&issuer_note(&name)).map(|_| act.clone()).ok_or(EngineError::Overtaken("no such issuer"))
    });
    match removed.await {
        Err(EngineError::Overtaken(_)) => Err(no_such_issuer()),
        other => Ok(receipt(other?)),
    }
}

async fn readmit(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: ReadmitRequest,
) -> Result<api::Receipt, Error> {
    let readmitted = node.engine.change_by(&admin, |view| {
        let address =
            Address::named(view, &request.name).filter(|it| matches!(it.read(view), Ok(Some((_, None)))));
        let address = address.ok_or(EngineError::NoSuchCaller)?;
        let caller = node.engine.gate().label(&request.name);
        let record = json!({"event": "readmit", "name": address.issuer, "caller": caller});
        Ok(Act::note("issuer", &record, Some((&address.key(), None))))
    });
    match readmitted.await {
        Err(EngineError::NoSuchCaller) => {
            let message = "no issuer has a revoked caller of this name; `mitr issuer list` shows them";
            Err(Error::new(Class::NotFound, "no_such_caller", message))
        }
        other => Ok(receipt(other?)),
    }
}
