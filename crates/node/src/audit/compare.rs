//! Comparing the replicas.
//!
//! The leader commits a probe now and then. There each replica takes a reading of its state and journal, and asks the
//! voters for theirs. Each judges only itself: it stops if a majority agrees on something else.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mitr_format::{Action, Basis, Proposal};
use tokio::time::{sleep, timeout};

use super::question::{Question, ask};
use crate::node::Node;
use crate::probes::{ANSWER_TIME, Reading};

const TICK: Duration = Duration::from_millis(500);

/// The leader's part.
pub(super) async fn probe(node: &Arc<Node>) {
    loop {
        sleep(TICK).await;
        if node.is_leader() && node.probes.is_due() {
            // With no guard, so that a replica takes its reading however wrong it is.
            let probe = Proposal { basis: Basis::unconditional(), action: Action::Probe(rand::random()) };
            if let Err(error) = node.engine.commit(probe).await {
                tracing::debug!(%error, "cannot commit a probe");
            }
        }
    }
}

/// Every replica's part.
pub(super) async fn run(node: &Arc<Node>) {
    let mut taken = node.probes.taken.subscribe();
    while taken.changed().await.is_ok() {
        let last = taken.borrow_and_update().back().map(|last| (last.position, last.reading.clone()));
        let Some((position, own)) = last else { continue };
        let members = node.engine.state().members().clone();
        let voters = members.into_iter().filter(|(_, member)| member.voter && !member.removed);
        let readings = join_all(voters.map(|(name, _)| async move {
            let question = Question::Reading(position);
            timeout(2 * ANSWER_TIME, ask::<Option<Reading>>(node, &name, &question)).await.ok()?.ok()?
        }));
        if let Some(part) = outvoted(&own, &readings.await) {
            let records = own.records;
            let why = format!("this replica's {part} differs from a majority's after {records} records");
            return drop(node.wrong.send_replace(Some(why)));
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
