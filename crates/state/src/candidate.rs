//! What is kept for a candidate policy. Nothing here touches the rest of the state, or can refuse a command.

use std::sync::Arc;

use mitr_format::{Candidate, Comparison, Limit, Refund, StoredPolicy};

use crate::{State, budget};

/// Further kinds of difference are only counted.
const DIFFERENCES_MAX: usize = 1000;
const EXAMPLES_MAX: usize = 10;

impl State {
    /// Starts the comparison afresh. A candidate that has become the active policy ends.
    pub(crate) fn set_candidate(&mut self, policy: Option<Arc<StoredPolicy>>, since: u64) {
        let is_active = |it: &StoredPolicy| self.policy().is_some_and(|active| active.hash == it.hash);
        self.live.candidate = policy.filter(|it| !is_active(it)).map(|policy| Candidate {
            policy,
            since,
            started: self.live.time,
            compared: 0,
            differed: 0,
            skipped: 0,
            differences: Default::default(),
            budgets: Default::default(),
            timers: Default::default(),
        });
    }

    /// Notes the decision that is about to be recorded. Gives what its failure would refund.
    pub(crate) fn compare(&mut self, comparison: Option<Box<Comparison>>) -> Vec<Refund> {
        let (live, mut refunds) = (&mut self.live, Vec::new());
        let Some(candidate) = &mut live.candidate else { return refunds };
        let Some(comparison) = comparison.filter(|it| it.since == candidate.since) else {
            candidate.skipped += 1;
            return refunds;
        };
        candidate.compared += 1;
        if let Some(difference) = comparison.difference {
            candidate.differed += 1;
            if candidate.differences.len() < DIFFERENCES_MAX
                || candidate.differences.contains_key(&difference)
            {
                let seen = candidate.differences.entry(difference).or_default();
                seen.count += 1;
                seen.latest.truncate(EXAMPLES_MAX - 1);
                seen.latest.push_front(live.size);
            }
        }
        for spend in comparison.spends {
            let is_full = candidate.budgets.len() >= live.settings.size(Limit::BudgetKeysMax);
            if is_full && !candidate.budgets.contains_key(&spend.key) {
                continue;
            }
            let usage = candidate.budgets.entry(spend.key).or_default();
            let (until, is_first) = budget::add(usage, &spend, live.time, &live.settings);
            candidate.timers.extend(is_first.then_some((until, spend.key)));
            refunds.extend(spend.refund_failures.then_some(Refund {
                key: spend.key,
                until,
                amount: spend.amount,
            }));
        }
        refunds
    }

    /// `decision` is the `seq` of the call that failed.
    pub(crate) fn refund_candidate(&mut self, decision: u64, refunds: &[Refund]) {
        let Some(candidate) = self.live.candidate.as_mut().filter(|it| it.since < decision) else { return };
        for refund in refunds.iter().filter(|refund| refund.until > self.live.time) {
            candidate.budgets.get_mut(&refund.key).map(|usage| budget::give_back(usage, refund));
        }
    }

    pub(crate) fn expire_candidate_spends(&mut self) {
        let Some(candidate) = &mut self.live.candidate else { return };
        while candidate.timers.get_min().is_some_and(|(due, _)| *due <= self.live.time) {
            let Some((_, key)) = candidate.timers.remove_min() else { break };
            match candidate.budgets.get_mut(&key).and_then(|usage| budget::expire(usage, self.live.time)) {
                Some(next) => drop(candidate.timers.insert((next, key))),
                None => drop(candidate.budgets.remove(&key)),
            }
        }
    }
}
