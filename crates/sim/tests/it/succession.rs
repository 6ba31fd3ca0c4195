//! A closed port as news of a leader's end. The times are simulated, and so the same on every machine.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::{NodeId, Version};

use crate::cluster::Cluster;
use crate::workload::{Workload, first_records};
use crate::world::World;

fn under_load(seed: u64, size: u64) -> Cluster {
    let world = Arc::new(World::new(seed));
    let mut cluster = Cluster::found(world.clone(), size, first_records(Version::LATEST));
    cluster.clients.handle().spawn(Workload::new(world, cluster.serving.clone()).agent());
    cluster.run_for(Duration::from_secs(3));
    cluster
}

/// The leader and its term.
fn leading(cluster: &Cluster) -> Option<(NodeId, u64)> {
    let serving = cluster.serving.lock();
    serving.iter().find_map(|(id, (_, it))| it.cluster.is_leader().then(|| (*id, it.cluster.term())))
}

#[test]
#[cfg_attr(not(tokio_unstable), ignore = "needs the flags of .cargo/config.toml")]
fn a_killed_leader_is_replaced_in_one_election_before_any_timer_ends() {
    for (seed, size) in [(1, 3), (2, 3), (3, 5)] {
        let mut cluster = under_load(seed, size);
        let (leader, term) = leading(&cluster).unwrap();
        cluster.kill(leader);
        cluster.run_for(Duration::from_millis(240));
        assert_eq!(leading(&cluster).map(|(_, term)| term), Some(term + 1), "seed {seed}");
    }
}

#[test]
#[cfg_attr(not(tokio_unstable), ignore = "needs the flags of .cargo/config.toml")]
fn a_port_that_only_a_minority_finds_closed_brings_no_election() {
    for (size, minority) in [(3, 1), (5, 2)] {
        let mut cluster = under_load(4, size);
        let (leader, term) = leading(&cluster).unwrap();
        let cut_off = (1..=size).filter(|id| *id != leader).take(minority);
        cluster.network.closed.lock().extend(cut_off.flat_map(|id| [(id, leader), (leader, id)]));
        cluster.run_for(Duration::from_secs(2));
        assert_eq!(leading(&cluster), Some((leader, term)));
        assert!(cluster.serving.lock().values().all(|(_, it)| it.cluster.term() == term));
    }
}
