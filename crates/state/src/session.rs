use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::expiry::Timer;
use crate::guard::Version;
use crate::{Limit, State, Time};

/// What a fact costs against `session_facts_bytes` beyond its texts.
const FACT_OVERHEAD_BYTES: usize = 32;

/// An agent's name, and its session's name in the form that the journal shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionKey {
    pub agent: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FactKey {
    pub collection: String,
    pub key: String,
}

/// Made only when there is something to keep: a fact, a taint, a refusal or a hold.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Session {
    last_call: Time,
    /// The latest end of a hold that it queued.
    held_until: Time,
    /// When its one timer is due.
    due: Time,
    pub tainted: bool,
    pub streaks: BTreeMap<String, Streak>,
    collections: BTreeMap<String, Collection>,
    fact_bytes: usize,
}

/// A session's refusals in a row of one tool.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Streak {
    pub round: u32,
    pub last: Option<u64>,
    pub halted_until: Option<Time>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Collection {
    pub version: Version,
    /// The decision that last erased it whole. Earlier ones teach it nothing.
    erased_by: u64,
    pub facts: BTreeMap<String, Fact>,
}

/// A fact with no value stays, so that a slower report of an earlier decision cannot bring one back.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fact {
    pub value: Option<Arc<str>>,
    decision: u64,
    expires: Time,
    version: Version,
}

fn cost(key: &str, value: Option<&str>) -> usize {
    FACT_OVERHEAD_BYTES + key.len() + value.map_or(0, str::len)
}

impl State {
    /// Each halted session and tool, with the halt's end.
    pub fn halts(&self) -> impl Iterator<Item = (&SessionKey, &str, Time)> {
        self.live.sessions.iter().flat_map(|(key, session)| {
            let streaks = session.streaks.iter();
            streaks.filter_map(move |(tool, streak)| Some((key, tool.as_str(), streak.halted_until?)))
        })
    }

    pub(crate) fn halted_until(&self, session: &SessionKey, tool: &str) -> Option<Time> {
        self.live.sessions.get(session)?.streaks.get(tool)?.halted_until
    }

    pub(crate) fn collection(&self, session: &SessionKey, name: &str) -> Option<&Collection> {
        self.live.sessions.get(session)?.collections.get(name)
    }

    pub(crate) fn fact(&self, session: &SessionKey, key: &FactKey) -> Option<(&Arc<str>, Version)> {
        let fact = self.collection(session, &key.collection)?.facts.get(&key.key)?;
        Some((fact.value.as_ref()?, fact.version))
    }

    pub(crate) fn has_room_for(&self, session: &SessionKey) -> bool {
        self.live.sessions.contains_key(session)
            || self.live.session_counts.of(&session.agent) < self.live.settings.value(Limit::AgentSessionsMax)
    }

    /// Notes a call in the session, making it first if it is `needed`.
    pub(crate) fn touch_session(&mut self, key: &SessionKey, needed: bool) {
        let now = self.live.time;
        let due = now.after(self.live.settings.seconds(Limit::FactsS));
        if needed && !self.live.sessions.contains_key(key) {
            self.live.sessions.insert(key.clone(), Session { due: Time::NEVER, ..Session::default() });
            self.live.session_counts.add(&key.agent);
        }
        let Some(session) = self.live.sessions.get_mut(key) else { return };
        session.last_call = now;
        if due < session.due {
            let later = std::mem::replace(&mut session.due, due);
            self.live.timers.remove(&(later, Timer::Session(key.clone())));
            self.remind(due, Timer::Session(key.clone()));
        }
    }

    pub(crate) fn keep_session_until(&mut self, key: &SessionKey, until: Time) {
        if let Some(session) = self.live.sessions.get_mut(key) {
            session.held_until = session.held_until.max(until);
        }
    }

    /// Stores or erases a fact, unless a later decision spoke of it. Returns false if the session had no
    /// room for the value; the key is then erased, since its old value is out of date.
    pub(crate) fn learn(
        &mut self,
        at: &SessionKey,
        key: &FactKey,
        value: Option<Arc<str>>,
        decision: u64,
        expires: Time,
    ) -> bool {
        let (version, room) = (self.live.next_version(), self.live.settings.size(Limit::SessionFactsBytes));
        let Some(session) = self.live.sessions.get_mut(at) else { return value.is_none() };
        let collection = session.collections.entry(key.collection.clone()).or_default();
        let old = collection.facts.get(&key.key);
        if decision < old.map_or(0, |old| old.decision).max(collection.erased_by) {
            return true;
        }
        if let Some(old) = old {
            session.fact_bytes -= cost(&key.key, old.value.as_deref());
            self.live.timers.remove(&(old.expires, Timer::Fact(at.clone(), key.clone())));
        }
        let fits = value.is_none() || session.fact_bytes + cost(&key.key, value.as_deref()) <= room;
        let value = value.filter(|_| fits && expires > self.live.time);
        let expires = if value.is_some() { expires } else { Time::NEVER };
        session.fact_bytes += cost(&key.key, value.as_deref());
        collection.facts.insert(key.key.clone(), Fact { value, decision, expires, version });
        collection.version = version;
        // Erased keys take room too. Past twice the limit one mark on the collection stands for them all.
        if session.fact_bytes > 2 * room {
            self.erase_collection(at, &key.collection, self.live.size);
        }
        self.remind(expires, Timer::Fact(at.clone(), key.clone()));
        fits
    }

    /// Erases what decisions up to `decision` taught.
    pub(crate) fn erase_collection(&mut self, at: &SessionKey, name: &str, decision: u64) {
        let version = self.live.next_version();
        let Some(session) = self.live.sessions.get_mut(at) else { return };
        let collection = session.collections.entry(name.to_owned()).or_default();
        collection.facts.retain(|key, fact| {
            let later = fact.decision > decision;
            if !later {
                session.fact_bytes -= cost(key, fact.value.as_deref());
            }
            later
        });
        collection.erased_by = collection.erased_by.max(decision);
        collection.version = version;
    }

    pub(crate) fn expire_fact(&mut self, at: &SessionKey, key: &FactKey) {
        let fact = self.collection(at, &key.collection).and_then(|collection| collection.facts.get(&key.key));
        if let Some(fact) = fact.filter(|fact| fact.expires <= self.live.time) {
            self.learn(at, key, None, fact.decision, Time::NEVER);
        }
    }

    pub(crate) fn expire_halt(&mut self, at: &SessionKey, tool: &str) {
        if self.halted_until(at, tool).is_some_and(|until| until <= self.live.time)
            && let Some(session) = self.live.sessions.get_mut(at)
        {
            session.streaks.remove(tool);
        }
    }

    /// Facts and counts go first, then the taint and the session itself. A halt runs its whole time.
    pub(crate) fn expire_session(&mut self, key: SessionKey) {
        let (now, settings) = (self.live.time, &self.live.settings);
        let Some(session) = self.live.sessions.get_mut(&key) else { return };
        let facts_end = session.last_call.after(settings.seconds(Limit::FactsS)).max(session.held_until);
        let mut due = facts_end;
        if facts_end <= now {
            session.collections.clear();
            session.fact_bytes = 0;
            session.streaks.retain(|_, streak| streak.halted_until.is_some());
            let taint_end = session.tainted.then(|| session.last_call.after(settings.seconds(Limit::TaintS)));
            let halt_ends = session.streaks.values().filter_map(|streak| streak.halted_until);
            due = halt_ends.chain(taint_end).max().unwrap_or(now);
        }
        if due > now {
            session.due = due;
            self.remind(due, Timer::Session(key));
        } else {
            self.live.sessions.swap_remove(&key);
            self.live.session_counts.remove(&key.agent);
        }
    }
}
