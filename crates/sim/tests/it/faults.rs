//! What goes wrong. Faults overlap, since each is healed only now and then.

use std::sync::Arc;

use mitr_engine::NewMember;
use mitr_format::{NodeId, node_name};

use crate::cluster::{Cluster, member};
use crate::workload::{Workload, admin};

const YEAR_MICROS: i64 = 365 * 86_400 * 1_000_000;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    PowerCut,
    PowerCutInASync,
    PowerCutEverywhere,
    Pause,
    Isolate,
    CutOneWay,
    CloseLink,
    SlowLinks,
    ClockStep,
    AllClocksStep,
    HandOver,
    AddOrRemoveMember,
    Store,
}

const FAULTS: [Fault; 14] = {
    use Fault::*;
    [
        Kill,
        PowerCut,
        PowerCutInASync,
        PowerCutEverywhere,
        Pause,
        Isolate,
        CutOneWay,
        CloseLink,
        SlowLinks,
        ClockStep,
        AllClocksStep,
        HandOver,
        AddOrRemoveMember,
        Store,
    ]
};

impl Cluster {
    pub fn strike(&mut self, workload: &Arc<Workload>) {
        let (world, network) = (self.world.clone(), self.network.clone());
        let all: Vec<NodeId> = self.nodes.keys().copied().collect();
        let leader = self
            .serving
            .lock()
            .iter()
            .find(|(_, (_, replica))| replica.cluster.is_leader())
            .map(|(id, _)| *id);
        let (id, fault) =
            (leader.filter(|_| world.one_in(2)).unwrap_or(world.pick(&all)), world.pick(&FAULTS));
        world.count("faults");
        world.count(format!("faults: {fault:?}"));
        match fault {
            Fault::Kill => self.kill(id),
            Fault::PowerCut => self.cut_power(id),
            Fault::PowerCutInASync => self.nodes[&id].disk.fail_at_sync(world.number(1..20)),
            Fault::PowerCutEverywhere => all.iter().for_each(|id| self.cut_power(*id)),
            Fault::Pause => self.nodes.get_mut(&id).unwrap().paused = true,
            Fault::Isolate => {
                network.cuts.lock().extend(all.iter().flat_map(|other| [(id, *other), (*other, id)]))
            }
            Fault::CutOneWay => drop(network.cuts.lock().insert((id, world.pick(&all)))),
            Fault::CloseLink => {
                let other = world.pick(&all);
                network.closed.lock().extend([(id, other), (other, id)]);
            }
            Fault::SlowLinks => drop(network.slow.lock().insert(id)),
            // One clock at a time.
            Fault::ClockStep => {
                let step = world.pick(&[YEAR_MICROS, -YEAR_MICROS, 60_000_000, 5_000_000, -5_000_000]);
                *network.clock_errors.lock() = [(id, step)].into();
            }
            Fault::AllClocksStep => {
                let step = world.pick(&[YEAR_MICROS, YEAR_MICROS, -YEAR_MICROS]);
                *network.clock_errors.lock() = all.iter().map(|id| (*id, step)).collect();
            }
            Fault::HandOver => {
                if let Some((process, replica)) = leader.and_then(|id| self.serving.lock().get(&id).cloned())
                {
                    drop(process.spawn(async move { replica.step_down(None).await }));
                }
            }
            Fault::Store => self.store.strike(),
            Fault::AddOrRemoveMember => self.change_members(id, workload.clone()),
        }
    }

    fn change_members(&mut self, id: NodeId, workload: Arc<Workload>) {
        let is_full = self.members().len() > 3;
        self.clients.handle().spawn(async move {
            let change = async move |engine: Arc<mitr_engine::Engine>| {
                if is_full {
                    return engine.remove_member(&admin(), &node_name(id)).await;
                }
                let name = mitr_engine::next_name(engine.state().members());
                let key = member(mitr_format::node_id(&name).unwrap()).key;
                engine.add_member(&admin(), NewMember { address: name.clone(), name, key, voter: true }).await
            };
            workload.ask(change).await
        });
    }

    /// The members by the fullest journal that is being served.
    pub fn members(&self) -> Vec<NodeId> {
        let serving = self.serving.lock();
        let fullest =
            serving.values().map(|(_, replica)| replica).max_by_key(|replica| replica.engine.state().size());
        let members = fullest.map(|replica| replica.engine.state().members().clone()).unwrap_or_default();
        members
            .iter()
            .filter(|(_, it)| !it.removed)
            .filter_map(|(name, _)| mitr_format::node_id(name))
            .collect()
    }

    /// Ends every fault, and starts the members that were added.
    pub fn heal(&mut self) {
        self.store.mend();
        self.network.cuts.lock().clear();
        self.network.closed.lock().clear();
        self.network.slow.lock().clear();
        self.network.clock_errors.lock().clear();
        for id in self.members().into_iter().filter(|id| *id > self.last_made).collect::<Vec<_>>() {
            self.add(id);
        }
        for id in self.nodes.keys().copied().collect::<Vec<_>>() {
            self.start(id);
            self.nodes.get_mut(&id).unwrap().paused = false;
        }
    }
}
