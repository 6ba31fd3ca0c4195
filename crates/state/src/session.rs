//! Sessions: when they are made, their halts, and their end.

use std::sync::Arc;

use mitr_format::{Agent, Limit, Session, SessionKey, Time, Timer, Version};

use crate::State;

impl State {
    pub(crate) fn session(&self, key: &SessionKey) -> Option<&Session> {
        self.live.agents.get(&key.agent)?.sessions.get(&key.name).map(Arc::as_ref)
    }

    pub(crate) fn session_mut(&mut self, key: &SessionKey) -> Option<&mut Session> {
        self.live.agents.get_mut(&key.agent)?.sessions.get_mut(&key.name).map(Arc::make_mut)
    }

    /// The keys of those of an agent's sessions that are `chosen`, in order.
    pub(crate) fn sessions_of(
        &self,
        agent: &str,
        chosen: impl Fn(&str, &Session) -> bool,
    ) -> Vec<SessionKey> {
        let sessions = self.live.agents.get(agent).into_iter().flat_map(|agent| &agent.sessions);
        let mut names: Vec<_> =
            sessions.filter(|(name, it)| chosen(name, it)).map(|(name, _)| name).collect();
        names.sort_unstable();
        names.into_iter().map(|name| SessionKey { agent: agent.to_owned(), name: name.clone() }).collect()
    }

    pub(crate) fn halted_until(&self, session: &SessionKey, tool: &str) -> Option<Time> {
        self.session(session)?.streaks.get(tool)?.halted_until
    }

    pub(crate) fn has_room_for(&self, session: &SessionKey) -> bool {
        self.live.agents.get(&session.agent).is_none_or(|agent| {
            agent.counted_sessions() < self.live.settings.value(Limit::AgentSessionsMax)
                || agent.sessions.get(&session.name).is_some_and(|session| !session.freed)
        })
    }

    /// Notes a call in the session, making it first if it is `needed`.
    pub(crate) fn touch_session(&mut self, key: &SessionKey, needed: bool) {
        let now = self.live.time;
        let due = now.after(self.live.settings.seconds(Limit::FactsS));
        if needed && self.session(key).is_none() {
            let sessions = &mut self.live.agents.entry(key.agent.clone()).or_default().sessions;
            sessions.insert(key.name.clone(), Arc::new(Session { due: Time::NEVER, ..Session::default() }));
            if self.version() == Version::V1 {
                Arc::make_mut(&mut self.live.session_order).insert(key.clone());
            }
        }
        let Some(session) = self.session_mut(key) else { return };
        session.last_call = now;
        let is_revived = needed && std::mem::take(&mut session.freed);
        if due < session.due {
            let later = std::mem::replace(&mut session.due, due);
            self.live.timers.remove(&(later, Timer::Session(key.clone())));
            self.remind(due, Timer::Session(key.clone()));
        }
        if is_revived {
            self.change_agent(&key.agent, |agent| agent.freed -= 1);
        }
    }

    /// What remains of the session says that its collections are incomplete, and whether it is tainted or halted.
    pub(crate) fn free_session(&mut self, key: &SessionKey, seq: u64) {
        self.lose_facts(key, seq);
        if self.session_mut(key).is_some_and(|session| !std::mem::replace(&mut session.freed, true)) {
            self.change_agent(&key.agent, |agent| agent.freed += 1);
        }
    }

    pub(crate) fn keep_session_until(&mut self, key: &SessionKey, until: Time) {
        if let Some(session) = self.session_mut(key) {
            session.held_until = session.held_until.max(until);
        }
    }

    /// Forgets the agent if nothing is left of it.
    pub(crate) fn change_agent(&mut self, name: &str, change: impl FnOnce(&mut Agent)) {
        let Some(agent) = self.live.agents.get_mut(name) else { return };
        change(agent);
        if agent.sessions.is_empty() && agent.holds == 0 && agent.bytes == 0 {
            self.live.agents.remove(name);
        }
    }

    pub(crate) fn release(&mut self, agent: &str, session: Option<&str>, tool: Option<&str>) {
        let chosen =
            |name: &str, it: &Session| !it.streaks.is_empty() && session.is_none_or(|only| only == name);
        for key in self.sessions_of(agent, chosen) {
            let Some(Session { streaks, .. }) = self.session_mut(&key) else { continue };
            streaks.retain(|name, streak| {
                streak.halted_until.is_none() || tool.is_some_and(|only| only != name)
            });
            self.reweigh(&key);
        }
    }

    pub(crate) fn expire_halt(&mut self, at: &SessionKey, tool: &str) {
        if self.halted_until(at, tool).is_some_and(|until| until <= self.live.time)
            && let Some(session) = self.session_mut(at)
        {
            session.streaks.remove(tool);
            self.reweigh(at);
        }
    }

    /// Facts and counts go first, then the taint and the session itself. A halt runs its whole time.
    pub(crate) fn expire_session(&mut self, key: SessionKey) {
        let (now, settings) = (self.live.time, self.live.settings.clone());
        let Some(session) = self.session_mut(&key) else { return };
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
            self.reweigh(&key);
            self.remind(due, Timer::Session(key));
        } else {
            let (bytes, freed) = (session.bytes, session.freed);
            self.resize(&key.agent, bytes, 0);
            self.change_agent(&key.agent, |agent| {
                agent.sessions.remove(&key.name);
                agent.freed -= u64::from(freed);
            });
            Arc::make_mut(&mut self.live.session_order).swap_remove(&key);
        }
    }
}
