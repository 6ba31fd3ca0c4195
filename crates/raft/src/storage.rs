use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use openraft::LogIdOptionExt;

use crate::disk::unreadable;
use crate::log::{Log, Position};
use crate::snapshot::SnapshotFile;
use crate::stored;
use crate::types::{NodeId, Snapshot};

/// A node's Raft folder: `log/`, `snapshot` and `witness`.
///
/// Only [`Storage::create`] makes a log, once in a node's life. So an emptied folder cannot be opened, and
/// never votes under its old name. Errors of the kind [`ErrorKind::InvalidData`] are as lasting.
pub struct Storage {
    pub(crate) folder: PathBuf,
    pub(crate) log: Log,
    pub(crate) snapshot: Option<Snapshot>,
}

pub(crate) fn snapshot_path(folder: &Path) -> PathBuf {
    folder.join("snapshot")
}

impl Storage {
    /// For a node that joins a running cluster.
    pub fn create(folder: &Path) -> io::Result<()> {
        Log::create(&folder.join("log"))
    }

    /// For one of a new cluster's `voters`, who all start from the same machine.
    pub fn create_with(folder: &Path, voters: BTreeSet<NodeId>, machine: &[u8]) -> io::Result<()> {
        Storage::create(folder)?;
        let meta = stored::Meta::first(voters);
        SnapshotFile::write(&snapshot_path(folder), &meta, |out| out.write_all(machine)).map(drop)
    }

    /// Also returns the machine's bytes from the snapshot, if there is one.
    pub fn open(folder: &Path) -> io::Result<(Storage, Option<Bytes>)> {
        let (log_folder, path) = (folder.join("log"), snapshot_path(folder));
        if !log_folder.try_exists()? {
            return Err(unreadable(&log_folder, "the log is missing"));
        }
        let log = Log::open(&log_folder)?;
        let (snapshot, machine) = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => (None, None),
            file => {
                let snapshot = SnapshotFile::new(file?)?;
                let (meta, machine) = snapshot.read(&path)?;
                (Some(Snapshot { meta, snapshot }), Some(machine))
            }
        };
        let storage = Storage { folder: folder.to_owned(), log, snapshot };
        if storage.log.start() > storage.snapshot_entries() {
            return Err(unreadable(&path, "it is missing, or older than the log's start"));
        }
        Ok((storage, machine))
    }

    pub(crate) fn held(&self) -> Position {
        let synced = self.log.synced();
        Position { entries: synced.entries.max(self.snapshot_entries()), ..synced }
    }

    fn snapshot_entries(&self) -> u64 {
        self.snapshot.as_ref().map_or(0, |snapshot| snapshot.meta.last_log_id.next_index())
    }
}
