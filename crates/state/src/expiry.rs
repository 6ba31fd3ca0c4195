//! Everything that expires does so here, before a command's guards are checked. A view therefore needs
//! no clock: what expired after it was read fails its guard.

use serde::{Deserialize, Serialize};

use crate::{Digest, FactKey, HoldId, SessionKey, State, Time};

/// A reminder to look at something. It may have been extended or removed since.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Timer {
    Session(SessionKey),
    Halt(SessionKey, String),
    Fact(SessionKey, FactKey),
    Budget(Digest),
    Hold(HoldId),
}

impl State {
    pub(crate) fn advance(&mut self, time: Time) {
        if time <= self.live.time {
            return;
        }
        self.live.time = time;
        while self.live.timers.first().is_some_and(|(due, _)| *due <= time) {
            let Some((_, timer)) = self.live.timers.pop_first() else { break };
            match timer {
                Timer::Session(session) => self.expire_session(session),
                Timer::Halt(session, tool) => self.expire_halt(&session, &tool),
                Timer::Fact(session, key) => self.expire_fact(&session, &key),
                Timer::Budget(key) => self.expire_spends(key),
                Timer::Hold(id) => self.close_hold(id),
            }
        }
        self.requests.expire(time, &self.live.settings);
    }

    pub(crate) fn remind(&mut self, due: Time, timer: Timer) {
        if due != Time::NEVER {
            self.live.timers.insert((due, timer));
        }
    }
}
