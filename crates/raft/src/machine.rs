use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{Stream, TryStreamExt};
use mitr_disk::{Location, free_slowly};
use mitr_format::NodeId;
use mitr_format::log::{Packed, Packer};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::StoredMembershipOf;
use openraft::{EntryPayload, LogIdOptionExt, RaftSnapshotBuilder, StoredMembership};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::yield_now;
use tokio::time::Instant;

use crate::paced::Paced;
use crate::snapshot::SnapshotFile;
use crate::storage::{Storage, snapshot_file};
use crate::stored::Stored;
use crate::types::{LogId, Meta, Snapshot, Types};

/// A long run of entries gives way to heartbeats after this much.
const BYTES_BETWEEN_YIELDS: usize = 256 << 10;

/// Writes a machine as it was when captured. It runs on a thread that may block.
pub type Capture = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send + Sync>;

/// What the log is applied to. An error from any method but `prepare` stops the [`crate::Cluster`].
pub trait Machine: Send + Sync + 'static {
    /// Applies one entry. On the node that waits for them, it adds one outcome for each command.
    fn apply(&self, time: i64, commands: Packed, outcomes: Option<&mut Packer>) -> io::Result<()>;

    fn capture(&self) -> io::Result<Capture>;

    /// Fetches whatever a peer's snapshot needs beside itself, while entries may still be applied.
    fn prepare(&self, from: NodeId, snapshot: Bytes) -> BoxFuture<'_, io::Result<()>>;

    /// Becomes what a prepared snapshot says. It runs on a thread that may block.
    fn restore(&self, snapshot: &[u8]) -> io::Result<()>;
}

/// A [`Machine`] as openraft sees it.
pub(crate) struct Applier {
    machine: Arc<dyn Machine>,
    at: Meta,
    pub snapshots: Arc<Snapshots>,
    /// One more than the last applied index.
    pub applied: watch::Sender<u64>,
}

pub(crate) struct Snapshots {
    file: Location,
    /// Held while the file is replaced.
    writing: Mutex<()>,
    current: Mutex<Option<Snapshot>>,
}

impl Snapshots {
    pub fn current(&self) -> Option<Snapshot> {
        self.current.lock().clone()
    }

    pub fn is_being_written(&self) -> bool {
        self.writing.is_locked()
    }

    /// A snapshot that was being built never replaces a newer one that arrived meanwhile.
    fn store(&self, meta: Meta, body: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Snapshot> {
        let _writing = self.writing.lock();
        if let Some(newer) = self.current().filter(|current| current.meta.last_log_id > meta.last_log_id) {
            return Ok(newer);
        }
        let started = Instant::now();
        let written = SnapshotFile::write(&self.file, &meta.store(), body);
        let snapshot =
            written.map_err(|error| io::Error::other(format!("cannot write a snapshot: {error}")))?;
        let took_ms = started.elapsed().as_millis() as u64;
        tracing::info!(bytes = snapshot.bytes, took_ms, "wrote a snapshot");
        let new = Snapshot { meta, snapshot };
        let old = self.current.lock().replace(new.clone());
        old.and_then(|old| free_slowly(old.snapshot.file));
        Ok(new)
    }
}

impl Applier {
    /// `machine` is at the storage's snapshot.
    pub fn new(machine: Arc<dyn Machine>, storage: &Storage) -> Applier {
        let at = storage.snapshot.as_ref().map(|snapshot| snapshot.meta.clone()).unwrap_or_default();
        let (file, current) = (snapshot_file(&storage.folder), Mutex::new(storage.snapshot.clone()));
        let snapshots = Arc::new(Snapshots { file, writing: Mutex::new(()), current });
        Applier { machine, applied: watch::Sender::new(at.last_log_id.next_index()), at, snapshots }
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        Ok((self.at.last_log_id, self.at.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut bytes = 0;
        while let Some((entry, responder)) = entries.try_next().await? {
            let mut outcomes = Packer::default();
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(batch) => {
                    bytes += batch.commands.bytes();
                    self.machine.apply(
                        batch.time,
                        batch.commands,
                        responder.as_ref().map(|_| &mut outcomes),
                    )?;
                }
                EntryPayload::Membership(members) => {
                    self.at.last_membership = StoredMembership::new(Some(entry.log_id), members);
                }
            }
            self.at.last_log_id = Some(entry.log_id);
            self.applied.send_replace(entry.log_id.index + 1);
            if let Some(responder) = responder {
                responder.send(outcomes.finish());
            }
            if bytes >= BYTES_BETWEEN_YIELDS {
                bytes = 0;
                yield_now().await;
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        Builder {
            snapshots: self.snapshots.clone(),
            meta: self.at.clone(),
            capture: Some(self.machine.capture()),
        }
    }

    async fn install_snapshot(&mut self, meta: &Meta, file: SnapshotFile) -> io::Result<()> {
        let (machine, snapshots, stored) = (self.machine.clone(), self.snapshots.clone(), meta.clone());
        self.snapshots
            .file
            .unblock(move || {
                let (_, body) = file.read(&snapshots.file)?;
                machine.restore(&body)?;
                snapshots.store(stored, |out| out.write_all(&body))
            })
            .await??;
        self.at = meta.clone();
        self.applied.send_replace(meta.last_log_id.next_index());
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshots.current())
    }
}

pub(crate) struct Builder {
    snapshots: Arc<Snapshots>,
    meta: Meta,
    capture: Option<io::Result<Capture>>,
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = SnapshotFile;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let capture =
            self.capture.take().ok_or_else(|| io::Error::other("this snapshot was already built"))??;
        let (snapshots, meta) = (self.snapshots.clone(), self.meta.clone());
        let body = move |out: &mut dyn Write| capture(&mut Paced::new(out, &mut std::thread::sleep));
        self.snapshots.file.unblock(move || snapshots.store(meta, body)).await?
    }
}
