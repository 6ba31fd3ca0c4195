//! The state and the journal, as the machine that Raft's log is applied to.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mitr_disk::{Location, Open};
use mitr_format::log::{Packed, Packer};
use mitr_format::record::Fields;
use mitr_format::{Image, Limit, Live, NodeId, Outcome, Receipt, Time, codec};
use mitr_ledger::{Head, Journal};
use mitr_raft::{Capture, Machine, Peers, TimeBounds};
use mitr_state::State;
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use crate::mend::Mending;

/// Hears of what is applied. It is called on the path of every commit, so it only takes note.
pub trait Watcher: Send + Sync {
    /// The journal's file is written up to here.
    fn published(&self, head: &Head);

    /// The state at a probe, which its time and its number name.
    fn probed(&self, probe: (i64, u64), live: &Live, head: &Head);
}

pub struct Store {
    pub state: Arc<RwLock<State>>,
    /// The journal's file is written up to here.
    pub head: watch::Sender<Head>,
    pub(crate) mending: Arc<Mending>,
    pub(crate) file: Location,
    journal: Mutex<Journal>,
    peers: Arc<Peers>,
    watcher: Arc<dyn Watcher>,
}

/// The journal as the state writes to it.
pub(crate) struct Lines<'a>(pub &'a mut Journal);

impl mitr_state::Journal for Lines<'_> {
    fn append(&mut self, time: Time, kind: &str, fields: &Fields) -> Receipt {
        let (seq, sha256) = self.0.append(time.0, kind, fields.as_str());
        Receipt { seq, sha256 }
    }
}

pub(crate) fn decode(snapshot: &[u8]) -> io::Result<(Head, State)> {
    let (head, image) = codec::decode_snapshot(snapshot).map_err(unreadable)?;
    Ok((head.into(), image.into()))
}

fn time_bounds(state: &State) -> TimeBounds {
    let [step_max, gap_max] =
        [Limit::ClockStepS, Limit::ClockGapS].map(|limit| state.settings().seconds(limit));
    TimeBounds { last: state.time().0, step_max, gap_max }
}

fn unreadable(why: codec::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("cannot read the stored state: {why}"))
}

fn unwritten(why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot write the journal: {why}"))
}

impl Store {
    /// The journal's file reaches `head`.
    pub(crate) fn open(
        (head, state): (Head, State),
        peers: Arc<Peers>,
        mending: Arc<Mending>,
        watcher: Arc<dyn Watcher>,
    ) -> io::Result<Store> {
        let file = mending.journal.clone();
        let journal = Mutex::new(Journal::open(&file, head.clone()).map_err(unwritten)?);
        peers.set_size(head.records);
        peers.set_time_bounds(time_bounds(&state));
        let (state, head) = (Arc::new(RwLock::new(state)), watch::Sender::new(head));
        Ok(Store { state, head, mending, file, journal, peers, watcher })
    }

    /// The state, and the journal's head at the same position.
    pub fn image(&self) -> (Head, Image) {
        let journal = self.journal.lock();
        (journal.head().clone(), self.state.read().image())
    }

    /// The line of a record that the state has applied. It blocks.
    pub(crate) fn record(&self, seq: u64) -> io::Result<Vec<u8>> {
        let head = self.journal.lock().head().clone();
        mitr_ledger::find_line(&self.file, &head, seq)
    }

    fn publish(&self, head: &Head) {
        self.watcher.published(head);
        self.peers.set_size(head.records);
        self.head.send_modify(|published| published.clone_from(head));
    }
}

impl Machine for Store {
    fn apply(&self, time: i64, commands: Packed, mut outcomes: Option<&mut Packer>) -> io::Result<()> {
        let mut journal = self.journal.lock();
        let records = journal.head().records;
        for command in commands {
            let proposal = codec::decode_command(&command).map_err(|_| {
                io::Error::other("the log holds a command that needs a later release of mitr")
            })?;
            let mut state = self.state.write();
            let outcome = state.apply(Time(time), proposal, &mut Lines(&mut journal));
            if let Outcome::Probed(number) = outcome {
                self.watcher.probed((time, number), state.live(), journal.head());
            }
            let version = state.version();
            drop(state);
            if let Some(outcomes) = &mut outcomes {
                outcomes.push(&codec::encode_outcome(outcome, version).map_err(io::Error::other)?);
            }
        }
        self.peers.set_time_bounds(time_bounds(&self.state.read()));
        if journal.head().records > records {
            journal.flush().map_err(unwritten)?;
            self.publish(journal.head());
        }
        Ok(())
    }

    fn capture(&self) -> io::Result<Capture> {
        let ((head, image), journal) = (self.image(), self.file.open(Open::Read)?);
        Ok(Box::new(move |out| {
            // The log that could write these lines again goes once the snapshot is stored.
            journal.sync()?;
            codec::write_snapshot(&head.into(), image, out)
        }))
    }

    fn prepare(&self, from: NodeId, snapshot: Bytes) -> BoxFuture<'_, io::Result<()>> {
        async move {
            let wanted = Head::from(codec::snapshot_head(&snapshot).map_err(unreadable)?);
            drop(snapshot);
            let have = self.head.borrow().point();
            if have.bytes < wanted.bytes {
                self.mending.fetch(from, have, &wanted).await.map_err(io::Error::other)?;
            }
            Ok(())
        }
        .boxed()
    }

    fn restore(&self, snapshot: &[u8]) -> io::Result<()> {
        let (head, state) = decode(snapshot)?;
        let mut journal = self.journal.lock();
        *journal = Journal::open(&self.file, head).map_err(unwritten)?;
        journal.sync().map_err(unwritten)?;
        self.peers.set_time_bounds(time_bounds(&state));
        // The old state is freed after the lock is given back.
        let _old = std::mem::replace(&mut *self.state.write(), state);
        self.publish(journal.head());
        Ok(())
    }
}
