//! Keys that signers and administrators hold.

use mitr_format::record::{KeyChange, KeyEvent};
use mitr_format::{Caller, CallerKind, Change, Digest, Hold, Receipt, Time, Version, key_note};
use mitr_signature::{Key, Proof, Statement};
use mitr_state::View;

use crate::act::{Act, Manner};
use crate::approvals::{admins_required, keep_enough_admins};
use crate::{Engine, Error};

pub(crate) const KEYS_MAX: usize = 16;

pub struct ListedKey {
    pub id: String,
    pub holder: String,
    pub key: Key,
    pub enrolled: Time,
}

/// Lends what `signer` says by signing this hold.
pub(crate) fn statement<T>(
    view: &View,
    hold: &Hold,
    fingerprint: &Digest,
    signer: &str,
    read: impl FnOnce(&Statement<'_>) -> T,
) -> T {
    let (origin, hold, fingerprint) = (view.origin(), hold.id.to_string(), fingerprint.to_string());
    read(&Statement { origin: &origin, hold: &hold, fingerprint: &fingerprint, signer })
}

pub(crate) fn needs_key(view: &mut View, signer: &Caller, hold: &Hold) -> bool {
    signer.signs_by_key || hold.change.is_none() && view.policy().is_some_and(|policy| policy.held_keys)
}

/// Whether this adds a signature to the hold. `signer` is as the view has it, and not the request's copy.
pub(crate) fn check_proof(
    view: &mut View,
    signer: &Caller,
    (hold, fingerprint): (&Hold, &Digest),
    proof: Option<&Proof>,
) -> Result<bool, Error> {
    let Some(proof) = proof else {
        return match needs_key(view, signer, hold) {
            true => Err(Error::KeyRequired),
            false => Ok(!hold.is_signed_by(&signer.name)),
        };
    };
    let held = signer.keys.get(&proof.key);
    let held =
        held.ok_or_else(|| Error::BadProof("its key is not enrolled for you, or is revoked".into()))?;
    let key: Key = serde_json::from_str(&held.public).map_err(Error::internal)?;
    statement(view, hold, fingerprint, &signer.label, |said| key.check(said, proof))?;
    if hold.keys.contains_key(&signer.name) { Err(Error::AlreadySigned) } else { Ok(true) }
}

impl Engine {
    /// Enrols a key for the caller. Only a first key, where one administrator is enough, does not wait: a token
    /// does not show that its bearer is the one who has the earlier keys.
    pub async fn enrol(&self, holder: &Caller, key: &Key) -> Result<Receipt, Error> {
        self.require(Version::V2, "enrolling a key")?;
        key.validate().map_err(Error::malformed)?;
        let (id, public) = (key.id(), serde_json::to_string(key).map_err(Error::internal)?);
        let record = KeyChange { event: KeyEvent::Enrol, name: holder.label.clone(), key: id.clone() };
        let act =
            Act::new(Change::Enrol { name: holder.name.clone(), id: id.clone(), public }, &record).and(key);
        let is_a_members = self.state().members().values().any(|member| Key::ed25519(&member.key).id() == id);
        let enrolled = self.change_by(holder, |view| {
            let holder = view.caller(&holder.name).ok_or(Error::UnknownToken)?;
            if is_a_members || view.note(&key_note(&id)).is_some() {
                return Err(Error::KeyKnown);
            }
            if holder.keys.len() >= KEYS_MAX {
                return Err(Error::TooManyKeys);
            }
            let manner = if holder.signs_by_key { Manner::AlwaysWaits } else { Manner::Waits };
            Ok(Act { manner, ..act.clone() })
        });
        enrolled.await
    }

    /// Revokes a key, as its holder or an administrator. Its signatures on open holds stop counting.
    pub async fn revoke_key(&self, caller: &Caller, id: &str) -> Result<Receipt, Error> {
        let revoked = self.change_by(caller, |view| {
            let holder = view.note(&key_note(id)).and_then(|name| view.caller(&name));
            let holder = holder.filter(|it| caller.kind == CallerKind::Admin || it.name == caller.name);
            let holder = holder.ok_or(Error::NoSuchKey)?;
            let record =
                KeyChange { event: KeyEvent::Revoke, name: holder.label.clone(), key: id.to_owned() };
            let act = Act::new(Change::RevokeKey { name: holder.name.clone(), id: id.to_owned() }, &record);
            if holder.kind != CallerKind::Admin {
                return Ok(act.at_once());
            }
            let required = admins_required(view);
            keep_enough_admins(view, required, (holder.keys.len() == 1).then_some(&holder.name)).map(|()| act)
        });
        revoked.await
    }

    /// A signer's own keys, and for others all.
    pub fn keys(&self, reader: &Caller) -> Result<Vec<ListedKey>, Error> {
        let mut listed = Vec::new();
        let sees = |holder: &Caller| reader.kind != CallerKind::Signer || holder.name == reader.name;
        for holder in self.state().callers().filter(|holder| sees(holder)) {
            let name = if reader.kind == CallerKind::Auditor { &holder.label } else { &holder.name };
            for (id, held) in &holder.keys {
                let key = serde_json::from_str(&held.public).map_err(Error::internal)?;
                listed.push(ListedKey { id: id.clone(), holder: name.clone(), key, enrolled: held.enrolled });
            }
        }
        Ok(listed)
    }
}
