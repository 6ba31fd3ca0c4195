//! Counting each budget's use again.

use std::collections::BTreeMap;

use mitr_format::record::{Cleared, GivenBack, Refunded, Spent};
use mitr_format::{Digest, Time};
use mitr_policy::matrix::{Budget, Number};

use super::checked::{Checked, require};
use super::expiring::Expiring;
use crate::records::{Decision, Settings, after};

const MINUTE_MICROS: i64 = 60_000_000;

#[derive(Default)]
pub struct Budgets {
    by_key: Expiring<Digest, Usage>,
    /// By a decision's `seq`: its time, and its spends that a failure gives back.
    refundable: Expiring<u64, (Time, Vec<GivenBack>)>,
    /// For a part: how many records came before it, and the time of the last.
    pub unseen: Option<(u64, Time)>,
}

/// The longest that a spend can count, in seconds. A change of clocks can stretch a calendar window.
fn longest_s(window: &str) -> Option<i64> {
    match window {
        "minute" => Some(60),
        "hour" => Some(2 * 3600),
        "day" => Some(2 * 86_400),
        "week" => Some(8 * 86_400),
        "month" => Some(32 * 86_400),
        "year" => Some(367 * 86_400),
        _ => None,
    }
}

fn span_micros(window: &str) -> Option<i128> {
    Some(Number::parse(window.strip_suffix('s')?)?.scaled() / (Number::SCALE / 1_000_000))
}

/// Whether a spend made at `then` can still count `now`. A rolling window's spends leave a little late.
fn reaches_back(window: &str, then: Time, now: Time) -> bool {
    let longest =
        longest_s(window).map(|it| i128::from(it) * 1_000_000).or(span_micros(window).map(|it| 2 * it));
    longest.is_none_or(|longest| i128::from(now.0) - i128::from(then.0) <= longest)
}

#[derive(Default)]
struct Usage {
    /// Its budget's name and window.
    budget: Box<str>,
    used: i128,
    /// What was spent, by the time at which it stops counting.
    parts: BTreeMap<Time, i128>,
}

impl Usage {
    fn expire(&mut self, now: Time) {
        while let Some(part) = self.parts.first_entry().filter(|part| *part.key() <= now) {
            let amount = part.remove();
            self.lower(amount);
        }
    }

    /// Call it once `amount` has left the parts. A sum that had stopped at the largest amount is made again.
    fn lower(&mut self, amount: i128) {
        let again = || self.parts.values().fold(0, |sum, part| part.saturating_add(sum));
        self.used = if self.used == i128::MAX { again() } else { self.used - amount };
    }
}

impl Budgets {
    /// Checks a decision's entry for a budget whose rule it `passed` or not, and spends if the call proceeds.
    pub fn settle(
        &mut self,
        record: &Decision<'_>,
        (entry, budget): (&Spent<'_>, &Budget),
        (passed, shadow): (bool, bool),
        settings: &Settings,
    ) -> Checked {
        let used = self.by_key.get_mut(&entry.key).map_or(0, |usage| {
            usage.expire(record.now);
            usage.used
        });
        // What was spent before a part is taken on trust, for as long as it can count.
        let inherits = self.unseen.is_some_and(|(_, then)| reaches_back(&budget.window, then, record.now));
        let used = if inherits { used.max(entry.used.0) } else { used };
        let (name, fits) = (&budget.name, used.saturating_add(entry.spend.0) <= entry.limit.0);
        if passed && !fits {
            return Err(format!("it overspends budget {name}"));
        }
        if used != entry.used.0 {
            return Err(format!("its use of budget {name} is miscounted"));
        }
        if fits && !passed {
            return Err(format!("it fails budget {name}, which has room"));
        }
        // In shadow mode a budget that is full takes no new key, and the call goes on.
        let was_full = shadow && used == 0 && entry.until.is_none();
        if record.settled.proceed && !was_full { self.spend(record, entry, budget, settings) } else { Ok(()) }
    }

    pub fn clear(&mut self, Cleared { budget, window, keys }: &Cleared) -> Checked {
        let name = format!("{budget} {window}");
        let is_own = |key| self.by_key.remove(key).is_none_or(|usage| *usage.budget == name);
        require(keys.iter().all(is_own), "it clears a key of another budget")
    }

    fn spend(
        &mut self,
        record: &Decision<'_>,
        entry: &Spent<'_>,
        budget: &Budget,
        settings: &Settings,
    ) -> Checked {
        let (now, until) = (record.now, entry.until.unwrap_or_default());
        let usage = self.by_key.entry(entry.key).or_insert_with(|| Usage {
            budget: format!("{} {}", budget.name, budget.window).into(),
            ..Usage::default()
        });
        let ends_within = |longest_s| {
            let is_new = usage.parts.is_empty() && now < until && until <= after(now, longest_s);
            until.0 % MINUTE_MICROS == 0 && (is_new || usage.parts.contains_key(&until))
        };
        let is_right = match budget.window.as_str() {
            "forever" => until == Time::NEVER,
            "session" => {
                usage.parts = BTreeMap::from([(until, usage.used)]);
                until == after(now, settings.taint_s)
            }
            window => match longest_s(window) {
                Some(longest) => ends_within(longest),
                None => {
                    span_micros(window).is_some_and(|span| i128::from(until.0) - i128::from(now.0) >= span)
                }
            },
        };
        if !is_right {
            return Err(format!("its spend leaves budget {} at the wrong time", budget.name));
        }
        for total in [&mut usage.used, usage.parts.entry(until).or_default()] {
            *total = total.saturating_add(entry.spend.0);
        }
        if budget.refund_failures {
            let refund = GivenBack { key: entry.key, spend: entry.spend, until };
            self.refundable.entry(record.seq).or_insert((now, Vec::new())).1.push(refund);
        }
        self.by_key.sweep(|usage| usage.parts.last_key_value().is_none_or(|(until, _)| *until <= now));
        self.refundable.sweep(|(time, _)| after(*time, settings.ids_s) < now);
        Ok(())
    }

    pub fn refund(&mut self, ok: bool, outcome: &Refunded) -> Checked {
        if self.unseen.is_some_and(|(records, _)| outcome.decision < records) {
            return require(
                outcome.refunds.is_empty() || !ok,
                "it refunds what was not spent, or did not fail",
            );
        }
        let (_, mut spends) = self.refundable.remove(&outcome.decision).unwrap_or_default();
        for refund in &outcome.refunds {
            let was_spent = spends.extract_if(.., |spend| spend == refund).next().is_some();
            require(was_spent && !ok, "it refunds what was not spent, or did not fail")?;
            if let Some(usage) = self.by_key.get_mut(&refund.key)
                && let Some((_, part)) = usage.parts.range_mut(refund.until..).next()
            {
                let amount = refund.spend.0.min(*part);
                *part -= amount;
                usage.lower(amount);
            }
        }
        Ok(())
    }
}
