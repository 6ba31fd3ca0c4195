//! The nodes: each a disk, and a process that runs a real replica on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::ready;
use mitr_disk::Location;
use mitr_engine::Inline;
use mitr_engine::act::Act;
use mitr_format::{Live, Member, NodeId, Time, Version, node_name};
use mitr_ledger::{Head, Local};
use mitr_raft::{Identity, Storage, Timing};
use mitr_replica::{End, Files, Opened, Replica, Watcher};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::archive::{self, Store};
use crate::disk::SimDisk;
use crate::network::{Around, Network};
use crate::process::{Port, Process, TICK};
use crate::world::World;

pub const KEY: &[u8] = b"simulated";

/// The nodes that take requests.
pub type Serving = Arc<Mutex<BTreeMap<NodeId, (Port, Arc<Replica>)>>>;

pub struct Node {
    pub disk: Arc<SimDisk>,
    pub paused: bool,
    running: Option<(Process, JoinHandle<End>)>,
}

pub struct Cluster {
    pub world: Arc<World>,
    pub network: Arc<Network>,
    pub nodes: BTreeMap<NodeId, Node>,
    pub serving: Serving,
    pub store: Store,
    pub clients: Process,
    /// The highest node that has had a folder.
    pub last_made: NodeId,
    dead: Vec<Runtime>,
}

struct Drops(Store, Arc<World>);

impl Watcher for Drops {
    fn moved(&self, local: &Local) {
        self.1.count("drops of archived records");
        let safe = self.0.joined().len() as u64;
        assert!(local.start().bytes <= safe, "Violation: records were dropped before they were archived");
    }

    fn published(&self, _: &Head) {}
    fn probed(&self, _: (i64, u64), _: &Live, _: &Head) {}
}

pub fn member(id: NodeId) -> Member {
    Member { key: [id as u8; 32], voter: true, joining_voters: false, removed: false, address: node_name(id) }
}

impl Node {
    fn new(world: &Arc<World>) -> Node {
        Node { disk: SimDisk::new(world.clone()), paused: false, running: None }
    }

    pub fn files(&self) -> Files {
        Files(Location::new(self.disk.clone(), "/node"))
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }
}

impl Cluster {
    /// `acts` follow the genesis.
    pub fn found(world: Arc<World>, size: u64, acts: Vec<Act>) -> Cluster {
        let nodes: BTreeMap<_, _> = (1..=size).map(|id| (id, Node::new(&world))).collect();
        let members = nodes.keys().map(|id| (node_name(*id), member(*id))).collect();
        let cluster = mitr_format::Cluster { id: "sim".into(), origin: "mitr/sim".into() };
        let acts = [Act::founding(cluster, members, false)].into_iter().chain(acts).map(|act| act.by("init"));
        let files: Vec<_> = nodes.values().map(Node::files).collect();
        mitr_replica::found(&files, None, Time(world.now()), acts).unwrap();
        let (network, clients) = (Network::new(world.clone()), Process::start(&world));
        let mut cluster = Cluster {
            store: Store::new(world.clone()),
            world,
            network,
            nodes,
            serving: Serving::default(),
            clients,
            last_made: size,
            dead: Vec::new(),
        };
        (1..=size).for_each(|id| cluster.start(id));
        cluster
    }

    /// Makes the folder of a node that is to join, and starts it.
    pub fn add(&mut self, id: NodeId) {
        let node = Node::new(&self.world);
        Storage::create(&node.files().raft()).unwrap();
        self.nodes.insert(id, node);
        self.last_made = self.last_made.max(id);
        self.start(id);
    }

    pub fn start(&mut self, id: NodeId) {
        let Some(node) = self.nodes.get_mut(&id).filter(|node| !node.is_running()) else { return };
        let process = Process::start(&self.world);
        let life = live(
            id,
            node.files(),
            process.port.clone(),
            self.network.clone(),
            self.serving.clone(),
            self.store.clone(),
        );
        let life = process.handle().spawn(life.map(|ended| ended.unwrap_or_else(|end| end)));
        (node.running, node.paused) = (Some((process, life)), false);
    }

    /// Kills the process. What it wrote stays, synced or not.
    pub fn kill(&mut self, id: NodeId) {
        self.network.listening.lock().remove(&id);
        self.serving.lock().remove(&id);
        self.dead.extend(
            self.nodes.get_mut(&id).and_then(|node| node.running.take()).map(|(process, _)| process.kill()),
        );
    }

    pub fn cut_power(&mut self, id: NodeId) {
        self.kill(id);
        self.nodes.get(&id).into_iter().for_each(|node| node.disk.lose_power());
    }

    pub fn run_for(&mut self, span: Duration) {
        for _ in 0..span.as_millis() / TICK.as_millis() {
            *self.world.elapsed.lock() += TICK;
            self.clients.step(&self.world);
            for id in self.nodes.keys().copied().collect::<Vec<_>>() {
                self.step(id);
            }
        }
    }

    fn step(&mut self, id: NodeId) {
        let Some(Node { disk, paused: false, running: Some((process, life)) }) = self.nodes.get_mut(&id)
        else {
            return;
        };
        process.step(&self.world);
        if disk.has_failed() {
            return self.cut_power(id);
        }
        match life.now_or_never().map(Result::unwrap) {
            None => {}
            Some(End::Fatal(why)) if why.to_string().contains("it was removed") => {
                self.kill(id);
                self.nodes.remove(&id);
            }
            Some(end) => panic!("Violation: {} ended by itself: {end:?}", node_name(id)),
        }
    }
}

async fn live(
    id: NodeId,
    files: Files,
    port: Port,
    network: Arc<Network>,
    serving: Serving,
    store: Store,
) -> Result<End, End> {
    let identity = |_: &_| Identity {
        id,
        cluster: "sim".into(),
        region: None,
        address: node_name(id),
        fixed_addresses: BTreeMap::new(),
        release: "simulated".into(),
        version_max: Version::LATEST.number(),
    };
    let opened = Opened::read(&files, identity, Arc::new(Around(network.clone(), id, port.clone()))).await?;
    opened.mend(|_| {}).await?;
    // So that a run has many snapshots, and a node that lags must take one.
    let mut timing = Timing::ONE_SITE;
    (timing.snapshot_after, timing.kept_for_peers_bytes) = (Duration::from_secs(2), 8 << 10);
    let drops = Arc::new(Drops(store.clone(), network.world.clone()));
    let replica = Arc::new(opened.start(timing, KEY, drops, Arc::new(Inline)).await?);
    let service = replica.service(Arc::new(|_| ready(Err("there is no node".to_owned())).boxed()));
    network.listening.lock().insert(id, (port.clone(), service));
    serving.lock().insert(id, (port.clone(), replica.clone()));
    tokio::select! {
        end = replica.ended() => Ok(end),
        () = replica.keep_members(None, |_| ready(Ok(()))) => unreachable!(),
        () = archive::chores(&replica, store) => unreachable!(),
    }
}
