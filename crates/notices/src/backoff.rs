//! The pauses between tries.

use std::time::Duration;

const FIRST: Duration = Duration::from_secs(1);
/// Someone waits for a hold's notice, so a receiver that is back must not go unnoticed for long.
const MAX: Duration = Duration::from_secs(300);

/// Each pause is twice the last, less up to a quarter so that senders fall out of step.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn pause(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST, MAX);
        self.0.mul_f64(rand::random_range(0.75..=1.0))
    }
}
