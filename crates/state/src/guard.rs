use serde::{Deserialize, Serialize};

use crate::{Amount, Digest, FactKey, HoldId, SessionKey, State, Time};

/// What a proposal was decided from. Only a [`crate::View`] makes one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basis {
    pub(crate) guards: Vec<(Key, Version)>,
    /// Budget use that must be exactly as read.
    pub(crate) uses: Vec<(Digest, Amount)>,
    /// The proposal is valid when `from <= time < until`.
    pub(crate) from: Time,
    pub(crate) until: Time,
}

impl Basis {
    /// For a change that depends on nothing, such as the first records of a cluster.
    pub fn unconditional() -> Basis {
        Basis { guards: Vec::new(), uses: Vec::new(), from: Time(i64::MIN), until: Time::NEVER }
    }
}

/// A part of the state that can be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Key {
    Policy,
    Settings,
    Members,
    Freezes,
    Caller(String),
    Callers,
    Note(String),
    Taint(SessionKey),
    Halt(SessionKey, String),
    Fact(SessionKey, FactKey),
    Collection(SessionKey, String),
    Hold(HoldId),
    HoldFor(Digest),
}

/// Differs whenever the value under a key does. Zero stands for absence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Version(pub u64);

impl From<bool> for Version {
    fn from(present: bool) -> Version {
        Version(present.into())
    }
}

impl State {
    pub(crate) fn holds_true(&self, basis: &Basis) -> bool {
        (basis.from..basis.until).contains(&self.live.time)
            && basis.guards.iter().all(|(key, version)| self.version(key) == *version)
            && basis.uses.iter().all(|(key, used)| self.used(key) == *used)
    }

    pub(crate) fn version(&self, key: &Key) -> Version {
        let live = &self.live;
        let version = match key {
            Key::Policy => Some(live.versions.policy),
            Key::Settings => Some(live.versions.settings),
            Key::Members => Some(live.versions.members),
            Key::Freezes => Some(live.versions.freezes),
            Key::Callers => Some(live.versions.callers),
            Key::Caller(name) => live.callers.get(name).map(|(_, version)| *version),
            Key::Note(name) => live.notes.get(name).map(|(_, version)| *version),
            Key::Taint(session) => live.sessions.get(session).map(|s| s.tainted.into()),
            Key::Halt(session, tool) => Some(self.halted_until(session, tool).is_some().into()),
            Key::Fact(session, key) => self.fact(session, key).map(|(_, version)| version),
            Key::Collection(session, name) => self.collection(session, name).map(|c| c.version),
            Key::Hold(id) => live.holds.get(id).map(|hold| hold.version),
            Key::HoldFor(call) => live.hold_for.get(call).map(|id| Version(id.0 + 1)),
        };
        version.unwrap_or_default()
    }
}
