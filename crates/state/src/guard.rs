//! Whether what a proposal read is still true.

use mitr_format::{Basis, Key, Revision, Version};

use crate::State;
use crate::facts::Recalled;

/// Stands for a fact that is unknown, whatever the reason.
const UNKNOWN: Revision = Revision(u64::MAX - 1);

impl State {
    pub(crate) fn holds_true(&self, basis: &Basis) -> bool {
        (basis.from..basis.until).contains(&self.live.time)
            && basis.guards.iter().all(|(key, revision)| self.revision(key) == *revision)
            && basis.uses.iter().all(|(key, used)| self.used(key) == *used)
    }

    pub(crate) fn revision(&self, key: &Key) -> Revision {
        let live = &self.live;
        let revision = match key {
            Key::Policy => Some(live.revisions.policy),
            Key::Settings => Some(live.revisions.settings),
            Key::Members => Some(live.revisions.members),
            Key::Freezes => Some(live.revisions.freezes),
            Key::Callers => Some(live.revisions.callers),
            Key::Caller(name) => live.callers.get(name).map(|(_, revision)| *revision),
            Key::Holder(name) => live.callers.get(name).map(|(caller, _)| Revision(caller.since + 1)),
            Key::Note(name) => live.notes.get(name).map(|(_, revision)| *revision),
            Key::Taint(session) => self.session(session).map(|session| Revision(session.tainted.into())),
            Key::Halt(session, tool) => self.halted_until(session, tool).map(|_| Revision(1)),
            Key::Fact(session, key) => match self.recall(session, key) {
                Recalled::Value(_) => self.fact(session, key).map(|fact| fact.revision),
                Recalled::Unknown if self.version() > Version::V1 => Some(UNKNOWN),
                Recalled::Unknown | Recalled::Absent => None,
            },
            Key::Collection(session, name) => self.collection(session, name).map(|it| it.revision),
            Key::List(name) => live.lists.get(name).map(|list| Revision(list.version + 1)),
            Key::Draft(name) => live.drafts.get(name).map(|draft| draft.revision),
            Key::Hold(id) => live.holds.get(id).map(|hold| hold.revision),
            Key::HoldFor(call) => live.hold_for.get(call).map(|id| Revision(id.0 + 1)),
        };
        revision.unwrap_or_default()
    }
}
