//! What all of a run's processes share: the true time, the dice, and the counts of what happened.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// 2026-03-02T09:00:00Z.
pub const START_MICROS: i64 = 1_772_442_000_000_000;

pub struct World {
    rng: Mutex<StdRng>,
    pub elapsed: Mutex<Duration>,
    pub counts: Mutex<BTreeMap<String, u64>>,
}

impl World {
    pub fn new(seed: u64) -> World {
        World {
            rng: Mutex::new(StdRng::seed_from_u64(seed)),
            elapsed: Mutex::default(),
            counts: Mutex::default(),
        }
    }

    /// Microseconds since 1970.
    pub fn now(&self) -> i64 {
        START_MICROS + self.elapsed.lock().as_micros() as i64
    }

    pub fn number(&self, range: Range<u64>) -> u64 {
        self.rng.lock().random_range(range)
    }

    pub fn one_in(&self, times: u64) -> bool {
        self.number(0..times) == 0
    }

    pub fn millis(&self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.number(range))
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.number(0..items.len() as u64) as usize].clone()
    }

    pub fn count(&self, what: impl Into<String>) {
        *self.counts.lock().entry(what.into()).or_default() += 1;
    }
}
