//! The state and the journal, as the machine that Raft's log is applied to.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mitr_disk::Location;
use mitr_format::log::{Packed, Packer};
use mitr_format::record::Fields;
use mitr_format::{Image, Limit, Live, NodeId, Outcome, Receipt, SessionKey, Time, codec};
use mitr_ledger::texts::{Owned, Texts};
use mitr_ledger::{Head, Journal, Local};
use mitr_raft::{Capture, Machine, Peers, TimeBounds};
use mitr_state::State;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};

use crate::files::Files;
use crate::mend::Mending;
use crate::upkeep::UNSYNCED_BYTES;

/// Hears of what is applied. It is called on the path of every commit, so it only takes note.
pub trait Watcher: Send + Sync {
    /// The journal's file is written up to here.
    fn published(&self, head: &Head);

    /// The node's own records start later from now on.
    fn moved(&self, local: &Local);

    /// The state at a probe, which its time and its number name.
    fn probed(&self, probe: (i64, u64), live: &Live, head: &Head);
}

pub struct Store {
    pub state: Arc<RwLock<State>>,
    /// The journal's file is written up to here.
    pub head: watch::Sender<Head>,
    /// The head has passed a multiple of [`UNSYNCED_BYTES`].
    pub(crate) piled_up: Notify,
    pub(crate) mending: Arc<Mending>,
    pub texts: Arc<Texts>,
    /// The node's folder.
    pub folder: Location,
    pub(crate) journal: Mutex<Journal>,
    /// Where a snapshot that is on its way found the journal's lines.
    prepared: Mutex<Option<Local>>,
    pub(crate) peers: Arc<Peers>,
    watcher: Arc<dyn Watcher>,
}

/// The journal as the state writes to it.
pub(crate) struct Lines<'a> {
    pub journal: &'a mut Journal,
    /// For [`Texts::append`].
    pub texts: Vec<u8>,
}

impl mitr_state::Journal for Lines<'_> {
    fn append(&mut self, time: Time, kind: &str, fields: &Fields) -> Receipt {
        let (seq, sha256) = self.journal.append(time.0, kind, fields.as_str());
        Receipt { seq, sha256 }
    }

    fn keep_texts(&mut self, seq: u64, time: Time, owner: &SessionKey, texts: &str) {
        let owned = Owned { seq, ts_micros: time.0, agent: owner.agent.clone(), session: owner.name.clone() };
        owned.write(texts, &mut self.texts);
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
        files: &Files,
        (head, state): (Head, State),
        peers: Arc<Peers>,
        mending: Arc<Mending>,
        watcher: Arc<dyn Watcher>,
    ) -> io::Result<Store> {
        let journal = Mutex::new(Journal::open(&mending.local(), head.clone()).map_err(unwritten)?);
        let (texts, folder) = (Arc::new(Texts::open(files.texts(), head.records)?), files.0.clone());
        peers.set_size(head.records);
        peers.set_time_bounds(time_bounds(&state));
        let (state, head) = (Arc::new(RwLock::new(state)), watch::Sender::new(head));
        let (piled_up, prepared) = Default::default();
        Ok(Store { state, head, piled_up, mending, texts, folder, journal, prepared, peers, watcher })
    }

    /// The node's own records, and how far they are written.
    pub fn written(&self) -> (Local, Head) {
        let _still = self.journal.lock();
        (self.mending.local(), self.head.borrow().clone())
    }

    /// Call it with the journal locked.
    pub(crate) fn switch_to(&self, local: Local) {
        self.watcher.moved(&local);
        self.mending.set_local(local);
    }

    /// The state, and the journal's head at the same position.
    pub fn image(&self) -> (Head, Image) {
        let journal = self.journal.lock();
        (journal.head().clone(), self.state.read().image())
    }

    /// The line of a record that the state has applied. It blocks.
    pub(crate) fn record(&self, seq: u64) -> io::Result<Vec<u8>> {
        let (local, head) = self.written();
        mitr_ledger::find_line(&local, &head, seq)
    }

    fn publish(&self, head: &Head) {
        self.watcher.published(head);
        self.peers.set_size(head.records);
        self.head.send_modify(|published| {
            if published.bytes / UNSYNCED_BYTES < head.bytes / UNSYNCED_BYTES {
                self.piled_up.notify_one();
            }
            published.clone_from(head);
        });
    }
}

impl Machine for Store {
    fn apply(&self, time: i64, commands: Packed, mut outcomes: Option<&mut Packer>) -> io::Result<()> {
        let mut journal = self.journal.lock();
        let records = journal.head().records;
        let mut lines = Lines { journal: &mut journal, texts: Vec::new() };
        for command in commands {
            let proposal = codec::decode_command(&command).map_err(|_| {
                io::Error::other("the log holds a command that needs a later release of mitr")
            })?;
            let mut state = self.state.write();
            let outcome = state.apply(Time(time), proposal, &mut lines);
            if let Outcome::Probed(number) = outcome {
                self.watcher.probed((time, number), state.live(), lines.journal.head());
            }
            let version = state.version();
            drop(state);
            if let Some(outcomes) = &mut outcomes {
                outcomes.push(&codec::encode_outcome(outcome, version).map_err(io::Error::other)?);
            }
        }
        self.peers.set_time_bounds(time_bounds(&self.state.read()));
        if lines.journal.head().records > records {
            self.texts.append(&lines.texts).map_err(unwritten)?;
            journal.flush().map_err(unwritten)?;
            self.publish(journal.head());
        }
        Ok(())
    }

    fn capture(&self) -> io::Result<Capture> {
        let ((head, image), journal, texts) =
            (self.image(), self.mending.local().read()?, self.texts.clone());
        Ok(Box::new(move |out| {
            // The log that could write these lines again goes once the snapshot is stored.
            journal.sync().and_then(|()| texts.sync())?;
            codec::write_snapshot(&head.into(), image, out)
        }))
    }

    fn prepare(&self, from: NodeId, snapshot: Bytes) -> BoxFuture<'_, io::Result<()>> {
        async move {
            let wanted = Head::from(codec::snapshot_head(&snapshot).map_err(unreadable)?);
            let has_texts = !codec::is_first_version(&snapshot);
            drop(snapshot);
            let have = self.head.borrow().point();
            if have.bytes < wanted.bytes {
                let local = self.mending.catch_up(from, have, &wanted).await.map_err(io::Error::other)?;
                if has_texts {
                    self.fetch_texts(from, have.records..wanted.records).await?;
                }
                *self.prepared.lock() = Some(local);
            }
            Ok(())
        }
        .boxed()
    }

    fn restore(&self, snapshot: &[u8]) -> io::Result<()> {
        let (head, state) = decode(snapshot)?;
        let mut journal = self.journal.lock();
        let is_later =
            |it: &Local| (self.mending.local().start().bytes + 1..=head.bytes).contains(&it.start().bytes);
        let later = self.prepared.lock().take().filter(is_later);
        *journal =
            Journal::open(&later.clone().unwrap_or_else(|| self.mending.local()), head).map_err(unwritten)?;
        journal.sync().and_then(|()| self.texts.sync()).map_err(unwritten)?;
        if let Some(later) = later {
            later.save().map_err(unwritten)?;
            self.switch_to(later);
        }
        // Until now another leader could have sent a snapshot that needs the same lines.
        mitr_ledger::forget_mending(&self.mending.local());
        self.peers.set_time_bounds(time_bounds(&state));
        // The old state is freed after the lock is given back.
        let _old = std::mem::replace(&mut *self.state.write(), state);
        self.publish(journal.head());
        Ok(())
    }
}
