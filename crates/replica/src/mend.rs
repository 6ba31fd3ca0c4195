//! Filling the journal in from peers: for a node that lags, and for one whose file is damaged.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use mitr_disk::Location;
use mitr_format::{NodeId, node_name};
use mitr_ledger::{Head, Mender, Point};
use mitr_raft::Peers;
use parking_lot::Mutex;

use crate::question::Question;

pub(crate) struct Mending {
    pub journal: Location,
    peers: Arc<Peers>,
    /// Menders share one file of progress.
    alone: tokio::sync::Mutex<()>,
    /// Damage that no peer has mended yet.
    pub damage: Mutex<Option<String>>,
}

impl Mending {
    pub fn new(journal: Location, peers: Arc<Peers>) -> Arc<Mending> {
        Arc::new(Mending { journal, peers, alone: tokio::sync::Mutex::new(()), damage: Mutex::new(None) })
    }

    /// Streams the lines between two places from one peer, and syncs them. A second try goes on where one stopped.
    pub async fn fetch(&self, peer: NodeId, from: Point, wanted: &Head) -> anyhow::Result<()> {
        let _alone = self.alone.lock().await;
        let mut mender = Mender::open(&self.journal, from, wanted)?;
        let (offset, bytes) = (mender.offset(), mender.remaining_bytes());
        tracing::info!(peer = node_name(peer), offset, bytes, "fetching journal lines");
        while mender.remaining_bytes() > 0 {
            let question = Question::Journal { offset: mender.offset(), end: wanted.bytes };
            let piece =
                self.peers.ask(peer, question.encode(), true).await.map_err(|cause| anyhow!(cause))?;
            if piece.is_empty() {
                bail!("the journal of {} is too short", node_name(peer));
            }
            mender = self.journal.unblock(move || mender.push(&piece).map(|()| mender)).await??;
        }
        Ok(self.journal.unblock(move || mender.finish()).await??)
    }

    /// Checks the file up to `head`, and mends it from whichever peer can. Returns whether it was damaged.
    pub async fn check(self: &Arc<Mending>, head: &Head, pace: Duration) -> anyhow::Result<bool> {
        // The scan gives up once this future is dropped.
        let wanted = Arc::new(());
        let (path, end, still_wanted) = (self.journal.clone(), head.clone(), Arc::downgrade(&wanted));
        let pause = move || {
            std::thread::sleep(pace);
            Weak::strong_count(&still_wanted) > 0
        };
        let good = self.journal.unblock(move || mitr_ledger::scan(&path, &end, pause)).await??;
        if good == head.point() {
            *self.damage.lock() = None;
            return Ok(false);
        }
        let damage = format!("the journal is damaged at record {}", good.records);
        tracing::error!("{damage}");
        *self.damage.lock() = Some(damage.clone());
        let mut failure = anyhow!("no peer answers");
        for peer in self.peers.reachable().into_keys() {
            match self.fetch(peer, good, head).await {
                Ok(()) => {
                    tracing::info!(peer = node_name(peer), "mended the journal");
                    *self.damage.lock() = None;
                    return Ok(true);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure).context(damage)
    }
}
