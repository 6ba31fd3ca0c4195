//! Changes, each with its record.

use std::collections::BTreeMap;

use mitr_format::record::{
    By, CallerChange, CallerEvent, Fields, Founding, Listed, MemberChange, MemberEvent, Pin, SettingsChange,
};
use mitr_format::{Action, Basis, Caller, Change, Cluster, Member, Notes, Proposal, Settings, Version};
use mitr_gate::Loaded;
use mitr_signature::Proof;
use serde::Serialize;

use crate::Error;

/// A replicated note, which release 0.1 can apply too.
pub(crate) const PINNED: &str = "version.pinned";

#[derive(Clone)]
pub struct Act {
    pub(crate) change: Change,
    pub(crate) fields: Fields,
    pub(crate) manner: Manner,
    /// What those who sign it are shown, as a JSON object, if that is not its record.
    pub(crate) shown: Option<String>,
}

/// When a change that a caller asks for is made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// By the last signature that `admins_required` asks for, if that is above one.
    Waits,
    /// After that signature, when its asker sends the request again.
    AskedAgain,
    /// By an administrator's signature, even if one is enough.
    AlwaysWaits,
    AtOnce,
}

#[derive(Serialize)]
struct Proved<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<&'a Proof>,
}

impl Act {
    pub fn new(change: Change, record: &impl Serialize) -> Act {
        Act { change, fields: Fields::of(record), manner: Manner::Waits, shown: None }
    }

    /// For a change whose asker needs the answer, or does the work. It must be built the same both times.
    pub fn when_asked_again(self) -> Act {
        Act { manner: Manner::AskedAgain, ..self }
    }

    /// The exceptions are all in this crate, and `docs/administrators.md` lists them.
    pub(crate) fn at_once(self) -> Act {
        Act { manner: Manner::AtOnce, ..self }
    }

    pub(crate) fn shown_as(self, shown: &serde_json::Value) -> Act {
        Act { shown: Some(shown.to_string()), ..self }
    }

    /// Adds members to its record.
    pub(crate) fn and(self, more: &impl Serialize) -> Act {
        Act { fields: self.fields.and(more), ..self }
    }

    pub(crate) fn proved(self, proof: Option<&Proof>) -> Act {
        self.and(&Proved { proof })
    }

    /// A record of any kind, which may also set a key of the replicated notes.
    pub fn note(kind: &str, record: &impl Serialize, set: Option<(&str, Option<String>)>) -> Act {
        let set = set.into_iter().map(|(key, text)| (key.to_owned(), text)).collect();
        Act::new(Change::Note { kind: kind.to_owned(), set }, record)
    }

    /// Names its author.
    pub fn by(self, who: &str) -> Act {
        Act { fields: Fields::of(&By { by: who.to_owned() }).then(&self.fields), ..self }
    }

    /// For a change that depends on nothing, such as the first records of a cluster.
    pub fn unconditional(self) -> Proposal {
        Proposal { basis: Basis::unconditional(), action: self.into() }
    }

    pub fn founding(cluster: Cluster, members: BTreeMap<String, Member>, is_restore: bool) -> Act {
        let record = Founding {
            cluster: cluster.id.clone(),
            origin: cluster.origin.clone(),
            members: Listed::all(&members),
        };
        let change = if is_restore {
            Change::Restore { cluster, members }
        } else {
            Change::Genesis { cluster, members }
        };
        Act::new(change, &record)
    }

    pub fn settings(settings: Settings) -> Act {
        let record = SettingsChange::from(&settings);
        Act::new(Change::Settings(settings), &record)
    }

    pub fn policy(loaded: &Loaded, version: Version) -> Act {
        let (stored, record) = loaded.stored(version);
        Act::new(Change::Policy(stored), &record)
    }

    pub fn caller(caller: Caller) -> Result<Act, Error> {
        let record = created(&caller)?;
        Ok(Act::new(Change::CreateCaller(caller), &record))
    }

    /// Makes or replaces a caller whom an issuer vouches for, and sets notes with it.
    pub fn vouch(caller: Caller, set: Notes) -> Result<Act, Error> {
        let record = created(&caller)?;
        Ok(Act::new(Change::Vouch { caller, set }, &record))
    }

    pub fn pin(version: Version, pinned: bool) -> Act {
        let set = Some((PINNED, pinned.then(|| version.to_string())));
        Act::note("pin", &Pin { pinned, version: version.number() }, set)
    }

    pub(crate) fn member(
        event: MemberEvent,
        name: &str,
        member: Member,
        mut members: BTreeMap<String, Member>,
    ) -> Act {
        members.insert(name.to_owned(), member.clone());
        let record = MemberChange { event, name: name.to_owned(), members: Listed::all(&members) };
        Act::new(Change::Member { name: name.to_owned(), member }, &record)
    }
}

fn created(caller: &Caller) -> Result<CallerChange, Error> {
    Ok(CallerChange {
        event: CallerEvent::Create,
        name: caller.label.clone(),
        caller_kind: Some(caller.kind),
        attrs: Some(mitr_gate::screened(&caller.attrs)?),
        may_confirm: caller.may_confirm,
        issuer: caller.issuer.clone(),
        expires_s: caller.credential.lifetime.map(|span| span.as_secs()),
        signs_by_key: caller.signs_by_key,
    })
}

impl From<Act> for Action {
    fn from(Act { change, fields, .. }: Act) -> Action {
        Action::Change { change, fields }
    }
}
