//! Erasing what the state holds of some sessions' words. Their taint, counts, halts and spends stay.

use mitr_format::record::{Answered, By, ChangeEvent, Fields, HoldChange, HoldEvent};
use mitr_format::{Change, Erased, Extra, Hold, Timer};

use crate::{Journal, State, weight};

impl State {
    /// Whether an erasure has reached a session since its record `seq`.
    pub(crate) fn is_erased(&self, agent: &str, session: &str, seq: u64) -> bool {
        self.live.erasures.range(seq..).any(|(_, erased)| erased.reaches(agent, session))
    }

    pub(crate) fn erase(&mut self, erased: Erased, by: String, seq: u64, journal: &mut dyn Journal) {
        let agents = self.live.agents.clone();
        for agent in agents.keys().filter(|name| erased.agent.as_ref().is_none_or(|only| only == *name)) {
            for session in
                self.sessions_of(agent, |name, it| erased.reaches(agent, name) && !it.collections.is_empty())
            {
                self.lose_facts(&session, seq);
            }
        }
        // A fact's timer names its key, and outlives it.
        for timer in &self.live.timers.clone() {
            if matches!(&timer.1, Timer::Fact(at, _) if erased.reaches(&at.agent, &at.name)) {
                self.live.timers.remove(timer);
            }
        }
        let is_chosen = |session: &str, extra: &Extra| {
            let agent = extra.agent.as_deref().or(erased.agent.as_deref()).unwrap_or_default();
            let queued_in = extra.used_hold.as_ref().map(|hold| &hold.session);
            weight::of_extra(extra) > 0
                && (erased.reaches(agent, session)
                    || queued_in.is_some_and(|at| erased.reaches(&at.agent, &at.name)))
        };
        for (agent, bytes) in self.requests.lighten_all(is_chosen, take_texts) {
            self.resize(&agent, bytes, 0);
        }
        let by = Fields::of(&By { by });
        for hold in self.live.holds.clone().values().filter(|hold| has_texts_of(hold, &erased)) {
            let (hold, is_change) = (hold.id, hold.change.is_some());
            let (change, fields) = match is_change {
                true => (
                    Change::CloseChange(hold),
                    Fields::of(&Answered { event: ChangeEvent::Revoke, hold, reason: None }),
                ),
                false => {
                    let record = HoldChange { event: HoldEvent::Revoke, hold, role: None, reason: None };
                    (Change::CloseHold(hold), Fields::of(&record))
                }
            };
            self.change(change, &by.clone().then(&fields), journal);
        }
        self.live.erasures.insert(seq, erased);
    }
}

fn take_texts(extra: &mut Extra) {
    // The context says which failures a budget refunds, so without it none does.
    if extra.context.is_some() {
        extra.refunds.clear();
    }
    (extra.retry_of, extra.args, extra.context, extra.forgot, extra.used_hold) = Default::default();
}

/// A change that waits can be the rejection of such a call, with its reason.
fn has_texts_of(hold: &Hold, erased: &Erased) -> bool {
    match hold.change.as_ref().map(|held| &held.change) {
        None => erased.reaches(&hold.session.agent, &hold.session.name),
        Some(Change::WithTexts { owner, .. }) => erased.reaches(&owner.agent, &owner.name),
        Some(_) => false,
    }
}
