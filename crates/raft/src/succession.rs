//! Replacing a leader whose process has ended, without waiting for Raft's timers.
//!
//! Its streams break, and its port refuses connections. A leader that is only slow shows neither, and one voter's word
//! is not enough: a majority must find the port closed.

use std::cmp::Reverse;
use std::sync::Arc;

use futures_util::future::join_all;
use mitr_format::{NodeId, node_name};
use openraft::async_runtime::WatchReceiver;
use openraft::raft::TransferLeaderRequest;
use tokio::time::{sleep, timeout};

use crate::Cluster;
use crate::cluster::RETRY_PAUSE;
use crate::peers::Lane;
use crate::types::LogId;
use crate::wire::{Frame, Message};

/// A process that ends closes its sockets one by one, so the first tries may find its port open.
const TRIES: u32 = 4;

/// A node's word that the leader's port is closed, with the end of its own log.
pub(crate) type Missed = Option<Option<LogId>>;

/// Lives as long as a peer's stream of entries.
pub(crate) struct Following {
    cluster: Arc<Cluster>,
    frames: u64,
}

impl Following {
    pub fn new(cluster: Arc<Cluster>) -> Following {
        Following { cluster, frames: 0 }
    }

    pub fn note_frame(&mut self) {
        self.frames += 1;
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        // Each heartbeat is a stream of one frame.
        if self.frames > 1 {
            self.cluster.stream_ended.notify_one();
        }
    }
}

impl Cluster {
    pub(crate) async fn watch_leader(self: Arc<Cluster>) {
        loop {
            self.stream_ended.notified().await;
            let Some(leader) = self.leader().filter(|leader| *leader != self.peers.me.id) else { continue };
            for _ in 0..TRIES {
                if self.leader() != Some(leader) || self.succeed(leader).await.is_some() {
                    break;
                }
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// Stands for election, if a majority misses the leader and none of them is better placed.
    async fn succeed(&self, leader: NodeId) -> Option<()> {
        let (me, vote, members) =
            (self.peers.me.id, self.raft.server_metrics().borrow_watched().vote, self.membership());
        if members.joint || !members.voters.contains(&me) {
            return None;
        }
        let own = (self.misses(leader).await?, Reverse(me));
        let others = members.voters.iter().filter(|id| ![me, leader].contains(id)).map(async |id| {
            let (link, question) = (self.peers.link(*id), Message::Misses(leader));
            let answer = self.peers.call::<Missed>(&link, Lane::Control, &question);
            Some((timeout(self.timing.heartbeat(), answer).await.ok()?.ok()??, Reverse(*id)))
        });
        let agreed: Vec<_> = join_all(others).await.into_iter().flatten().collect();
        if 2 * (agreed.len() + 1) <= members.voters.len() || agreed.iter().any(|other| *other > own) {
            return None;
        }
        tracing::info!(leader = node_name(leader), "a majority finds the leader's port closed");
        // Only such an election overrides the leader's lease. openraft ignores the request if the vote has changed.
        self.raft.handle_transfer_leader(TransferLeaderRequest::new(vote, me, None)).await.ok()?.ok()
    }

    pub(crate) async fn misses(&self, leader: NodeId) -> Missed {
        if leader == self.peers.me.id || self.leader() != Some(leader) {
            return None;
        }
        let (link, knock) = (self.peers.link(leader), Frame::new(self.peers.me.id, &Message::Misses(leader)));
        let failure = timeout(self.timing.heartbeat(), link.call(Lane::Control, knock)).await.ok()?.err()?;
        link.was_never_sent(&failure).then(|| self.log.last())
    }
}
