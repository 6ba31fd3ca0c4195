//! Everything that expires does so here, before a command's guards are checked. A view therefore needs
//! no clock: what expired after it was read fails its guard.

use mitr_format::{Time, Timer};

use crate::State;

impl State {
    pub(crate) fn advance(&mut self, time: Time) {
        if time <= self.live.time {
            return;
        }
        self.live.time = time;
        while self.live.timers.get_min().is_some_and(|(due, _)| *due <= time) {
            let Some((_, timer)) = self.live.timers.remove_min() else { break };
            match timer {
                Timer::Session(session) => self.expire_session(session),
                Timer::Halt(session, tool) => self.expire_halt(&session, &tool),
                Timer::Fact(session, key) => self.expire_fact(&session, &key),
                Timer::Budget(key) => self.expire_spends(key),
                Timer::Hold(id) => self.close_hold(id),
            }
        }
        self.expire_candidate_spends();
        for (agent, bytes) in self.requests.expire(time, &self.live.settings) {
            self.resize(&agent, bytes, 0);
        }
    }

    pub(crate) fn remind(&mut self, due: Time, timer: Timer) {
        if due != Time::NEVER {
            self.live.timers.insert((due, timer));
        }
    }
}
