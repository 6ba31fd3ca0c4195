//! What a decision may not add to. Nothing is evicted to make room, since that would reset a limit.

use mitr_format::{Decision, Limit, Ruling, Spend, Version};

use crate::State;
use crate::budget::id_of;
use crate::weight::COUNTED_EXTRA_BYTES_MIN;

pub(crate) fn needs_session(decision: &Decision) -> bool {
    matches!(decision.ruling, Ruling::Refuse | Ruling::Queue(_))
        || decision.ruling.proceeds() && (decision.taints || decision.teaches || !decision.forgets.is_empty())
}

impl State {
    pub(crate) fn cap_reached(&self, decision: &Decision) -> Option<Limit> {
        let live = &self.live;
        let over = |limit, count: usize| (count > live.settings.size(limit)).then_some(limit);
        if needs_session(decision) && !self.has_room_for(&decision.session) {
            return Some(Limit::AgentSessionsMax);
        }
        if self.adds_bytes(decision)
            && let Some(limit) = self.bytes_cap_reached(&decision.session.agent)
        {
            return Some(limit);
        }
        match decision.ruling {
            Ruling::Allow | Ruling::Observe if self.version() == Version::V1 => {
                let new =
                    decision.spends.iter().filter(|spend| !live.budgets.contains_key(&spend.key)).count();
                over(Limit::BudgetKeysMax, live.budgets.len() + new).filter(|_| new > 0)
            }
            Ruling::Allow | Ruling::Observe => {
                let is_full = !decision.shadow && decision.spends.iter().any(|spend| self.lacks_room(spend));
                is_full.then_some(Limit::BudgetKeysMax)
            }
            Ruling::Queue(_) => over(
                Limit::AgentHoldsMax,
                live.agents.get(&decision.session.agent).map_or(0, |agent| agent.holds) as usize + 1,
            ),
            Ruling::Refuse => {
                let streaks = &self.session(&decision.session)?.streaks;
                over(Limit::SessionToolsMax, streaks.len() + 1)
                    .filter(|_| !streaks.contains_key(&decision.tool))
            }
            Ruling::Stop | Ruling::Wait => None,
        }
    }

    /// Whether its key is new, and its budget can take no more.
    pub(crate) fn lacks_room(&self, spend: &Spend) -> bool {
        let live = &self.live;
        let is_full = |(_, keys): &(_, u64)| *keys >= live.settings.value(Limit::BudgetKeysMax);
        !live.budgets.contains_key(&spend.key)
            && live.budget_keys.get(&id_of(&spend.budget)).is_some_and(is_full)
    }

    fn adds_bytes(&self, decision: &Decision) -> bool {
        let texts = [&decision.args, &decision.context, &decision.retry_of].into_iter().flatten();
        let is_large = texts.map(|text| text.len() as u64).sum::<u64>() >= COUNTED_EXTRA_BYTES_MIN;
        let has_streak =
            || self.session(&decision.session).is_some_and(|it| it.streaks.contains_key(&decision.tool));
        match decision.ruling {
            Ruling::Queue(_) => true,
            // A signed hold only moves its bytes.
            Ruling::Allow if decision.hold.is_some() => false,
            Ruling::Allow | Ruling::Observe => {
                is_large
                    || decision.teaches
                    || needs_session(decision) && self.session(&decision.session).is_none()
            }
            Ruling::Refuse => is_large || !has_streak(),
            Ruling::Stop | Ruling::Wait => is_large,
        }
    }
}
