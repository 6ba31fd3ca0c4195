use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::expiry::Timer;
use crate::time::micros;
use crate::{Amount, Digest, Limit, State, Time};

/// A rolling window keeps about this many parts, each leaving at the end of its slice of time.
const ROLLING_SLICES: i64 = 1000;

/// What a call asks of one budget.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spend {
    /// Covers the budget's name, its keys and their values, its window, and the session if it is per session.
    pub key: Digest,
    pub window: Window,
    /// Never negative.
    pub amount: Amount,
    pub limit: Amount,
    /// Whether `used + amount <= limit` held for the decider. It must be the same at commit.
    pub fits: bool,
    pub refund_failures: bool,
    /// The start of this budget's entry in the record, such as `"name":"daily","window":"day"`.
    /// Replicas add `key`, `spend`, `limit`, `used` (before this call) and, if it is spent, `until`.
    pub fields: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Window {
    /// A calendar window that ends at this time, unless one is open already: that keeps its end.
    Until(Time),
    Rolling(Duration),
    /// Each spend moves the end of all earlier ones to `taint_s` after it.
    Session,
    Forever,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    used: Amount,
    /// What was spent, by the time at which it stops counting, earliest first.
    parts: VecDeque<(Time, Amount)>,
}

impl Usage {
    /// Call it once `amount` has left the parts. Shadow mode can take a sum to the largest amount, where it
    /// stops; such a sum is made again, or it would end up below what the parts hold.
    fn lower(&mut self, amount: Amount) {
        self.used.0 = match self.used.0 {
            i128::MAX => self.parts.iter().fold(0, |sum, (_, part)| part.0.saturating_add(sum)),
            used => used - amount.0,
        };
    }
}

/// A spend that a failure gives back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refund {
    pub key: Digest,
    pub until: Time,
    pub amount: Amount,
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
        let now = self.live.time;
        let usage = self.live.budgets.entry(spend.key).or_default();
        let last = usage.parts.back().map(|(until, _)| *until);
        let until = match spend.window {
            Window::Until(end) => last.unwrap_or(end),
            Window::Rolling(span) => {
                let slice = (micros(span) / ROLLING_SLICES).max(1);
                Time((now.after(span).0 / slice).saturating_add(1).saturating_mul(slice))
            }
            Window::Session => now.after(self.live.settings.seconds(Limit::TaintS)),
            Window::Forever => Time::NEVER,
        };
        usage.used.0 = usage.used.0.saturating_add(spend.amount.0);
        match usage.parts.back_mut() {
            Some(part) if part.0 == until || matches!(spend.window, Window::Session) => {
                *part = (until, Amount(part.1.0.saturating_add(spend.amount.0)));
            }
            _ => usage.parts.push_back((until, spend.amount)),
        }
        if last.is_none_or(|last| until < last) {
            self.remind(until, Timer::Budget(spend.key));
        }
        until
    }

    /// Returns whether the window that the spend came from was still open.
    pub(crate) fn refund(&mut self, refund: &Refund) -> bool {
        let now = self.live.time;
        let Some(usage) = self.live.budgets.get_mut(&refund.key).filter(|_| refund.until > now) else {
            return false;
        };
        let Some((_, part)) = usage.parts.iter_mut().find(|(until, _)| *until >= refund.until) else {
            return false;
        };
        let amount = refund.amount.min(*part);
        part.0 -= amount.0;
        usage.lower(amount);
        true
    }

    pub(crate) fn expire_spends(&mut self, key: Digest) {
        let Some(usage) = self.live.budgets.get_mut(&key) else { return };
        while let Some(&(until, amount)) = usage.parts.front() {
            if until > self.live.time {
                return self.remind(until, Timer::Budget(key));
            }
            usage.parts.pop_front();
            usage.lower(amount);
        }
        self.live.budgets.remove(&key);
    }
}
