//! Callers, their tokens and their keys.

use std::sync::Arc;

use mitr_format::record::{By, CallerChange, Fields};
use mitr_format::{Caller, Change, Credential, HeldKey, Revision, Rotation, Time, Version};
use mitr_format::{issuer_note, key_note, use_note};

use crate::{Journal, State};

impl State {
    pub fn callers(&self) -> impl Iterator<Item = &Arc<Caller>> {
        self.live.callers.values().map(|(caller, _)| caller)
    }

    /// The token may have ended: see [`Caller::accepts_until`].
    pub fn caller_with_token(&self, token_sha256: &[u8; 32]) -> Option<&Arc<Caller>> {
        self.caller(self.live.caller_names.get(token_sha256)?)
    }

    fn caller(&self, name: &str) -> Option<&Arc<Caller>> {
        self.live.callers.get(name).map(|(caller, _)| caller)
    }

    /// Whether the agent's name has had the same holder since this record.
    pub(crate) fn has_held_since(&self, agent: &str, seq: u64) -> bool {
        self.caller(agent).is_none_or(|caller| caller.since <= seq)
    }

    pub(crate) fn create_caller(&mut self, mut caller: Caller, seq: u64, revision: Revision) {
        if self.version() > Version::V1 {
            caller.since = self.caller(&caller.name).map_or(seq, |same| same.since);
            self.issue(&mut caller.credential);
        }
        if caller.issuer.is_none() {
            self.live.caller_names.insert(caller.token_sha256, caller.name.clone());
        }
        self.live.callers.insert(caller.name.clone(), (Arc::new(caller), revision));
        self.live.revisions.callers = revision;
    }

    /// Whether this makes a known caller someone of another kind or with other attributes.
    pub(crate) fn redefines(&self, new: &Caller) -> bool {
        self.caller(&new.name).is_some_and(|old| old.kind != new.kind || old.attrs != new.attrs)
    }

    pub(crate) fn vouch(&mut self, mut caller: Caller, seq: u64, revision: Revision) {
        let (redefines, listed) = (self.redefines(&caller), self.live.revisions.callers);
        let is_same = !redefines && self.caller(&caller.name).is_some();
        if redefines {
            self.void_signatures(|_, signer| signer == caller.name);
        }
        if let Some(old) = self.caller(&caller.name) {
            (caller.keys, caller.signs_by_key) = (old.keys.clone(), old.signs_by_key);
        }
        self.create_caller(caller, seq, revision);
        if is_same {
            self.live.revisions.callers = listed;
        }
    }

    pub(crate) fn revoke_caller(&mut self, name: &str, seq: u64, revision: Revision) {
        if let Some((caller, _)) = self.live.callers.remove(name) {
            self.live.caller_names.remove(&caller.token_sha256);
            self.forget_previous(&caller);
            self.set_notes(caller.keys.keys().map(|id| (key_note(id), Some(String::new()))), revision);
        }
        self.live.notes.remove(&use_note(name));
        self.live.revisions.callers = revision;
        self.void_signatures(|_, signer| signer == name);
        self.close_holds(|hold| hold.session.agent == name);
        if self.version() > Version::V1 {
            self.lose_facts_of(name, seq);
        }
    }

    /// Each of its callers gets a record, so that a replay need know nothing of issuers.
    pub(crate) fn remove_issuer(&mut self, issuer: &str, revision: Revision, journal: &mut dyn Journal) {
        let prefix = format!("issuer.{issuer}.");
        let notes = self.notes(&prefix).map(|(key, _)| key.to_owned()).chain([issuer_note(issuer)]);
        let notes: Vec<_> = notes.map(|key| (key, None)).collect();
        self.set_notes(notes, revision);
        let own = self.callers().filter(|caller| caller.issuer.as_deref() == Some(issuer));
        for caller in own.cloned().collect::<Vec<_>>() {
            let fields = Fields::of(&By { by: issuer.to_owned() }).and(&CallerChange::revoke(&caller));
            self.change(Change::RevokeCaller(caller.name.clone()), &fields, journal);
        }
    }

    pub(crate) fn rotate(&mut self, rotation: Rotation, revision: Revision) {
        let Some(old) = self.caller(&rotation.name).cloned() else { return };
        let until = self.live.time.after(rotation.overlap).min(old.credential.expires.unwrap_or(Time::NEVER));
        let mut credential = Credential {
            lifetime: rotation.lifetime,
            is_own: rotation.by_holder,
            previous: Some((old.token_sha256, until)),
            ..Credential::default()
        };
        self.issue(&mut credential);
        self.forget_previous(&old);
        self.live.caller_names.insert(rotation.token_sha256, old.name.clone());
        self.amend(&old.name, revision, |caller| {
            (caller.token_sha256, caller.credential) = (rotation.token_sha256, credential);
            caller.signs_by_key |= rotation.signs_by_key;
        });
    }

    pub(crate) fn enrol(&mut self, name: &str, id: String, public: String, revision: Revision) {
        let key = HeldKey { public, enrolled: self.live.time };
        self.set_notes([(key_note(&id), Some(name.to_owned()))], revision);
        self.amend(name, revision, |caller| {
            caller.keys.insert(id, key);
            caller.signs_by_key = true;
        });
    }

    pub(crate) fn revoke_key(&mut self, name: &str, id: &str, revision: Revision) {
        self.set_notes([(key_note(id), Some(String::new()))], revision);
        self.amend(name, revision, |caller| drop(caller.keys.remove(id)));
        self.void_signatures(|hold, signer| hold.keys.get(signer).is_some_and(|key| key == id));
    }

    /// It leaves the list's revision alone, or a caller could outdate its own waiting revocation at will.
    fn amend(&mut self, name: &str, revision: Revision, change: impl FnOnce(&mut Caller)) {
        if let Some((caller, changed)) = self.live.callers.get_mut(name) {
            change(Arc::make_mut(caller));
            *changed = revision;
        }
    }

    fn issue(&self, credential: &mut Credential) {
        credential.issued = Some(self.live.time);
        credential.expires = credential.lifetime.map(|span| self.live.time.after(span));
    }

    fn forget_previous(&mut self, caller: &Caller) {
        if let Some((hash, _)) = &caller.credential.previous {
            self.live.caller_names.remove(hash);
        }
    }
}
