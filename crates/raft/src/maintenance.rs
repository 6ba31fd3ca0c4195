//! A cluster's chores: following the leader, reading the clock, and the file of the peers' progress.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::log::Position;
use mitr_format::node_name;
use openraft::LogIdOptionExt;
use openraft::async_runtime::WatchReceiver;
use tokio::time::Instant;
use tokio::time::sleep;

use crate::Cluster;
use crate::peers::raise;

const CLOCK_PERIOD: Duration = Duration::from_millis(250);
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);

impl Cluster {
    pub(crate) fn start_maintenance(self: &Arc<Cluster>) {
        self.read_own_clock();
        tokio::spawn(self.clone().follow_leader());
        tokio::spawn(self.clone().watch_leader());
        tokio::spawn(self.clone().follow_own_clock());
        tokio::spawn(self.clone().compact());
        tokio::spawn(self.clone().keep_progress());
    }

    fn read_own_clock(&self) {
        self.peers.clock.note(self.peers.me.id, Instant::now(), self.peers.surroundings.wall_clock());
    }

    async fn follow_own_clock(self: Arc<Cluster>) {
        loop {
            sleep(CLOCK_PERIOD).await;
            self.read_own_clock();
        }
    }

    async fn follow_leader(self: Arc<Cluster>) {
        let mut metrics = self.raft.server_metrics();
        loop {
            let leader = metrics.borrow_and_update().current_leader;
            let membership = self.membership();
            self.peers.clock.set_voters(membership.voters);
            *self.peers.in_raft.lock() = membership.nodes;
            if self.leader.send_if_modified(|known| std::mem::replace(known, leader) != leader) {
                tracing::info!(leader = leader.map(node_name), "the leader has changed");
            }
            if metrics.changed().await.is_err() {
                self.leader.send_replace(None);
                return;
            }
        }
    }

    /// A leader knows more exactly than greetings tell what its followers have synced.
    pub(crate) fn note_replication(&self) {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let mut progress = self.peers.progress.lock();
        for (id, matched) in metrics.replication.iter().flatten().filter(|(id, _)| **id != metrics.id) {
            let entries = matched.next_index().min(metrics.local_committed.next_index());
            raise(progress.entry(*id).or_default(), Position { term: 0, entries });
        }
    }

    async fn keep_progress(self: Arc<Cluster>) {
        let mut saved = self.peers.progress.lock().clone();
        loop {
            sleep(PROGRESS_PERIOD).await;
            let progress = self.peers.progress.lock().clone();
            if progress != saved {
                self.save_progress().await;
                saved = progress;
            }
        }
    }

    pub(crate) async fn save_progress(&self) {
        self.note_replication();
        let peers = self.peers.clone();
        if let Ok(Err(error)) = self.folder.unblock(move || peers.save_progress()).await {
            tracing::debug!(%error, "cannot save what is known of the peers");
        }
    }
}
