//! Readings of this replica, by which it is compared with the others.
//!
//! At a probe the state is only copied, which takes a moment. It is hashed afterwards, off the path of commits.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mitr_format::Live;
use mitr_ledger::{Hash, Head};
use mitr_state::Hasher;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

const PAUSE_MIN: Duration = Duration::from_secs(3);
/// Probes are this many times a reading's cost apart.
const PAUSE_IN_COSTS: u32 = 200;
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(2);
const READINGS_KEPT: usize = 64;

/// A probe's time in the log, and its random number.
pub(crate) type Position = (i64, u64);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub records: u64,
    /// The heads of both chains, and the root.
    pub journal: [Hash; 3],
    /// Releases may hash one state differently, so only equal ones compare it.
    pub release: String,
    pub state: Hash,
}

pub(crate) struct Taken {
    pub position: Position,
    pub reading: Reading,
    at: Instant,
    cost: Duration,
}

#[derive(Default)]
pub(crate) struct Probes {
    pub taken: watch::Sender<VecDeque<Taken>>,
    /// The last probe that is yet to be read. A replica skips those that come faster than it reads them.
    waiting: Mutex<Option<(Position, Live, Head)>>,
    arrived: Notify,
    hurried: AtomicBool,
}

impl Probes {
    pub fn note(&self, position: Position, live: &Live, head: &Head) {
        *self.waiting.lock() = Some((position, live.clone(), head.clone()));
        self.arrived.notify_one();
    }

    /// Takes a reading of each probe that is noted. It runs for ever.
    pub async fn read(&self) {
        let mut hasher = Hasher::default();
        loop {
            self.arrived.notified().await;
            let Some((position, live, head)) = self.waiting.lock().take() else { continue };
            let hash = move || {
                let (start, state) = (Instant::now(), hasher.hash(live));
                (hasher, state, start.elapsed())
            };
            let Ok((kept, state, cost)) = spawn_blocking(hash).await else { return };
            hasher = kept;
            let journal = [head.sha256, head.streebog256, head.root()];
            let reading =
                Reading { records: head.records, journal, release: env!("CARGO_PKG_VERSION").into(), state };
            self.taken.send_modify(|taken| {
                taken.drain(..taken.len().saturating_sub(READINGS_KEPT));
                taken.push_back(Taken { position, reading, at: Instant::now(), cost });
            });
        }
    }

    /// Asks for a probe soon, since the replicas may differ.
    pub fn hurry(&self) {
        self.hurried.store(true, Ordering::Relaxed);
    }

    pub async fn reading(&self, position: Position) -> Option<Reading> {
        let mut taken = self.taken.subscribe();
        let reached = taken.wait_for(|taken| taken.iter().any(|taken| taken.position == position));
        let taken = timeout(ANSWER_TIME, reached).await.ok()?.ok()?;
        taken.iter().find(|taken| taken.position == position).map(|taken| taken.reading.clone())
    }

    pub fn is_due(&self) -> bool {
        let taken = self.taken.borrow();
        // The least of four, since a busy machine makes some readings seem dear.
        let cost = taken
            .iter()
            .rev()
            .nth(3)
            .and(taken.iter().rev().take(4).map(|taken| taken.cost).min())
            .unwrap_or_default();
        let pause = PAUSE_MIN.max(cost * PAUSE_IN_COSTS);
        self.hurried.swap(false, Ordering::Relaxed)
            || taken.back().is_none_or(|last| last.at.elapsed() >= pause)
    }
}
