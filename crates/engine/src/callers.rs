//! Callers and their tokens.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::{CallerChange, CallerEvent};
use mitr_format::{Caller, CallerKind, Change, Receipt, Version};
use serde_json::Value;
use tokio::time::sleep;

use crate::act::Act;
use crate::tries::still_valid;
use crate::{Engine, Error, token};

const REVOCATION_PERIOD: Duration = Duration::from_millis(250);
const ATTRS_BYTES_MAX: usize = 64 << 10;

impl Engine {
    /// A revoked token still passes here on a node that lags, unless `fresh`; a proposal's guard then catches it.
    pub async fn authenticate(
        &self,
        token: &str,
        kinds: &[CallerKind],
        fresh: bool,
    ) -> Result<Arc<Caller>, Error> {
        let find = || self.caller_with(token);
        let mut caller = find();
        if caller.as_ref().map_or_else(|| token::was_made_with(&self.cluster_key, token), |_| fresh) {
            self.catch_up().await?;
            caller = find();
        }
        let caller = caller.ok_or(Error::UnknownToken)?;
        if !kinds.contains(&caller.kind) {
            let needed = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ");
            return Err(Error::WrongKind { needed, kind: caller.kind.name() });
        }
        Ok(caller)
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
        name: String,
        kind: CallerKind,
        attrs: &str,
        may_confirm: bool,
    ) -> Result<(String, Receipt), Error> {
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
        let attrs = self.checked_attrs(kind, if attrs.is_empty() { "{}" } else { attrs }).await?;
        let (token, label) = (token::make(&self.cluster_key), self.gate.label(&name).into_owned());
        let caller = Caller::new(name.clone(), label, kind, attrs, token::hash(&token));
        let act = Act::caller(Caller { may_confirm, ..caller })?;
        let created = self.change_by(admin, |view| match view.caller(&name) {
            Some(_) => Err(Error::NameTaken),
            None => Ok(act.clone()),
        });
        Ok((token, created.await?))
    }

    /// The attributes as compact JSON.
    async fn checked_attrs(self: &Arc<Engine>, kind: CallerKind, attrs: &str) -> Result<String, Error> {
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

    /// All callers. An auditor sees no more than the journal shows.
    pub fn callers(&self, reader: &Caller) -> Result<Vec<Caller>, Error> {
        let mut callers: Vec<Caller> = self.state().callers().map(|caller| Caller::clone(caller)).collect();
        for caller in callers.iter_mut().filter(|_| reader.kind == CallerKind::Auditor) {
            caller.name.clone_from(&caller.label);
            caller.attrs = mitr_gate::screened(&caller.attrs)?.get().to_owned();
        }
        Ok(callers)
    }

    pub async fn revoke_token(&self, admin: &Caller, name: &str) -> Result<Receipt, Error> {
        let is_admin = |caller: &&Arc<Caller>| caller.kind == CallerKind::Admin;
        let revoked = self.change_by(admin, |view| {
            let caller = view.caller(name).ok_or(Error::NoSuchCaller)?;
            if is_admin(&&caller) && view.callers().iter().filter(is_admin).count() == 1 {
                return Err(Error::LastAdmin);
            }
            let record = CallerChange {
                event: CallerEvent::Revoke,
                name: caller.label.clone(),
                caller_kind: None,
                attrs: None,
                may_confirm: false,
            };
            Ok(Act::new(Change::RevokeCaller(caller.name.clone()), &record))
        });
        revoked.await
    }
}
