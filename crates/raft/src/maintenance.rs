//! A cluster's chores: following the leader, snapshots, purging the log, and the file of the peers' progress.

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

const PERIOD: Duration = Duration::from_millis(250);
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);
/// A snapshot is due once the log since the last one outweighs both that one and this. So snapshots cost
/// at most as much as the log, and a restart replays about as much as it loads.
const SNAPSHOT_AFTER_BYTES: u64 = 16 << 20;

impl Cluster {
    pub(crate) fn start_maintenance(self: &Arc<Cluster>) {
        self.read_own_clock();
        tokio::spawn(self.clone().follow_leader());
        tokio::spawn(self.clone().compact());
        tokio::spawn(self.clone().keep_progress());
    }

    fn read_own_clock(&self) {
        self.peers.clock.note(self.peers.me.id, Instant::now(), self.peers.surroundings.wall_clock());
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

    async fn compact(self: Arc<Cluster>) {
        let mut last_snapshot = Instant::now();
        loop {
            sleep(PERIOD).await;
            self.read_own_clock();
            let snapshot = self.snapshots.current();
            let (covered, bytes) =
                snapshot.map_or((0, 0), |s| (s.meta.last_log_id.next_index(), s.snapshot.bytes));
            let due = self.log.bytes_from(covered) > bytes.max(SNAPSHOT_AFTER_BYTES)
                || last_snapshot.elapsed() > self.timing.snapshot_after;
            if due && self.applied_entries() > covered {
                last_snapshot = Instant::now();
                let _ = self.raft.trigger().snapshot().await;
            }
            // Each purge starts a new file, so it waits until it can take all that the snapshot covers.
            let wanted_from =
                self.slowest_peer().max(self.log.start_of_last(self.timing.kept_for_peers_bytes));
            if self.log.start() < covered && covered <= wanted_from {
                let _ = self.raft.trigger().purge_log(covered - 1).await;
            } else if self.log.bytes_from(self.log.start()) - self.log.bytes_from(covered)
                > 2 * self.timing.kept_for_peers_bytes
            {
                let _ = self.raft.trigger().purge_log(wanted_from.saturating_sub(1)).await;
            }
        }
    }

    fn slowest_peer(&self) -> u64 {
        let mut others = self.peers.in_raft.lock().clone();
        others.remove(&self.peers.me.id);
        let progress = self.peers.progress.lock();
        let entries = others.iter().map(|id| progress.get(id).map_or(0, |seen| seen.position.entries));
        entries.min().unwrap_or(u64::MAX)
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
