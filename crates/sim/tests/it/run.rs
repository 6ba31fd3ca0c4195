//! One run: load and faults, then healing, then the checks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::{Limit, Version};
use mitr_replica::Replica;
use mitr_state::Hasher;

use crate::cluster::Cluster;
use crate::invariants;
use crate::workload::{Workload, first_records};
use crate::world::World;

const AGENT_TASKS: usize = 6;
const SETTLING_SECONDS_MAX: u64 = 60;

pub struct Run {
    pub journal: Vec<u8>,
    pub counts: BTreeMap<String, u64>,
}

pub fn run(seed: u64, faults: usize) -> Run {
    let world = Arc::new(World::new(seed));
    let (size, version) = (world.pick(&[3, 3, 5]), world.pick(&[Version::V1, Version::LATEST]));
    let mut cluster = Cluster::found(world.clone(), size, first_records(version));
    let (workload, clients) =
        (Workload::new(world.clone(), cluster.serving.clone()), cluster.clients.handle().clone());
    let mut tasks: Vec<_> = (0..AGENT_TASKS).map(|_| clients.spawn(workload.clone().agent())).collect();
    tasks.extend([clients.spawn(workload.clone().signer()), clients.spawn(workload.clone().administrator())]);

    cluster.run_for(Duration::from_secs(2));
    for _ in 0..faults {
        cluster.strike(&workload);
        cluster.run_for(world.millis(50..1500));
        if !world.one_in(3) {
            cluster.heal();
            cluster.run_for(world.millis(0..2500));
        }
    }
    cluster.nodes.values().for_each(|node| node.disk.mend());
    let heard = workload.answers.lock().len();
    until(&mut cluster, "the healed cluster decides nothing", |_| workload.answers.lock().len() > heard + 20);
    tasks.iter().for_each(|task| task.abort());
    cluster.run_for(Duration::from_secs(2));
    until(&mut cluster, "the archive's work does not go on", |cluster| {
        let is_done = |replica: &Arc<Replica>| {
            let ((local, head), state) = (replica.store.written(), replica.engine.state());
            let erased = state.live().erasures.get_max().map_or(0, |(seq, _)| *seq);
            let kept = head.bytes - local.start().bytes;
            state.version() == Version::V1
                || kept < 2 * Limit::SegmentBytes.range().start() && replica.store.erased_through() == erased
        };
        replicas(cluster).is_some_and(|all| all.iter().all(is_done))
    });
    until(&mut cluster, "the replicas do not come to the same end", |cluster| {
        let ends: Option<Vec<_>> =
            replicas(cluster).map(|all| all.iter().map(|it| it.cluster.applied_entries()).collect());
        ends.is_some_and(|ends| ends.iter().all(|end| *end == ends[0]))
    });

    let (archived, replicas) = (cluster.store.joined(), replicas(&cluster).unwrap());
    let copies = replicas.iter().map(|replica| {
        let state = replica.engine.state();
        let counted = if state.version() == Version::V1 { 0 } else { state.recount_bytes() };
        assert_eq!(state.live().bytes, counted, "Violation: the agents' bytes are miscounted");
        let keys = state.live().budget_keys.values().map(|(_, keys)| *keys);
        let named = state.live().budgets.values().filter(|usage| usage.budget != 0).count() as u64;
        assert_eq!(keys.sum::<u64>(), named, "Violation: the budgets' keys are miscounted");
        drop(state);
        let ((head, image), (local, _)) = (replica.store.image(), replica.store.written());
        assert_eq!(
            mitr_ledger::scan(&local, &head, || true).unwrap(),
            head.point(),
            "Violation: a journal is damaged"
        );
        let own = local.bytes(local.start().bytes..head.bytes).unwrap();
        ([&archived[..local.start().bytes as usize], &own].concat(), Hasher::default().hash(image.live))
    });
    let mut copies: Vec<_> = copies.collect();
    copies.dedup();
    assert!(copies.len() == 1, "Violation: the replicas differ");
    let journal = copies.remove(0).0;
    assert!(journal.starts_with(&archived), "Violation: the archive is not the journal");
    invariants::check(&journal, &workload);
    Run { journal, counts: world.counts.lock().clone() }
}

/// Those of all members, if all serve.
fn replicas(cluster: &Cluster) -> Option<Vec<Arc<Replica>>> {
    let members = cluster.members();
    let serving = cluster.serving.lock();
    members
        .iter()
        .map(|id| Some(serving.get(id)?.1.clone()))
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
}

fn until(cluster: &mut Cluster, otherwise: &str, holds: impl Fn(&Cluster) -> bool) {
    for _ in 0..SETTLING_SECONDS_MAX {
        cluster.heal();
        cluster.run_for(Duration::from_secs(1));
        if holds(cluster) {
            return;
        }
    }
    panic!("Violation: {otherwise}");
}
