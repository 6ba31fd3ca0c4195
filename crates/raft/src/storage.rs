use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use bytes::Bytes;
use mitr_disk::Location;
use mitr_format::NodeId;
use mitr_format::log::Position;
use openraft::LogIdOptionExt;

use crate::log::Log;
use crate::snapshot::SnapshotFile;
use crate::stored::first_meta;
use crate::types::Snapshot;

/// A node's Raft folder: `log/`, `snapshot` and `witness`.
///
/// Only [`Storage::create`] makes a log, once in a node's life. So an emptied folder cannot be opened, and
/// never votes under its old name. Errors of the kind [`ErrorKind::InvalidData`] are as lasting.
pub struct Storage {
    pub(crate) folder: Location,
    pub(crate) log: Log,
    pub(crate) snapshot: Option<Snapshot>,
}

pub(crate) fn snapshot_file(folder: &Location) -> Location {
    folder.join("snapshot")
}

impl Storage {
    /// For a node that joins a running cluster.
    pub fn create(folder: &Location) -> io::Result<()> {
        Log::create(&folder.join("log"))
    }

    /// For one of a new cluster's `voters`, who all start from the same machine.
    pub fn create_with(folder: &Location, voters: BTreeSet<NodeId>, machine: &[u8]) -> io::Result<()> {
        Storage::create(folder)?;
        let meta = first_meta(voters);
        SnapshotFile::write(&snapshot_file(folder), &meta, |out| out.write_all(machine)).map(drop)
    }

    /// Also returns the machine's bytes from the snapshot, if there is one.
    pub fn open(folder: &Location) -> io::Result<(Storage, Option<Bytes>)> {
        let (log_folder, path) = (folder.join("log"), snapshot_file(folder));
        if log_folder.list().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Err(log_folder.unreadable("the log is missing"));
        }
        let log = Log::open(&log_folder)?;
        let (snapshot, machine) = match path.open_if_there()? {
            None => (None, None),
            Some(file) => {
                let snapshot = SnapshotFile::new(file)?;
                let (meta, machine) = snapshot.read(&path)?;
                (Some(Snapshot { meta, snapshot }), Some(machine))
            }
        };
        let storage = Storage { folder: folder.clone(), log, snapshot };
        if storage.log.start() > storage.snapshot_entries() {
            return Err(path.unreadable("it is missing, or older than the log's start"));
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
