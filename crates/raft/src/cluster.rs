use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mitr_disk::Location;
use mitr_format::NodeId;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{Fatal, RaftError};
use openraft::{ChangeMembers, Config, EmptyNode, ReadPolicy, SnapshotPolicy};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::clock::Doubt;
use crate::log::Log;
use crate::machine::{Applier, Machine, Snapshots};
use crate::network::Network;
use crate::peers::{Lane, Peers};
use crate::proposer::Waiting;
use crate::storage::Storage;
use crate::types::{Raft, Runtime, Unavailable};
use crate::wire::Message;

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Raft's timers. Followers seek a new leader after `election_max_ms`, plus a random time up to as much again.
#[derive(Clone, Copy)]
pub struct Timing {
    /// Also the time that a heartbeat has for its round trip.
    heartbeat_ms: u64,
    election_min_ms: u64,
    election_max_ms: u64,
    /// A snapshot is due after this long, so that expired facts and arguments leave the disk.
    pub snapshot_after: Duration,
    /// How much of the log is kept for a peer that lags. Further behind, it gets a snapshot.
    pub kept_for_peers_bytes: u64,
}

impl Timing {
    pub const ONE_SITE: Timing = Timing {
        heartbeat_ms: 100,
        election_min_ms: 250,
        election_max_ms: 450,
        snapshot_after: Duration::from_secs(120),
        kept_for_peers_bytes: 32 << 20,
    };
    pub const REGIONS: Timing =
        Timing { heartbeat_ms: 400, election_min_ms: 1200, election_max_ms: 2000, ..Timing::ONE_SITE };

    pub(crate) fn heartbeat(self) -> Duration {
        Duration::from_millis(self.heartbeat_ms)
    }

    fn config(self) -> io::Result<Config> {
        let config = Config {
            heartbeat_interval: self.heartbeat_ms,
            election_timeout_min: self.election_min_ms,
            election_timeout_max: self.election_max_ms,
            enable_pre_vote: Some(true),
            // A leader that others can hear, but that hears nobody, must let them elect another.
            quorum_loss_probe_interval: Some(4 * self.election_max_ms),
            // The commit index is not stored, so a restarted leader must be elected to learn it.
            enable_leader_restore: Some(false),
            // Greetings keep out a stale node. One that slips by must not make the leader panic.
            allow_log_reversion: Some(true),
            broadcast_submitted_on_append: Some(true),
            backoff: "20ms 40ms 80ms ...200ms".into(),
            // Maintenance does both by bytes.
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: u64::MAX,
            ..Config::default()
        };
        config.validate().map_err(io::Error::other)
    }
}

/// Raft's own members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    pub voters: BTreeSet<NodeId>,
    /// The voters and the rest.
    pub nodes: BTreeSet<NodeId>,
    /// A change of voters is half done.
    pub joint: bool,
}

/// One node's part in a cluster. Its tasks end with the Tokio runtime that it started in.
pub struct Cluster {
    pub(crate) raft: Raft,
    pub(crate) peers: Arc<Peers>,
    pub(crate) machine: Arc<dyn Machine>,
    pub(crate) log: Log,
    pub(crate) snapshots: Arc<Snapshots>,
    pub(crate) folder: Location,
    pub(crate) leader: watch::Sender<Option<NodeId>>,
    pub(crate) applied: watch::Receiver<u64>,
    pub(crate) waiting: mpsc::UnboundedSender<Waiting>,
    pub(crate) receiving: tokio::sync::Mutex<()>,
    pub(crate) trouble: Mutex<Option<String>>,
    pub(crate) timing: Timing,
    /// A snapshot of so many entries is waited for.
    pub(crate) snapshot_wanted: AtomicU64,
    /// A stream of entries to this node has ended.
    pub(crate) stream_ended: Notify,
}

impl Cluster {
    /// `machine` is at the storage's snapshot. Hand the peers' calls to a [`crate::Service`] next.
    pub async fn start(
        peers: Arc<Peers>,
        storage: Storage,
        machine: Arc<dyn Machine>,
        timing: Timing,
    ) -> io::Result<Arc<Cluster>> {
        let applier = Applier::new(machine.clone(), &storage);
        let (snapshots, applied) = (applier.snapshots.clone(), applier.applied.subscribe());
        let _ = peers.applied.set(applied.clone());
        let (config, network) = (Arc::new(timing.config()?), Network(peers.clone()));
        let raft = Raft::new(peers.me.id, config, network, storage.log.clone(), applier);
        let raft = Runtime::scope(peers.surroundings.seed(), raft).await;
        let (waiting, queue) = mpsc::unbounded_channel();
        let cluster = Arc::new(Cluster {
            raft: raft.map_err(io::Error::other)?,
            peers,
            machine,
            log: storage.log,
            snapshots,
            folder: storage.folder,
            leader: watch::Sender::new(None),
            applied,
            waiting,
            receiving: tokio::sync::Mutex::new(()),
            trouble: Mutex::new(None),
            timing,
            snapshot_wanted: AtomicU64::new(0),
            stream_ended: Notify::new(),
        });
        cluster.start_maintenance();
        tokio::spawn(cluster.clone().gather(queue));
        Ok(cluster)
    }

    /// The last leader heard of. A leader that is cut off still names itself.
    pub fn leader(&self) -> Option<NodeId> {
        *self.leader.borrow()
    }

    pub fn is_leader(&self) -> bool {
        self.leader() == Some(self.peers.me.id)
    }

    pub fn term(&self) -> u64 {
        self.log.synced().term
    }

    /// Microseconds since 1970 by a majority of the voters' clocks.
    pub fn now(&self) -> Result<i64, Doubt> {
        self.peers.clock.now()
    }

    /// Why the last snapshot from the leader could not be taken in.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }

    pub fn applied_entries(&self) -> u64 {
        *self.applied.borrow()
    }

    /// Waits until this node has applied so many entries.
    pub async fn applied(&self, entries: u64) {
        if self.applied.clone().wait_for(|applied| *applied >= entries).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// Waits until all that was committed before the call is applied here. The caller sets the deadline.
    /// The future is large, and boxed so that it does not swell those of calls, which seldom need it.
    pub fn catch_up(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            loop {
                match self.at_leader(Lane::Control, &Message::ReadIndex, self.read_index_here()).await {
                    Ok(entries) => return self.applied(entries).await,
                    Err(_) => sleep(RETRY_PAUSE).await,
                }
            }
        })
    }

    /// Makes a voter the leader, and waits until this node hears of it. The caller sets the deadline.
    pub async fn hand_over(&self, to: NodeId) {
        let mut leader = self.leader.subscribe();
        while self.leader() != Some(to) {
            let _ = self.at_leader(Lane::Control, &Message::HandOver(to), self.hand_over_here(to)).await;
            let _ = timeout(self.timing.heartbeat() * 5, leader.wait_for(|leader| *leader == Some(to))).await;
        }
    }

    pub fn membership(&self) -> Membership {
        let metrics = self.raft.server_metrics();
        let members = metrics.borrow_watched().membership_config.clone();
        let nodes = members.nodes().map(|(id, _)| *id).collect();
        Membership {
            voters: members.voter_ids().collect(),
            nodes,
            joint: members.get_joint_config().len() > 1,
        }
    }

    /// The voters as of the last change that is complete. Until then a majority of the earlier ones is needed too.
    pub fn settled_voters(&self) -> BTreeSet<NodeId> {
        let metrics = self.raft.server_metrics();
        let members = metrics.borrow_watched().committed_membership_config.clone();
        members.get_joint_config().first().cloned().unwrap_or_default()
    }

    /// Takes one step towards these members, on the leader.
    pub async fn approach(&self, wanted: &Membership) -> Result<(), Unavailable> {
        let now = self.membership();
        let change = if !wanted.nodes.is_subset(&now.nodes) {
            ChangeMembers::AddNodes(wanted.nodes.iter().map(|id| (*id, EmptyNode {})).collect())
        } else if now.joint || wanted.voters != now.voters {
            ChangeMembers::ReplaceAllVoters(wanted.voters.clone())
        } else {
            ChangeMembers::RemoveNodes(&now.nodes - &wanted.nodes)
        };
        self.raft.change_membership(change, false).await.map(drop).map_err(Unavailable::unknown)
    }

    /// Ends, with the cause, when Raft has stopped: the disk or the machine failed.
    pub async fn stopped(&self) -> String {
        let mut metrics = self.raft.server_metrics();
        while metrics.changed().await.is_ok() {}
        match &self.raft.metrics().borrow_watched().running_state {
            Err(Fatal::StorageError(error)) => error.to_string(),
            Err(fatal) => format!("Raft stopped: {fatal}"),
            Ok(()) => "Raft stopped".into(),
        }
    }

    /// Stops taking part in Raft.
    pub async fn shut_down(&self) {
        let _ = self.raft.shutdown().await;
        self.save_progress().await;
    }

    /// Runs `here` if this node leads, and else sends `call` to the leader. A leader that was replaced gets
    /// a moment to answer.
    pub(crate) async fn at_leader<T: DeserializeOwned>(
        &self,
        lane: Lane,
        call: &Message,
        here: impl Future<Output = Result<T, Unavailable>>,
    ) -> Result<T, Unavailable> {
        let mut leaders = self.leader.subscribe();
        let leader = leaders.borrow_and_update().ok_or(Unavailable::NoLeader)?;
        let ask = async {
            if leader == self.peers.me.id {
                return here.await;
            }
            let link = self.peers.link(leader);
            link.check_welcomed().map_err(|_| Unavailable::NoLeader)?;
            self.peers.call(&link, lane, call).await.map_err(|status| {
                if link.was_never_sent(&status) {
                    Unavailable::NoLeader
                } else {
                    Unavailable::Unknown(link.explain(&status))
                }
            })?
        };
        let replaced = async {
            let _ = leaders.wait_for(|now| now.is_some_and(|now| now != leader)).await;
            sleep(self.timing.heartbeat() * 2).await;
        };
        tokio::select! {
            biased;
            answer = ask => answer,
            () = replaced => Err(Unavailable::unknown("the leader changed")),
        }
    }

    pub(crate) async fn read_index_here(&self) -> Result<u64, Unavailable> {
        match self.raft.get_read_linearizer(ReadPolicy::ReadIndex).await {
            Ok(linearizer) => Ok(linearizer.read_log_id().index() + 1),
            Err(RaftError::APIError(_)) => Err(Unavailable::NoLeader),
            Err(RaftError::Fatal(fatal)) => Err(Unavailable::unknown(fatal)),
        }
    }

    pub(crate) async fn hand_over_here(&self, to: NodeId) -> Result<(), Unavailable> {
        if to == self.peers.me.id {
            return Ok(());
        }
        self.raft.trigger().transfer_leader(to).await.map_err(Unavailable::unknown)
    }
}
