//! Filling the journal in from peers: for a node that lags, and for one whose file is damaged.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use mitr_ledger::{Head, Mender, Point};
use mitr_raft::{NodeId, Peers, node_name};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::node::Node;
use crate::peer::Question;

const PIECE_BYTES: u64 = 512 << 10;
const UNSYNCED_BYTES: u64 = 4 << 20;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// With a pause after each mebibyte, a scrub reads about 30 MB a second.
const SCRUB_PACE: Duration = Duration::from_millis(30);
const SCRUB_REST_MIN: Duration = Duration::from_secs(10);
/// A scrub rests this many times as long as it ran.
const SCRUB_REST_FACTOR: u32 = 20;

pub(crate) struct Mending {
    journal: PathBuf,
    peers: Arc<Peers>,
    /// Menders share one file of progress.
    alone: tokio::sync::Mutex<()>,
    /// Damage that no peer has mended yet.
    pub damage: Mutex<Option<String>>,
}

impl Mending {
    pub fn new(journal: PathBuf, peers: Arc<Peers>) -> Arc<Mending> {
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
            mender = spawn_blocking(move || mender.push(&piece).map(|()| mender)).await??;
        }
        Ok(spawn_blocking(move || mender.finish()).await??)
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
        let good = spawn_blocking(move || mitr_ledger::scan(&path, &end, pause)).await??;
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

/// Reads the whole journal again and again, slowly.
pub(crate) async fn scrub(node: Arc<Node>) {
    loop {
        sleep(RETRY_PAUSE).await;
        let (started, head) = (Instant::now(), node.head.borrow().clone());
        match node.replica.mending.check(&head, SCRUB_PACE).await {
            Ok(true) => node.index.rebuild(),
            Ok(false) => {}
            Err(error) => tracing::error!("cannot mend the journal: {error:#}"),
        }
        let rest = if node.replica.mending.damage.lock().is_some() { 1 } else { SCRUB_REST_FACTOR };
        sleep(SCRUB_REST_MIN.max(started.elapsed() * rest)).await;
    }
}

/// Ends if the journal's file is deleted, cut or replaced while the node writes to it, or cannot be synced.
///
/// Only a snapshot needs the file synced. But to sync all that has piled up by then would hold up the log's syncs.
pub(crate) async fn lost_end(node: &Node) -> String {
    let mut synced = 0;
    loop {
        sleep(RETRY_PAUSE).await;
        let (path, head) = (node.folder.journal(), node.head.borrow().clone());
        let piled_up = head.bytes >= synced + UNSYNCED_BYTES;
        synced = if piled_up { head.bytes } else { synced };
        let check = move || {
            if let Ok(false) = mitr_ledger::ends_at(&path, &head) {
                return Err("the journal's file does not end as it was written".to_owned());
            }
            let file = piled_up.then(|| File::open(&path).ok()).flatten();
            file.map_or(Ok(()), |file| file.sync_data())
                .map_err(|error| format!("cannot sync the journal: {error}"))
        };
        if let Ok(Err(cause)) = spawn_blocking(check).await {
            return cause;
        }
    }
}

/// Up to `most` bytes of this node's journal.
pub(crate) async fn piece(node: &Node, offset: u64, end: u64, most: Option<u64>) -> std::io::Result<Bytes> {
    let (path, end) = (node.folder.journal(), end.min(node.head.borrow().bytes));
    let mut piece = vec![0; end.saturating_sub(offset).min(most.unwrap_or(PIECE_BYTES)) as usize];
    spawn_blocking(move || File::open(path)?.read_exact_at(&mut piece, offset).map(|()| piece.into())).await?
}
