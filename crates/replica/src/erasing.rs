//! Carrying out erasures on this node's disk, and letting detached texts expire.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use mitr_format::{Limit, NodeId};
use mitr_ledger::texts::Owned;
use mitr_state::State;
use tokio::time::sleep;

use crate::question::Question;
use crate::{Replica, Store};

const PAUSE: Duration = Duration::from_secs(1);
const PIECE_BYTES: usize = 1 << 20;
/// Holds the `seq` of the last erasure that is carried out. Without it, all are carried out again.
const PROGRESS_FILE: &str = "erased";

fn expired_before(state: &State) -> i64 {
    state.time().0 - state.settings().value(Limit::TextsS) as i64 * 1_000_000
}

impl Store {
    /// Tells the texts that are erased or expired by now, though a file may still hold them.
    pub fn gone_texts(&self) -> impl Fn(&Owned) -> bool + Send + use<> {
        let state = self.state.read();
        let (erasures, expired_before) = (state.live().erasures.clone(), expired_before(&state));
        move |Owned { seq, ts_micros, agent, session }| {
            *ts_micros < expired_before
                || erasures.range(*seq..).any(|(_, erased)| erased.covers(*seq, agent, session))
        }
    }

    /// The first of these records' texts, or nothing at their end.
    pub async fn piece_of_texts(&self, seqs: Range<u64>) -> io::Result<Vec<u8>> {
        let (texts, is_gone) = (self.texts.clone(), self.gone_texts());
        self.folder.unblock(move || texts.piece(seqs, PIECE_BYTES, is_gone)).await?
    }

    pub(crate) async fn fetch_texts(
        &self,
        peer: NodeId,
        Range { start: mut from, end }: Range<u64>,
    ) -> io::Result<()> {
        loop {
            let piece = self.peers.ask(peer, Question::Texts { from, end }.encode(), true).await;
            let (piece, texts) = (piece.map_err(io::Error::other)?, self.texts.clone());
            if piece.is_empty() {
                return Ok(());
            }
            from = self.folder.unblock(move || texts.append(&piece)).await??;
        }
    }

    /// The `seq` of the last erasure that this node has carried out in full, or 0.
    pub fn erased_through(&self) -> u64 {
        let text = self.folder.join(PROGRESS_FILE).read().unwrap_or_default();
        String::from_utf8_lossy(&text).trim().parse().unwrap_or(0)
    }
}

impl Replica {
    /// Runs for ever.
    pub async fn keep_erasing(&self) {
        let (mut done, mut expired, mut is_failing) = (self.store.erased_through(), 0, false);
        loop {
            sleep(PAUSE).await;
            match self.erase_more(&mut done, &mut expired).await {
                Err(error) if !std::mem::replace(&mut is_failing, true) => {
                    tracing::error!(%error, "cannot erase texts")
                }
                result => is_failing = result.is_err(),
            }
        }
    }

    async fn erase_more(&self, done: &mut u64, expired: &mut u64) -> io::Result<()> {
        let (store, from) = (&self.store, *expired);
        let (erasures, before) = {
            let state = store.state.read();
            (state.live().erasures.clone(), expired_before(&state))
        };
        let texts = store.texts.clone();
        *expired = store.folder.unblock(move || texts.expire(from, before)).await??;
        let spans = erasures
            .range(*done + 1..)
            .map(|(seq, erased)| erased.record.map_or((0, *seq), |it| (it, it + 1)));
        let Some(((start, end), last)) = spans
            .reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
            .zip(erasures.get_max().map(|last| last.0))
        else {
            return Ok(());
        };
        // The state is ahead of the files, and of Raft's count, while an entry or a snapshot is applied.
        self.cluster.catch_up().await;
        let (texts, is_gone) = (store.texts.clone(), store.gone_texts());
        store.folder.unblock(move || texts.erase(start..end, is_gone)).await??;
        self.cluster.forget_applied().await?;
        let progress = store.folder.join(PROGRESS_FILE);
        store.folder.unblock(move || progress.replace(|file| writeln!(file, "{last}"))).await??;
        tracing::info!(through = last, "carried out the erasures");
        *done = last;
        Ok(())
    }
}
