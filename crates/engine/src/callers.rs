//! Callers and their tokens.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::CallerChange;
use mitr_format::{Caller, CallerKind, Change, Credential, Receipt, Time, Version, issuer_note};
use mitr_state::View;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::act::Act;
use crate::approvals::{admins_required, keep_enough_admins};
use crate::tries::still_valid;
use crate::{Engine, Error, Issued, token};

const REVOCATION_PERIOD: Duration = Duration::from_millis(250);
const ATTRS_BYTES_MAX: usize = 64 << 10;

pub struct NewCaller {
    pub name: String,
    pub kind: CallerKind,
    /// A JSON object, or nothing.
    pub attrs: String,
    pub may_confirm: bool,
    pub lifetime: Option<Duration>,
}

/// One administrator must be left who needs no issuer and no renewal to get in.
pub(crate) fn keep_lasting_admin(view: &mut View, without: &str) -> Result<(), Error> {
    let lasts = |it: &Arc<Caller>| {
        it.kind == CallerKind::Admin
            && it.name != without
            && it.issuer.is_none()
            && it.credential.expires.is_none()
    };
    view.callers().iter().any(lasts).then_some(()).ok_or(Error::LastAdmin)
}

impl Engine {
    /// A revoked token still passes here on a node that lags, unless `fresh`; a proposal's guard then catches it.
    pub async fn authenticate(
        self: &Arc<Engine>,
        token: &str,
        kinds: &[CallerKind],
        fresh: bool,
    ) -> Result<Arc<Caller>, Error> {
        let hash = token::hash(token);
        let find = || self.state().caller_with_token(&hash).cloned();
        let mut caller = find();
        if caller.as_ref().map_or_else(|| token::was_made_with(&self.cluster_key, token), |_| fresh) {
            self.catch_up().await?;
            caller = find();
        }
        let mut caller = caller.ok_or(Error::UnknownToken)?;
        let until = caller.accepts_until(&hash).ok_or(Error::UnknownToken)?;
        if until != Time::NEVER && until <= self.now() {
            return Err(Error::TokenEnded);
        }
        if caller.token_sha256 != hash {
            let presented = Arc::make_mut(&mut caller);
            (presented.token_sha256, presented.credential.expires) = (hash, Some(until));
        }
        self.admit(&caller, kinds).map(|()| caller)
    }

    /// Lets in a caller who is authenticated, if it is of one of these kinds.
    pub fn admit(self: &Arc<Engine>, caller: &Caller, kinds: &[CallerKind]) -> Result<(), Error> {
        self.note_use(caller);
        if !kinds.contains(&caller.kind) {
            let needed = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ");
            return Err(Error::WrongKind { needed, kind: caller.kind.name() });
        }
        Ok(())
    }

    /// By this node's state, which may be behind.
    pub fn caller_with(&self, token: &str) -> Option<Arc<Caller>> {
        let hash = token::hash(token);
        self.state().caller_with_token(&hash).cloned()
    }

    /// Ends once this node knows that the caller's token is revoked.
    pub async fn revoked(&self, caller: &Caller) -> Error {
        loop {
            sleep(REVOCATION_PERIOD).await;
            if let Err(error) = still_valid(&mut self.peek(), caller) {
                return error;
            }
        }
    }

    /// Makes a caller, and gives its token.
    pub async fn create_token(
        self: &Arc<Engine>,
        admin: &Caller,
        NewCaller { name, kind, attrs, may_confirm, lifetime }: NewCaller,
    ) -> Result<Issued, Error> {
        self.check_lifetime(lifetime)?;
        if may_confirm {
            self.require(Version::V2, "may_confirm")?;
            if kind != CallerKind::Agent {
                return Err(Error::malformed("`may_confirm` is for an agent's token"));
            }
        }
        self.check_name("name", &name)?;
        if name.trim() != name || name.contains(char::is_control) {
            return Err(Error::malformed(
                "a caller's name has no control characters, and no spaces at its ends",
            ));
        }
        let attrs = self.checked_attrs(kind, if attrs.is_empty() { "{}" } else { &attrs }).await?;
        let (token, label) = (token::make(&self.cluster_key), self.gate.label(&name).into_owned());
        let shown = json!({
            "event": "create",
            "name": name,
            "caller_kind": kind,
            "attrs": serde_json::from_str::<Value>(&attrs).map_err(Error::internal)?,
            "may_confirm": may_confirm,
            "expires_s": lifetime.map(|span| span.as_secs()),
        });
        let caller = Caller {
            may_confirm,
            credential: Credential { lifetime, ..Credential::default() },
            ..Caller::new(name.clone(), label, kind, attrs, token::hash(&token))
        };
        let created = self.change_by(admin, |view| {
            let issuer = name.split_once(':').and_then(|(issuer, _)| view.note(&issuer_note(issuer)));
            if issuer.is_some() || view.caller(&name).is_some() {
                return Err(Error::NameTaken);
            }
            // The one who is shown a new administrator's token must not become two.
            let signs_by_key = kind == CallerKind::Admin && admins_required(view) > 1;
            Ok(Act::caller(Caller { signs_by_key, ..caller.clone() })?.shown_as(&shown))
        });
        Issued::after(token, created.await)
    }

    /// The attributes as compact JSON.
    pub async fn checked_attrs(self: &Arc<Engine>, kind: CallerKind, attrs: &str) -> Result<String, Error> {
        if attrs.len() > ATTRS_BYTES_MAX {
            return Err(Error::TooLong { limit: "attrs_bytes", what: "attributes", bytes: ATTRS_BYTES_MAX });
        }
        // This also refuses a repeated key, which the next line would let pass.
        mitr_gate::screened(attrs)?;
        let Ok(Value::Object(object)) = serde_json::from_str(attrs) else {
            return Err(Error::malformed("`attrs` must be a JSON object"));
        };
        if kind == CallerKind::Agent {
            self.policy().await?.check_attrs(attrs)?;
        } else if object.get("role").is_some_and(|role| !role.is_string()) {
            return Err(Error::malformed("`role` must be a text"));
        }
        Ok(Value::Object(object).to_string())
    }

    /// All callers, with about when each last made a request. An auditor sees no more than the journal shows.
    pub fn callers(&self, reader: &Caller) -> Result<Vec<(Caller, Option<Time>)>, Error> {
        let callers: Vec<Caller> = self.state().callers().map(|caller| Caller::clone(caller)).collect();
        let listed = callers.into_iter().map(|mut caller| {
            let last_use = self.last_use(&caller.name);
            if reader.kind == CallerKind::Auditor {
                caller.name.clone_from(&caller.label);
                caller.attrs = mitr_gate::screened(&caller.attrs)?.get().to_owned();
            }
            Ok((caller, last_use))
        });
        listed.collect()
    }

    pub async fn revoke_token(&self, admin: &Caller, name: &str) -> Result<Receipt, Error> {
        let revoked = self.change_by(admin, |view| {
            let caller = view.caller(name).ok_or(Error::NoSuchCaller)?;
            let act = Act::new(Change::RevokeCaller(caller.name.clone()), &CallerChange::revoke(&caller));
            if caller.kind != CallerKind::Admin {
                return Ok(act.at_once());
            }
            keep_lasting_admin(view, name)?;
            let required = admins_required(view);
            keep_enough_admins(view, required, Some(name)).map(|()| act)
        });
        revoked.await
    }
}
