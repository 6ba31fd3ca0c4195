//! Comparing the replicas.
//!
//! The leader commits a probe now and then. There each replica takes a reading of its state and journal, and asks the
//! voters for theirs. Each judges only itself: it stops if a majority agrees on something else.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mitr_ledger::{Hash, Head};
use mitr_state::{Action, Basis, Command, Proposal, State};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Question, ask};
use crate::node::Node;

const PAUSE_MIN: Duration = Duration::from_secs(3);
/// A reading holds up the replica, so probes are this many times its cost apart.
const PAUSE_IN_COSTS: u32 = 1000;
/// A replica skips probes that come closer than this, as they do when it reads its log again.
const SKIP_IN_COSTS: u32 = 20;
const TICK: Duration = Duration::from_millis(500);
const ANSWER_TIME: Duration = Duration::from_secs(2);
const READINGS_KEPT: usize = 64;

/// A probe's time in the log, and its random number.
pub(super) type Position = (i64, u64);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Reading {
    records: u64,
    /// The heads of both chains, and the root.
    journal: [Hash; 3],
    /// Releases may encode one state differently, so only equal ones compare it.
    release: String,
    state: Hash,
}

struct Taken {
    position: Position,
    reading: Reading,
    at: Instant,
    cost: Duration,
}

#[derive(Default)]
pub(crate) struct Probes {
    taken: watch::Sender<VecDeque<Taken>>,
    hurried: AtomicBool,
}

impl Probes {
    /// Takes a reading at a probe.
    pub(crate) fn take(&self, position: Position, state: &State, head: &Head) {
        if self.taken.borrow().back().is_some_and(|last| last.at.elapsed() < last.cost * SKIP_IN_COSTS) {
            return;
        }
        let start = Instant::now();
        let Ok(encoded) = state.encode_live() else { return };
        let reading = Reading {
            records: head.records,
            journal: [head.sha256, head.streebog256, head.root()],
            release: env!("CARGO_PKG_VERSION").into(),
            state: Sha256::digest(encoded).into(),
        };
        self.taken.send_modify(|taken| {
            taken.drain(..taken.len().saturating_sub(READINGS_KEPT));
            taken.push_back(Taken { position, reading, at: Instant::now(), cost: start.elapsed() });
        });
    }

    /// Asks for a probe soon, since the replicas may differ.
    pub(super) fn hurry(&self) {
        self.hurried.store(true, Ordering::Relaxed);
    }

    pub(super) async fn reading(&self, position: Position) -> Option<Reading> {
        let mut taken = self.taken.subscribe();
        let reached = taken.wait_for(|taken| taken.iter().any(|taken| taken.position == position));
        let taken = timeout(ANSWER_TIME, reached).await.ok()?.ok()?;
        taken.iter().find(|taken| taken.position == position).map(|taken| taken.reading.clone())
    }

    fn is_due(&self) -> bool {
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

/// The leader's part.
pub(super) async fn probe(node: &Arc<Node>) {
    loop {
        sleep(TICK).await;
        if node.is_leader() && node.replica.probes.is_due() {
            // With no guard, so that a replica takes its reading however wrong it is.
            let probe = Proposal { basis: Basis::unconditional(), action: Action::Probe(rand::random()) };
            if let Err(error) = node.tries().commit(Command::V1(probe), false).await {
                tracing::debug!(%error, "cannot commit a probe");
            }
        }
    }
}

/// Every replica's part.
pub(super) async fn run(node: &Arc<Node>) {
    let mut taken = node.replica.probes.taken.subscribe();
    while taken.changed().await.is_ok() {
        let last = taken.borrow_and_update().back().map(|last| (last.position, last.reading.clone()));
        let Some((position, own)) = last else { continue };
        let members = node.state.read().members().clone();
        let voters = members.into_iter().filter(|(_, member)| member.voter && !member.removed);
        let readings = join_all(voters.map(|(name, _)| async move {
            let question = Question::Reading(position);
            timeout(2 * ANSWER_TIME, ask::<Option<Reading>>(node, &name, &question)).await.ok()?.ok()?
        }));
        if let Some(part) = outvoted(&own, &readings.await) {
            let records = own.records;
            return node
                .stop(format!("this replica's {part} differs from a majority's after {records} records"));
        }
    }
}

/// The part of `own` on which a majority of the voters agrees otherwise. A voter that gave no reading has `None`.
fn outvoted(own: &Reading, voters: &[Option<Reading>]) -> Option<&'static str> {
    let given = || voters.iter().flatten();
    let is_majority = |agrees: &dyn Fn(&&Reading) -> bool| given().filter(agrees).count() > voters.len() / 2;
    given().find_map(|other| {
        if other.journal != own.journal {
            is_majority(&|voter| voter.journal == other.journal).then_some("journal")
        } else {
            let differs = other.release == own.release && other.state != own.state;
            (differs && is_majority(&|voter| *voter == other)).then_some("state")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::{Reading, outvoted};

    fn reading(journal: u8, release: &str, state: u8) -> Reading {
        Reading { records: 1, journal: [[journal; 32]; 3], release: release.into(), state: [state; 32] }
    }

    #[test]
    fn only_a_majority_that_agrees_outvotes_a_replica() {
        let own = reading(0, "1", 0);
        let among = |a: Option<Reading>, b: Option<Reading>| outvoted(&own, &[Some(own.clone()), a, b]);
        let twice = |other: Reading| among(Some(other.clone()), Some(other));
        assert_eq!(twice(reading(0, "1", 0)), None);
        assert_eq!(twice(reading(0, "1", 1)), Some("state"));
        assert_eq!(twice(reading(1, "2", 1)), Some("journal"));
        assert_eq!(twice(reading(0, "2", 1)), None);
        assert_eq!(among(Some(reading(1, "1", 1)), None), None);
        assert_eq!(among(Some(reading(0, "1", 1)), Some(reading(0, "1", 2))), None);
    }
}
