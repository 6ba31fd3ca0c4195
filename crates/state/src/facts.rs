//! What sessions remember of results. A fact that was lost must never read as absent.

use std::sync::Arc;

use mitr_format::{Collection, Fact, FactKey, Limit, Session, SessionKey, Time, Timer, Version};

use crate::State;

/// What a fact costs against `session_facts_bytes` beyond its texts.
const FACT_OVERHEAD_BYTES: usize = 32;

/// What a session knows of one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recalled {
    Absent,
    /// Its value came out unknown, or its collection is incomplete.
    Unknown,
    /// JSON.
    Value(Arc<str>),
}

/// A whole collection.
#[derive(Debug, Default)]
pub struct Facts {
    /// The keys that are there, in order. `None` is an unknown value.
    pub entries: Vec<(String, Option<Arc<str>>)>,
    /// It may have had other keys too.
    pub incomplete: bool,
}

pub(crate) enum Taught {
    Absent,
    Unknown,
    /// JSON, and when it expires.
    Value(Arc<str>, Time),
}

fn cost(key: &str, value: Option<&str>) -> usize {
    FACT_OVERHEAD_BYTES + key.len() + value.map_or(0, str::len)
}

/// Makes it if need be. Also gives the bytes of all the session's facts.
fn collection_mut<'a>(session: &'a mut Session, name: &str) -> (&'a mut Collection, &'a mut usize) {
    (Arc::make_mut(session.collections.entry(name.to_owned()).or_default()), &mut session.fact_bytes)
}

impl State {
    pub(crate) fn collection(&self, session: &SessionKey, name: &str) -> Option<&Collection> {
        self.session(session)?.collections.get(name).map(Arc::as_ref)
    }

    pub(crate) fn fact(&self, session: &SessionKey, key: &FactKey) -> Option<&Fact> {
        self.collection(session, &key.collection)?.facts.get(&key.key)
    }

    pub(crate) fn recall(&self, session: &SessionKey, key: &FactKey) -> Recalled {
        let Some(collection) = self.collection(session, &key.collection) else { return Recalled::Absent };
        match collection.facts.get(&key.key) {
            Some(Fact { value: Some(value), .. }) => Recalled::Value(value.clone()),
            Some(Fact { unknown: true, .. }) => Recalled::Unknown,
            _ if collection.is_incomplete() => Recalled::Unknown,
            _ => Recalled::Absent,
        }
    }

    pub(crate) fn recall_all(&self, session: &SessionKey, name: &str) -> Facts {
        let Some(collection) = self.collection(session, name) else { return Facts::default() };
        let present = collection.facts.iter().filter(|(_, fact)| fact.value.is_some() || fact.unknown);
        Facts {
            entries: present.map(|(key, fact)| (key.clone(), fact.value.clone())).collect(),
            incomplete: collection.is_incomplete(),
        }
    }

    /// Stores what a decision taught, unless a later one spoke of the key. Returns false if the session had no
    /// room for the value. The key's old value then goes too, since it is out of date.
    pub(crate) fn learn(&mut self, at: &SessionKey, key: &FactKey, taught: Taught, decision: u64) -> bool {
        let (revision, room) = (self.next_revision(), self.live.settings.size(Limit::SessionFactsBytes));
        let (now, marks_losses) = (self.live.time, self.version() > Version::V1);
        let (value, expires, unknown) = match taught {
            Taught::Absent => (None, Time::NEVER, false),
            Taught::Unknown => (None, Time::NEVER, true),
            Taught::Value(value, expires) => (Some(value), expires, false),
        };
        let Some(session) = self.session_mut(at) else { return value.is_none() };
        let (collection, bytes) = collection_mut(session, &key.collection);
        let old = collection.facts.get(&key.key);
        if decision < old.map_or(0, |old| old.decision).max(collection.erased_by) {
            return true;
        }
        *bytes -= old.map_or(0, |old| cost(&key.key, old.value.as_deref()));
        let fits = value.is_none() || *bytes + cost(&key.key, value.as_deref()) <= room;
        let value = value.filter(|_| fits && expires > now);
        let expires = if value.is_some() { expires } else { Time::NEVER };
        *bytes += cost(&key.key, value.as_deref());
        let old =
            collection.facts.insert(key.key.clone(), Fact { value, decision, expires, revision, unknown });
        collection.revision = revision;
        collection.lost_some |= marks_losses && !fits;
        // Erased keys take room too. Past twice the limit one mark on the collection stands for them all.
        if *bytes > 2 * room {
            self.erase_collection(at, &key.collection, self.live.size);
        }
        if let Some(old) = old {
            self.live.timers.remove(&(old.expires, Timer::Fact(at.clone(), key.clone())));
        }
        self.remind(expires, Timer::Fact(at.clone(), key.clone()));
        fits
    }

    /// Erases what decisions up to `decision` taught, which leaves the collection incomplete.
    pub(crate) fn erase_collection(&mut self, at: &SessionKey, name: &str, decision: u64) {
        let revision = self.next_revision();
        let Some(session) = self.session_mut(at) else { return };
        let (collection, bytes) = collection_mut(session, name);
        for (key, fact) in collection.facts.extract_if(.., |_, fact| fact.decision <= decision) {
            *bytes -= cost(&key, fact.value.as_deref());
        }
        (collection.erased_by, collection.revision) = (collection.erased_by.max(decision), revision);
    }

    pub(crate) fn mark_incomplete(&mut self, at: &SessionKey, name: &str) {
        let revision = self.next_revision();
        let Some(session) = self.session_mut(at) else { return };
        let (collection, _) = collection_mut(session, name);
        (collection.lost_some, collection.revision) = (true, revision);
    }

    /// Erases all that a session was taught up to the record `seq`.
    pub(crate) fn lose_facts(&mut self, at: &SessionKey, seq: u64) {
        let names: Vec<String> =
            self.session(at).into_iter().flat_map(|it| it.collections.keys().cloned()).collect();
        names.iter().for_each(|name| self.erase_collection(at, name, seq));
        self.reweigh(at);
    }

    /// Whoever gets this name next must find nothing that permits.
    pub(crate) fn lose_facts_of(&mut self, agent: &str, seq: u64) {
        for session in self.sessions_of(agent, |_, session| !session.collections.is_empty()) {
            self.lose_facts(&session, seq);
        }
    }

    pub(crate) fn expire_fact(&mut self, at: &SessionKey, key: &FactKey) {
        if let Some(fact) = self.fact(at, key).filter(|fact| fact.expires <= self.live.time) {
            self.learn(at, key, Taught::Absent, fact.decision);
            self.reweigh(at);
        }
    }
}
