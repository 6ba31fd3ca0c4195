//! The state and the journal, as the machine that Raft's log is applied to.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mitr_ledger::{Head, Index, Journal};
use mitr_raft::{Capture, Machine, NodeId, Packed, Packer, Peers};
use mitr_state::{Command, Image, Outcome, Receipt, State, Time};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use crate::audit::Probes;
use crate::folder::Folder;
use crate::mend::Mending;

/// A snapshot's and a backup's bytes are this, the journal's head and the state, in postcard's encoding.
const FORMAT: u8 = 1;

pub(crate) struct Replica {
    pub state: Arc<RwLock<State>>,
    pub index: Arc<Index>,
    /// The journal's file is written up to here.
    pub head: watch::Sender<Head>,
    pub mending: Arc<Mending>,
    pub probes: Probes,
    journal: Mutex<Journal>,
    folder: Folder,
    peers: Arc<Peers>,
}

/// The journal as the state writes to it.
pub(crate) struct Lines<'a>(pub &'a mut Journal);

impl mitr_state::Journal for Lines<'_> {
    fn append(&mut self, time: Time, kind: &str, fields: &str) -> Receipt {
        let (seq, sha256) = self.0.append(time.0, kind, fields);
        Receipt { seq, sha256 }
    }
}

pub(crate) fn encode(head: &Head, image: &Image, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&[FORMAT])?;
    // postcard hides why a write failed, but flushing fails for the same cause.
    let encoded = postcard::to_io(&(head, image), &mut *out).map(drop);
    out.flush().and(encoded.map_err(io::Error::other))
}

pub(crate) fn decode(bytes: &[u8]) -> io::Result<(Head, State)> {
    let (head, rest) = decode_head(bytes)?;
    Ok((head, postcard::from_bytes::<Image>(rest).map_err(unreadable)?.into()))
}

fn decode_head(bytes: &[u8]) -> io::Result<(Head, &[u8])> {
    let rest = bytes.strip_prefix(&[FORMAT]).ok_or_else(|| unreadable("it needs a later release of mitr"))?;
    postcard::take_from_bytes(rest).map_err(unreadable)
}

fn unreadable(why: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("cannot read the stored state: {why}"))
}

fn unwritten(why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot write the journal: {why}"))
}

impl Replica {
    /// The journal's file reaches `head`.
    pub fn open(
        folder: &Folder,
        head: Head,
        state: State,
        peers: Arc<Peers>,
        mending: Arc<Mending>,
    ) -> io::Result<Replica> {
        let journal = Journal::open(&folder.journal(), head.clone()).map_err(unwritten)?;
        peers.set_size(head.records);
        Ok(Replica {
            state: Arc::new(RwLock::new(state)),
            index: Arc::new(Index::open(&folder.journal(), &folder.index(), &head)?),
            head: watch::Sender::new(head),
            mending,
            probes: Probes::default(),
            journal: Mutex::new(journal),
            folder: folder.clone(),
            peers,
        })
    }

    /// The state, and the journal's head at the same position.
    pub fn image(&self) -> (Head, Image) {
        let journal = self.journal.lock();
        (journal.head().clone(), self.state.read().image())
    }

    fn publish(&self, head: &Head) {
        self.index.publish(head);
        self.peers.set_size(head.records);
        self.head.send_modify(|published| published.clone_from(head));
    }
}

impl Machine for Replica {
    fn apply(&self, time: i64, commands: Packed, mut outcomes: Option<&mut Packer>) -> io::Result<()> {
        let mut journal = self.journal.lock();
        let records = journal.head().records;
        for command in commands {
            let command = Command::decode(&command).map_err(|_| {
                io::Error::other("the log holds a command that needs a later release of mitr")
            })?;
            let mut state = self.state.write();
            let outcome = state.apply(Time(time), command, &mut Lines(&mut journal));
            drop(state);
            if let Outcome::Probed(number) = outcome {
                self.probes.take((time, number), &self.state.read(), journal.head());
            }
            if let Some(outcomes) = &mut outcomes {
                outcomes.push(&outcome.encode().map_err(io::Error::other)?);
            }
        }
        if journal.head().records > records {
            journal.flush().map_err(unwritten)?;
            self.publish(journal.head());
        }
        Ok(())
    }

    fn capture(&self) -> io::Result<Capture> {
        let ((head, image), journal) = (self.image(), File::open(self.folder.journal())?);
        Ok(Box::new(move |out| {
            // The log that could write these lines again goes once the snapshot is stored.
            journal.sync_data()?;
            encode(&head, &image, out)
        }))
    }

    fn prepare(&self, from: NodeId, snapshot: Bytes) -> BoxFuture<'_, io::Result<()>> {
        async move {
            let (wanted, _) = decode_head(&snapshot)?;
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
        *journal = Journal::open(&self.folder.journal(), head).map_err(unwritten)?;
        journal.sync().map_err(unwritten)?;
        // The old state is freed after the lock is given back.
        let _old = std::mem::replace(&mut *self.state.write(), state);
        self.publish(journal.head());
        Ok(())
    }
}
