use std::fmt;

use bytes::{Buf, BufMut, Bytes};
use openraft::EmptyNode;
use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, SnapshotOf, VoteOf};
use serde::{Deserialize, Serialize};

use crate::machine::Applier;
use crate::snapshot::SnapshotFile;

openraft::declare_raft_types!(pub(crate) Types: D = Batch, R = Packed, Node = EmptyNode);

pub(crate) type Raft = openraft::Raft<Types, Applier>;
pub(crate) type Entry = EntryOf<Types>;
pub(crate) type LogId = LogIdOf<Types>;
pub(crate) type Vote = VoteOf<Types>;
pub(crate) type Meta = SnapshotMetaOf<Types>;
pub(crate) type Snapshot = SnapshotOf<Types, SnapshotFile>;

/// The number in a node's name. None is ever used twice.
pub type NodeId = u64;

pub fn node_name(id: NodeId) -> String {
    format!("n{id}")
}

pub fn node_id(name: &str) -> Option<NodeId> {
    name.strip_prefix('n')?.parse().ok().filter(|id| *id > 0 && node_name(*id) == name)
}

/// Why something was not done, or is not known to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Unavailable {
    /// Nothing was written.
    #[error("no leader with a majority is known")]
    NoLeader,
    /// Nothing was written.
    #[error("no majority of the voters' clocks agree within ten seconds")]
    NoClock,
    /// It may still take effect.
    #[error("{0}")]
    Unknown(String),
}

impl Unavailable {
    pub(crate) fn unknown(cause: impl ToString) -> Unavailable {
        Unavailable::Unknown(cause.to_string())
    }
}

/// One entry of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// The cluster's clock at the leader, in microseconds since 1970.
    pub time: i64,
    pub commands: Packed,
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.commands)
    }
}

/// Byte strings in one shared buffer, each after its length as four little-endian bytes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Packed(Bytes);

impl Packed {
    pub(crate) fn bytes(&self) -> usize {
        self.0.len()
    }
}

/// Commands hold raw arguments, which must not reach a log message.
impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl Iterator for Packed {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let length = self.0.try_get_u32_le().ok()? as usize;
        (length <= self.0.len()).then(|| self.0.split_to(length))
    }
}

#[derive(Default)]
pub struct Packer(Vec<u8>);

impl Packer {
    pub(crate) fn with_capacity(bytes: usize) -> Packer {
        Packer(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, item: &[u8]) {
        self.0.put_u32_le(item.len() as u32);
        self.0.extend_from_slice(item);
    }

    pub fn finish(self) -> Packed {
        Packed(self.0.into())
    }
}
