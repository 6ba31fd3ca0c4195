//! The cluster's clock: the time that a majority of the voters' wall clocks have reached.
//!
//! Each is kept as an offset from this node's monotonic clock, so a step of one wall clock moves nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mitr_format::NodeId;
use parking_lot::Mutex;
use tokio::time::Instant;

const AGREEMENT: Duration = Duration::from_secs(10);
/// A reading that took longer says too little.
const ROUND_TRIP_MAX: Duration = Duration::from_secs(2);

pub(crate) struct Clock {
    origin: Instant,
    offsets: Mutex<Offsets>,
}

#[derive(Default)]
struct Offsets {
    by_node: BTreeMap<NodeId, i64>,
    voters: BTreeSet<NodeId>,
    agreed: Option<i64>,
}

impl Clock {
    pub fn new() -> Clock {
        Clock { origin: Instant::now(), offsets: Mutex::default() }
    }

    /// Microseconds since 1970, unless no majority agrees.
    pub fn now(&self) -> Option<i64> {
        Some(self.offsets.lock().agreed? + self.origin.elapsed().as_micros() as i64)
    }

    /// Notes that `node`'s wall clock showed `reading` at some moment since `asked`.
    pub fn note(&self, node: NodeId, asked: Instant, reading: i64) {
        let round_trip = asked.elapsed();
        if round_trip <= ROUND_TRIP_MAX {
            let mut offsets = self.offsets.lock();
            offsets.by_node.insert(node, reading - (asked + round_trip / 2 - self.origin).as_micros() as i64);
            offsets.agree();
        }
    }

    pub fn set_voters(&self, voters: BTreeSet<NodeId>) {
        let mut offsets = self.offsets.lock();
        offsets.voters = voters;
        offsets.agree();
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
}

#[cfg(test)]
mod tests {
    use super::Offsets;

    const YEAR: i64 = 365 * 86_400 * 1_000_000;

    fn agreed(readings: &[i64]) -> Option<i64> {
        let by_node = (1..).zip(readings.iter().copied()).collect();
        let mut offsets = Offsets { by_node, voters: [1, 2, 3].into(), agreed: None };
        offsets.agree();
        offsets.agreed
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
}
