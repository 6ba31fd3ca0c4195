//! Counting refusals in a row again, with the halts that they start.

use std::collections::BTreeMap;

use mitr_format::record::Stop;
use mitr_format::{Time, Verdict};

use super::checked::{Checked, require};
use super::expiring::Expiring;
use crate::records::{Decision, Settings, after};

/// The sessions, by agent and name.
#[derive(Default)]
pub struct Rounds(Expiring<(String, String), Session>);

#[derive(Default)]
pub struct Session {
    last_call: Time,
    held_until: Time,
    streaks: BTreeMap<String, Streak>,
}

/// A session's refusals in a row of one tool.
#[derive(Default)]
struct Streak {
    round: u32,
    last: Option<u64>,
    halted_until: Option<Time>,
    /// `facts_s` has changed since, so the count may have ended under either value.
    in_doubt: bool,
}

impl Rounds {
    /// Notes a call or a report, after ending the counts and halts that have run out.
    pub fn touch(&mut self, agent: &str, session: &str, now: Time, settings: &Settings) -> &mut Session {
        self.0.sweep(|session| {
            session.lapse(now, settings);
            session.streaks.is_empty() && session.held_until <= now
        });
        let session = self.0.entry((agent.into(), session.into())).or_default();
        session.lapse(now, settings);
        session.last_call = now;
        session
    }

    /// Takes in a decision from before a part, whose halt or hold still lasts.
    pub fn inherit(&mut self, record: &Decision<'_>) {
        let session = self.0.entry((record.agent.to_string(), record.session.to_string())).or_default();
        session.held_until = session.held_until.max(record.settled.expires.unwrap_or_default());
        if let halted_until @ Some(_) = record.settled.halted_until {
            session.streaks.insert(record.tool.to_string(), Streak { halted_until, ..Streak::default() });
        }
    }

    pub fn release(&mut self, scope: &Stop) {
        for ((agent, name), session) in self.0.iter_mut() {
            if scope.agent.as_ref() == Some(agent) && scope.session.as_ref().is_none_or(|only| only == name) {
                session.streaks.retain(|tool, streak| {
                    streak.halted_until.is_none() || scope.tool.as_ref().is_some_and(|only| only != tool)
                });
            }
        }
    }

    pub fn doubt(&mut self) {
        let streaks = self.0.values_mut().flat_map(|session| session.streaks.values_mut());
        streaks.for_each(|streak| streak.in_doubt = true);
    }
}

impl Session {
    fn lapse(&mut self, now: Time, settings: &Settings) {
        let idle = now >= after(self.last_call, settings.facts_s).max(self.held_until);
        self.streaks
            .retain(|_, streak| streak.halted_until.map_or(!idle || streak.in_doubt, |end| end > now));
    }

    /// Checks a decision's place in its count. Returns whether a refusal here is a halt.
    pub fn count(
        &mut self,
        record: &Decision<'_>,
        (counted, is_part): (bool, bool),
        settings: &Settings,
    ) -> Checked<bool> {
        self.held_until = self.held_until.max(record.settled.expires.unwrap_or_default());
        let ended = |streak: &Streak| {
            streak.in_doubt && record.settled.follows.is_none() && streak.halted_until.is_none()
        };
        let mut streak =
            self.streaks.remove(&*record.tool).filter(|streak| !ended(streak)).unwrap_or_default();
        // A count that a part has not seen begin is taken on trust, once a refusal tells its round.
        if is_part && streak.round == 0 && record.settled.follows.is_some() {
            streak.last = record.settled.follows;
            streak.round = record.settled.round.unwrap_or(0).saturating_sub(1);
        }
        require(
            record.settled.follows == streak.last,
            "it does not follow the session's last refusal of this tool",
        )?;
        let mut starts_halt = None;
        if counted {
            (streak.round, streak.last) = (streak.round.saturating_add(1), Some(record.seq));
            if streak.halted_until.is_none() && streak.round > settings.rounds_max {
                starts_halt = Some(after(record.now, settings.halt_s));
                streak.halted_until = starts_halt;
            }
        } else if record.settled.verdict != Verdict::Deny {
            (streak.round, streak.last) = (0, None);
        }
        let claimed = (record.settled.round, record.settled.halted_until);
        require(
            claimed == (counted.then_some(streak.round), starts_halt),
            "its round or halt is miscounted",
        )?;
        let halted = streak.halted_until.is_some();
        if halted || streak.round > 0 {
            self.streaks.insert(record.tool.to_string(), Streak { in_doubt: false, ..streak });
        }
        Ok(halted)
    }
}
