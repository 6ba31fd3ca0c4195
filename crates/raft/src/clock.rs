//! The cluster's clock: the time that a majority of the voters' wall clocks have reached, unless that is in doubt.
//!
//! Each is kept as an offset from this node's uptime, so a step of one wall clock moves nothing, and a sleep is no step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use mitr_format::NodeId;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::surroundings::Surroundings;

const AGREEMENT: Duration = Duration::from_secs(10);
/// A reading that took longer says too little.
const ROUND_TRIP_MAX: Duration = Duration::from_secs(2);
/// The cluster's time never falls, so while the clocks are behind it nothing expires. That is borne for this long.
const BEHIND_MAX: Duration = Duration::from_secs(60);

/// What the machine knows of the time.
#[derive(Clone, Copy, Default)]
pub struct TimeBounds {
    /// That of its last command, in microseconds since 1970.
    pub last: i64,
    /// The longest step forward that is believed while this node runs, and when it starts.
    pub step_max: Duration,
    pub gap_max: Duration,
}

/// Why the cluster has no time. Times are in microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("no majority of the voters' clocks agree within ten seconds")]
    Disagreement,
    #[error(
        "the clocks are {} past the cluster's last time, which is more than {limit}; \
        set them right, or if they are right run `mitr cluster accept-clock`",
        in_words(.now - .last)
    )]
    Ahead { now: i64, last: i64, limit: &'static str },
    #[error(
        "the cluster's time is {} ahead of the clocks, and never falls; set them right, \
        or if they are right wait that long, restore an earlier backup, or start a new journal",
        in_words(.last - .now)
    )]
    Behind { now: i64, last: i64 },
}

fn in_words(micros: i64) -> String {
    let units = [(86_400_000_000, "days"), (3_600_000_000, "hours"), (60_000_000, "minutes")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| micros >= 2 * size).unwrap_or((1_000_000, "seconds"));
    format!("{} {unit}", (micros + size / 2) / size)
}

fn micros(span: Duration) -> i64 {
    i64::try_from(span.as_micros()).unwrap_or(i64::MAX)
}

pub(crate) struct Clock {
    surroundings: Arc<dyn Surroundings>,
    offsets: Mutex<Offsets>,
}

#[derive(Default)]
struct Offsets {
    by_node: BTreeMap<NodeId, i64>,
    voters: BTreeSet<NodeId>,
    agreed: Option<i64>,
    /// The last agreed one that was in no doubt.
    believed: Option<i64>,
    /// `None` until the machine tells them, and then nothing is doubted.
    bounds: Option<TimeBounds>,
}

impl Clock {
    pub fn new(surroundings: Arc<dyn Surroundings>) -> Clock {
        Clock { surroundings, offsets: Mutex::default() }
    }

    /// Microseconds since 1970.
    pub fn now(&self) -> Result<i64, Doubt> {
        self.offsets.lock().time_at(micros(self.surroundings.uptime()))
    }

    /// The same, but a time in doubt is taken too if an administrator has just `accepted` it.
    pub fn now_accepting(&self, accepted: Option<i64>) -> Result<i64, Doubt> {
        let is_near =
            |now: i64, accepted: i64| now.abs_diff(accepted) <= micros(2 * AGREEMENT).unsigned_abs();
        match self.now() {
            Err(Doubt::Ahead { now, .. }) if accepted.is_some_and(|it| is_near(now, it)) => Ok(now),
            other => other,
        }
    }

    /// Notes that `node`'s wall clock showed `reading` at some moment since `asked`.
    pub fn note(&self, node: NodeId, asked: Instant, reading: i64) {
        let round_trip = asked.elapsed();
        if round_trip <= ROUND_TRIP_MAX {
            let (uptime, mut offsets) = (micros(self.surroundings.uptime()), self.offsets.lock());
            offsets.by_node.insert(node, reading - uptime + micros(round_trip / 2));
            offsets.agree();
            // So that a node which nobody asks knows a step when it sees one.
            let _ = offsets.time_at(uptime);
        }
    }

    pub fn set_voters(&self, voters: BTreeSet<NodeId>) {
        let mut offsets = self.offsets.lock();
        offsets.voters = voters;
        offsets.agree();
    }

    pub fn set_bounds(&self, bounds: TimeBounds) {
        self.offsets.lock().bounds = Some(bounds);
    }
}

impl Offsets {
    fn agree(&mut self) {
        let majority = self.voters.len() / 2 + 1;
        let mut known: Vec<i64> = self.voters.iter().filter_map(|id| self.by_node.get(id).copied()).collect();
        known.sort_unstable();
        let near = |offset: i64| {
            known.iter().filter(move |other| u128::from(other.abs_diff(offset)) <= AGREEMENT.as_micros())
        };
        self.agreed =
            known.iter().rev().nth(majority - 1).copied().filter(|offset| near(*offset).count() >= majority);
    }

    fn time_at(&mut self, uptime: i64) -> Result<i64, Doubt> {
        let agreed = self.agreed.ok_or(Doubt::Disagreement)?;
        let now = agreed + uptime;
        let Some(TimeBounds { last, step_max, gap_max }) = self.bounds else { return Ok(now) };
        if last - now > micros(BEHIND_MAX) {
            return Err(Doubt::Behind { now, last });
        }
        // A command that carries the new time ends the doubt on every node.
        let (unexplained, most, limit) = match self.believed {
            Some(believed) => ((agreed - believed).min(now - last), step_max, "clock_step_s"),
            None => (now - last, gap_max, "clock_gap_s"),
        };
        if unexplained > micros(most) {
            return Err(Doubt::Ahead { now, last, limit });
        }
        self.believed = Some(agreed);
        Ok(now)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{Doubt, Offsets, TimeBounds};

    const DAY: i64 = 86_400 * 1_000_000;
    const YEAR: i64 = 365 * DAY;

    fn agreed(readings: &[i64]) -> Option<i64> {
        let by_node = (1..).zip(readings.iter().copied()).collect();
        let mut offsets = Offsets { by_node, voters: [1, 2, 3].into(), ..Offsets::default() };
        offsets.agree();
        offsets.agreed
    }

    /// A node that has just started, in a cluster whose last time is 0.
    fn started(offset: i64) -> Offsets {
        let [step_max, gap_max] = [3, 90].map(|days| Duration::from_hours(24 * days));
        Offsets {
            agreed: Some(offset),
            bounds: Some(TimeBounds { last: 0, step_max, gap_max }),
            ..Offsets::default()
        }
    }

    #[test]
    fn one_wrong_clock_of_three_moves_nothing() {
        assert_eq!(agreed(&[YEAR, 5, 7]), Some(7));
        assert_eq!(agreed(&[-YEAR, 5, 7]), Some(5));
    }

    #[test]
    fn there_is_no_time_without_a_majority_that_agrees() {
        assert_eq!(agreed(&[5, 7]), Some(5));
        assert_eq!(agreed(&[YEAR, 5]), None);
        assert_eq!(agreed(&[5]), None);
    }

    #[test]
    fn a_sleep_of_any_length_is_believed_and_a_step_as_long_is_not() {
        let mut clock = started(0);
        assert_eq!(clock.time_at(0), Ok(0));
        assert_eq!(clock.time_at(YEAR), Ok(YEAR));
        clock.agreed = Some(4 * DAY);
        assert!(matches!(clock.time_at(YEAR), Err(Doubt::Ahead { limit: "clock_step_s", .. })));
        clock.agreed = Some(0);
        assert_eq!(clock.time_at(YEAR), Ok(YEAR));
    }

    #[test]
    fn a_start_after_a_very_long_gap_or_before_the_last_time_is_in_doubt() {
        assert_eq!(started(89 * DAY).time_at(0), Ok(89 * DAY));
        assert!(matches!(started(91 * DAY).time_at(0), Err(Doubt::Ahead { limit: "clock_gap_s", .. })));
        assert!(started(-YEAR).time_at(0).unwrap_err().to_string().contains("365 days ahead of the clocks"));
    }
}
