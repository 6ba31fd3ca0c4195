//! What has been spent from each budget's key.

use mitr_format::{
    Amount, BudgetName, Digest, Limit, Refund, Settings, Spend, Time, Timer, Usage, Version, Window,
};
use sha2::{Digest as _, Sha256};

use crate::State;

/// A rolling window keeps about this many parts, each leaving at the end of its slice of time.
const ROLLING_SLICES: i64 = 1000;

/// A [`Usage::budget`].
pub(crate) fn id_of(budget: &BudgetName) -> u64 {
    let hash =
        Sha256::new().chain_update(&budget.name).chain_update([0]).chain_update(&budget.window).finalize();
    hash.first_chunk().map_or(0, |start| u64::from_le_bytes(*start)) | 1
}

/// Call it once `amount` has left the parts. Shadow mode can take a sum to the largest amount, where it
/// stops; such a sum is made again, or it would end up below what the parts hold.
fn lower(usage: &mut Usage, amount: Amount) {
    usage.used.0 = match usage.used.0 {
        i128::MAX => usage.parts.iter().fold(0, |sum, (_, part)| part.0.saturating_add(sum)),
        used => used - amount.0,
    };
}

/// Returns when the spend stops counting, and whether that needs a timer.
pub(crate) fn add(usage: &mut Usage, spend: &Spend, now: Time, settings: &Settings) -> (Time, bool) {
    let last = usage.parts.back().map(|(until, _)| *until);
    let until = match spend.window {
        Window::Until(end) => last.unwrap_or(end),
        Window::Rolling(span) => {
            let slice = (Time(0).after(span).0 / ROLLING_SLICES).max(1);
            Time((now.after(span).0 / slice).saturating_add(1).saturating_mul(slice))
        }
        Window::Session => now.after(settings.seconds(Limit::TaintS)),
        Window::Forever => Time::NEVER,
    };
    usage.used.0 = usage.used.0.saturating_add(spend.amount.0);
    match usage.parts.back_mut() {
        Some(part) if part.0 == until || matches!(spend.window, Window::Session) => {
            *part = (until, Amount(part.1.0.saturating_add(spend.amount.0)));
        }
        _ => usage.parts.push_back((until, spend.amount)),
    }
    (until, last.is_none_or(|last| until < last))
}

/// Returns whether the spend was still there.
pub(crate) fn give_back(usage: &mut Usage, refund: &Refund) -> bool {
    let Some((_, part)) = usage.parts.iter_mut().find(|(until, _)| *until >= refund.until) else {
        return false;
    };
    let amount = refund.amount.min(*part);
    part.0 -= amount.0;
    lower(usage, amount);
    true
}

/// Takes out the parts that have ended. Returns when the next one ends, if one is left.
pub(crate) fn expire(usage: &mut Usage, now: Time) -> Option<Time> {
    loop {
        let &(until, amount) = usage.parts.front()?;
        if until > now {
            return Some(until);
        }
        usage.parts.pop_front();
        lower(usage, amount);
    }
}

impl State {
    pub(crate) fn used(&self, key: &Digest) -> Amount {
        self.live.budgets.get(key).map_or(Amount(0), |usage| usage.used)
    }

    pub(crate) fn fits(&self, spend: &Spend) -> bool {
        self.used(&spend.key).0.checked_add(spend.amount.0).is_some_and(|total| total <= spend.limit.0)
    }

    /// When enough has left the window for the use to be at most `room`.
    pub(crate) fn falls_to(&self, key: &Digest, room: Amount) -> Option<Time> {
        let usage = self.live.budgets.get(key)?;
        let mut used = usage.used.0;
        let (until, _) = usage.parts.iter().find(|(_, amount)| {
            used = used.saturating_sub(amount.0);
            used <= room.0
        })?;
        Some(*until).filter(|until| *until != Time::NEVER)
    }

    /// Returns when the spend stops counting.
    pub(crate) fn spend(&mut self, spend: &Spend) -> Time {
        let (now, version) = (self.live.time, self.version());
        let usage = self.live.budgets.entry(spend.key).or_default();
        if usage.budget == 0 && version > Version::V1 {
            usage.budget = id_of(&spend.budget);
            self.live.budget_keys.entry(usage.budget).or_insert_with(|| (spend.budget.clone(), 0)).1 += 1;
        }
        let (until, is_first) = add(usage, spend, now, &self.live.settings);
        if is_first {
            self.remind(until, Timer::Budget(spend.key));
        }
        until
    }

    /// Returns whether the window that the spend came from was still open.
    pub(crate) fn refund(&mut self, refund: &Refund) -> bool {
        refund.until > self.live.time
            && self.live.budgets.get_mut(&refund.key).is_some_and(|it| give_back(it, refund))
    }

    pub(crate) fn expire_spends(&mut self, key: Digest) {
        let Some(usage) = self.live.budgets.get_mut(&key) else { return };
        match expire(usage, self.live.time) {
            Some(next) => self.remind(next, Timer::Budget(key)),
            None => self.remove_key(&key),
        }
    }

    pub(crate) fn remove_key(&mut self, key: &Digest) {
        let Some(Usage { budget, .. }) = self.live.budgets.remove(key) else { return };
        match self.live.budget_keys.get_mut(&budget) {
            Some((_, keys)) if *keys > 1 => *keys -= 1,
            _ => drop(self.live.budget_keys.remove(&budget)),
        }
    }
}
