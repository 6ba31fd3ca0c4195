//! How many bytes each agent holds, and the caps on that. Nothing is counted at version 1.
//!
//! The figures estimate memory, but they decide refusals, so every release must count alike.

use mitr_format::{Extra, HeldCall, Limit, Session, SessionKey, Version};

use crate::State;

const SESSION_BYTES: usize = 512;
const COLLECTION_BYTES: usize = 512;
const FACT_BYTES: usize = 128;
const STREAK_BYTES: usize = 256;
const HOLD_BYTES: usize = 1024;
/// What is kept with an id is counted from this size up. `ids_max` bounds the rest.
pub(crate) const COUNTED_EXTRA_BYTES_MIN: u64 = 4096;
/// An agent that holds less goes on when the cluster is full, since it is not the cause.
const MODEST_BYTES: u64 = 4 << 20;

fn of_session(name: &str, session: &Session) -> u64 {
    let collections = session.collections.values().map(|it| COLLECTION_BYTES + it.facts.len() * FACT_BYTES);
    let own = SESSION_BYTES + 2 * name.len() + session.streaks.len() * STREAK_BYTES;
    (own + session.fact_bytes + collections.sum::<usize>()) as u64
}

pub(crate) fn of_hold(call: &HeldCall) -> u64 {
    let texts = [&call.args, &call.context, &call.violated, &call.targets, &call.reason];
    (HOLD_BYTES + texts.map(String::len).iter().sum::<usize>()) as u64
}

pub(crate) fn of_extra(extra: &Extra) -> u64 {
    let texts = [&extra.retry_of, &extra.args, &extra.context].into_iter().flatten();
    let texts = texts.chain(extra.forgot.iter().map(|(_, value)| value));
    texts.map(|text| text.len() as u64).sum::<u64>()
        + extra.used_hold.as_ref().map_or(0, |it| of_hold(&it.call))
}

impl State {
    /// The cap that keeps this agent from holding more.
    pub(crate) fn bytes_cap_reached(&self, agent: &str) -> Option<Limit> {
        let (own, settings) = (self.live.agents.get(agent)?.bytes, &self.live.settings);
        if own >= settings.value(Limit::AgentBytes) {
            return Some(Limit::AgentBytes);
        }
        (own >= MODEST_BYTES && self.live.bytes >= settings.value(Limit::StateBytes))
            .then_some(Limit::StateBytes)
    }

    /// Something of an agent's has gone from `before` bytes to `after`.
    pub(crate) fn resize(&mut self, agent: &str, before: u64, after: u64) {
        if before == after || self.version() == Version::V1 {
            return;
        }
        if !self.live.agents.contains_key(agent) {
            self.live.agents.insert(agent.to_owned(), Default::default());
        }
        self.live.bytes = (self.live.bytes + after).saturating_sub(before);
        self.change_agent(agent, |agent| agent.bytes = (agent.bytes + after).saturating_sub(before));
    }

    /// Call it after a session has changed.
    pub(crate) fn reweigh(&mut self, key: &SessionKey) {
        let Some(session) = self.session(key).filter(|_| self.version() > Version::V1) else { return };
        let (before, after) = (session.bytes, of_session(&key.name, session));
        if before != after {
            self.session_mut(key).into_iter().for_each(|session| session.bytes = after);
            self.resize(&key.agent, before, after);
        }
    }

    /// Starts the count, when the cluster leaves version 1.
    pub(crate) fn weigh_all(&mut self) {
        for agent in self.live.agents.clone().keys() {
            self.sessions_of(agent, |_, _| true).iter().for_each(|key| self.reweigh(key));
        }
        for hold in self.live.holds.clone().values() {
            self.resize(&hold.session.agent, 0, of_hold(&hold.call));
        }
    }

    /// The bytes of all agents, counted afresh. It equals [`mitr_format::Live::bytes`] from version 2.
    pub fn recount_bytes(&self) -> u64 {
        let sessions = self.live.agents.values().flat_map(|agent| &agent.sessions);
        let attempts = self.requests.attempts.chunks.iter().flat_map(|chunk| chunk.iter());
        let extras = attempts.filter_map(|it| it.extra.as_deref()).filter(|extra| extra.owner.is_some());
        (sessions.map(|(name, session)| of_session(name, session)))
            .chain(self.holds().map(|hold| of_hold(&hold.call)))
            .chain(extras.map(of_extra))
            .sum()
    }
}
