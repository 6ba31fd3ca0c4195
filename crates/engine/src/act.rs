//! Changes, each with its record.

use std::collections::BTreeMap;

use mitr_format::record::{
    By, CallerChange, CallerEvent, Fields, Founding, Listed, MemberChange, MemberEvent, Pin, SettingsChange,
};
use mitr_format::{Action, Basis, Caller, Change, Cluster, Member, Proposal, Settings, Version};
use mitr_gate::Loaded;
use serde::Serialize;

use crate::Error;

/// A replicated note, which release 0.1 can apply too.
pub(crate) const PINNED: &str = "version.pinned";

#[derive(Clone)]
pub struct Act {
    pub(crate) change: Change,
    fields: Fields,
}

impl Act {
    pub fn new(change: Change, record: &impl Serialize) -> Act {
        Act { change, fields: Fields::of(record) }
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
        let (name, attrs) = (caller.label.clone(), Some(mitr_gate::screened(&caller.attrs)?));
        let (caller_kind, may_confirm) = (Some(caller.kind), caller.may_confirm);
        let record = CallerChange { event: CallerEvent::Create, name, caller_kind, attrs, may_confirm };
        Ok(Act::new(Change::CreateCaller(caller), &record))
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

impl From<Act> for Action {
    fn from(Act { change, fields }: Act) -> Action {
        Action::Change { change, fields }
    }
}
