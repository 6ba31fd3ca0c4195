//! When a snapshot is written, and when the log that it covers goes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mitr_format::log::Packed;
use openraft::LogIdOptionExt;
use tokio::time::{Instant, sleep, timeout};

use crate::Cluster;

const PERIOD: Duration = Duration::from_millis(250);
/// A snapshot is due once the log since the last one outweighs that one, within these bounds. The log is kept in
/// memory too, so the upper one weighs memory against writes to the disk.
const SNAPSHOT_AFTER_BYTES_MIN: u64 = 16 << 20;
const SNAPSHOT_AFTER_BYTES_MAX: u64 = 128 << 20;
/// A large snapshot waits for a log of this share of it.
const SNAPSHOT_AFTER_SHARE: u64 = 4;
/// Nodes take turns, so that a majority is always free. In this time each hears that the one before it has begun.
const TURN: Duration = Duration::from_millis(600);
const TURN_WAIT_MAX: Duration = Duration::from_secs(30);

impl Cluster {
    /// Ends once a stored snapshot covers all that is applied now. Gives how many entries it covers.
    pub async fn store_applied(&self) -> u64 {
        let entries = self.applied_entries();
        self.snapshot_wanted.fetch_max(entries, Relaxed);
        loop {
            match self.snapshots.current().map_or(0, |snapshot| snapshot.meta.last_log_id.next_index()) {
                covered if covered >= entries => return covered,
                _ => sleep(PERIOD).await,
            }
        }
    }

    /// Ends once neither the log's files nor the snapshot hold anything from before now. A peer that lags behind
    /// that gets a snapshot.
    pub async fn forget_applied(&self) -> io::Result<()> {
        self.log.written().await?;
        // The newest file may go on past the first snapshot, and then takes a second one.
        let newest = self.log.files().end;
        while self.log.files().start < newest {
            let covered = self.store_applied().await;
            // Only a purge starts a new file, so an idle log gets an empty entry to purge.
            if covered <= self.log.start() {
                let _ = timeout(4 * PERIOD, self.write(Packed::default(), None)).await;
            }
            let _ = self.raft.trigger().purge_log(covered.saturating_sub(1)).await;
            sleep(4 * PERIOD).await;
        }
        Ok(())
    }

    pub(crate) async fn compact(self: Arc<Cluster>) {
        // The last moments at which no snapshot was due, and at which it was not due or a peer wrote its own.
        let [mut last_snapshot, mut not_due, mut not_free] = [Instant::now(); 3];
        loop {
            sleep(PERIOD).await;
            let snapshot = self.snapshots.current();
            let (covered, bytes) =
                snapshot.map_or((0, 0), |s| (s.meta.last_log_id.next_index(), s.snapshot.bytes));
            // One that is waited for comes sooner, but at most once a second for each megabyte of it.
            let after = match self.snapshot_wanted.load(Relaxed) > covered {
                true => self.timing.snapshot_after.min(Duration::from_micros(bytes)),
                false => self.timing.snapshot_after,
            };
            let enough = bytes.clamp(SNAPSHOT_AFTER_BYTES_MIN, SNAPSHOT_AFTER_BYTES_MAX);
            let is_due = (self.log.bytes_from(covered) > enough.max(bytes / SNAPSHOT_AFTER_SHARE)
                || last_snapshot.elapsed() > after)
                && self.applied_entries() > covered
                && !self.snapshots.is_being_written();
            let peers = self.peers.reachable();
            let earlier = peers.range(..self.peers.me.id).count() as u32;
            if !is_due {
                (not_due, not_free) = (Instant::now(), Instant::now());
            } else if peers.values().any(|peer| peer.writes_snapshot) && not_due.elapsed() < TURN_WAIT_MAX {
                not_free = Instant::now();
            } else if not_free.elapsed() >= TURN * earlier {
                last_snapshot = Instant::now();
                let _ = self.raft.trigger().snapshot().await;
            }
            self.purge(covered).await;
        }
    }

    /// Each purge starts a new file, so it waits until it can take all that the snapshot covers.
    async fn purge(&self, covered: u64) {
        let wanted_from = self.slowest_peer().max(self.log.start_of_last(self.timing.kept_for_peers_bytes));
        if self.log.start() < covered && covered <= wanted_from {
            let _ = self.raft.trigger().purge_log(covered - 1).await;
        } else if self.log.bytes_from(self.log.start()) - self.log.bytes_from(covered)
            > 2 * self.timing.kept_for_peers_bytes
        {
            let _ = self.raft.trigger().purge_log(wanted_from.saturating_sub(1)).await;
        }
    }

    fn slowest_peer(&self) -> u64 {
        let mut others = self.peers.in_raft.lock().clone();
        others.remove(&self.peers.me.id);
        let progress = self.peers.progress.lock();
        let entries = others.iter().map(|id| progress.get(id).map_or(0, |seen| seen.position.entries));
        entries.min().unwrap_or(u64::MAX)
    }
}
