//! Filling the journal in from peers: for a node that lags, and for one whose file is damaged.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use mitr_format::{NodeId, node_name};
use mitr_ledger::{Head, Local, Mender, Point, Preface, forget_mending};
use mitr_raft::Peers;
use parking_lot::Mutex;

use crate::question::Question;

pub(crate) struct Mending {
    local: Mutex<Local>,
    peers: Arc<Peers>,
    /// Menders share one file of progress, and none may write while the journal moves.
    pub alone: tokio::sync::Mutex<()>,
    /// Damage that no peer has mended yet.
    pub damage: Mutex<Option<String>>,
}

impl Mending {
    pub fn new(local: Local, peers: Arc<Peers>) -> Arc<Mending> {
        Arc::new(Mending { local: local.into(), peers, alone: Default::default(), damage: Mutex::new(None) })
    }

    pub fn local(&self) -> Local {
        self.local.lock().clone()
    }

    pub fn set_local(&self, local: Local) {
        *self.local.lock() = local;
    }

    /// Fetches the lines up to `wanted`: from `from`, or from the peer's start if it has dropped those before.
    /// Returns where they are. A later start is not saved yet.
    pub async fn catch_up(&self, peer: NodeId, from: Point, wanted: &Head) -> anyhow::Result<Local> {
        let _alone = self.alone.lock().await;
        self.fetch_kept(peer, from, wanted).await
    }

    /// Call it while `alone` is held.
    async fn fetch_kept(&self, peer: NodeId, from: Point, wanted: &Head) -> anyhow::Result<Local> {
        // Release 0.1 does not know the question, and drops nothing.
        let text = self
            .peers
            .ask(peer, Question::Preface { past: from.bytes }.encode(), true)
            .await
            .unwrap_or_default();
        let local = self.local();
        if text.is_empty() {
            return self.fetch(peer, &local, from, wanted).await.map(|()| local);
        }
        let preface =
            local.location().unblock(move || Preface::read(&text)).await?.map_err(|why| anyhow!(why))?;
        if preface.head.bytes > wanted.bytes {
            bail!("{} has dropped all the records up to there", node_name(peer));
        }
        let later = local.starting_at(Arc::new(preface));
        self.fetch(peer, &later, later.start().point(), wanted).await.map(|()| later)
    }

    /// Streams the lines between two places from one peer, and syncs them. A second try goes on where one stopped.
    async fn fetch(&self, peer: NodeId, local: &Local, from: Point, wanted: &Head) -> anyhow::Result<()> {
        let mut mender = Mender::open(local, from, wanted)?;
        let (offset, bytes) = (mender.offset(), mender.remaining_bytes());
        tracing::info!(peer = node_name(peer), offset, bytes, "fetching journal lines");
        while mender.remaining_bytes() > 0 {
            let question = Question::Journal { offset: mender.offset(), end: wanted.bytes };
            let piece =
                self.peers.ask(peer, question.encode(), true).await.map_err(|cause| anyhow!(cause))?;
            if piece.is_empty() {
                bail!("the journal of {} is too short", node_name(peer));
            }
            mender = local.location().unblock(move || mender.push(&piece).map(|()| mender)).await??;
        }
        Ok(local.location().unblock(move || mender.finish()).await??)
    }

    /// Checks `local` up to `head`, and mends it from whichever peer can. Returns whether it was damaged.
    ///
    /// Until the journal `is_in_use`, it may start anew where a peer's does.
    pub async fn check(
        &self,
        (local, head): &(Local, Head),
        pace: Duration,
        is_in_use: bool,
    ) -> anyhow::Result<bool> {
        // The scan gives up once this future is dropped.
        let wanted = Arc::new(());
        let (path, end, still_wanted) = (local.clone(), head.clone(), Arc::downgrade(&wanted));
        let pause = move || {
            std::thread::sleep(pace);
            Weak::strong_count(&still_wanted) > 0
        };
        let good = local.location().unblock(move || mitr_ledger::scan(&path, &end, pause)).await?;
        let is_dropped = |offset| offset < self.local().start().bytes;
        let good = if good.is_err() && is_dropped(local.start().bytes) { head.point() } else { good? };
        if good == head.point() || is_dropped(good.bytes) {
            *self.damage.lock() = None;
            return Ok(false);
        }
        let damage = format!("the journal is damaged at record {}", good.records);
        tracing::error!("{damage}");
        *self.damage.lock() = Some(damage.clone());
        let mut failure = anyhow!("no peer answers");
        for peer in self.peers.reachable().into_keys() {
            match self.mend(peer, good, head, is_in_use).await {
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

    async fn mend(&self, peer: NodeId, good: Point, head: &Head, is_in_use: bool) -> anyhow::Result<()> {
        let _alone = self.alone.lock().await;
        // The damage may lie in lines that an earlier mender wrote.
        forget_mending(&self.local());
        if is_in_use {
            self.fetch(peer, &self.local(), good, head).await?;
        } else {
            let local = self.fetch_kept(peer, good, head).await?;
            local.save()?;
            self.set_local(local);
        }
        forget_mending(&self.local());
        Ok(())
    }
}
