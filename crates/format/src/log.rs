//! Version 1 of Raft's own data: the log's records, a snapshot's position, and the peers' progress.
//! openraft's encodings may change; these may not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};

use crate::NodeId;

/// The largest command that may be proposed.
pub const COMMAND_BYTES_MAX: usize = 96 << 20;

/// The first bytes of each file: its kind, then its format's version.
pub const LOG_MAGIC: &[u8; 8] = b"MITRLOG\x01";
pub const SNAPSHOT_MAGIC: &[u8; 8] = b"MITRSNP\x01";
pub const PROGRESS_MAGIC: &[u8; 8] = b"MITRWIT\x01";

/// A frame of the log holds these, one after another.
#[derive(Serialize, Deserialize)]
pub enum Record {
    Vote(Option<Vote>),
    Entry(Entry),
    TruncateAfter(Option<LogId>),
    Purge(Option<LogId>),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LogId {
    pub term: u64,
    pub leader: NodeId,
    pub index: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Vote {
    pub term: u64,
    pub node: NodeId,
    pub committed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Members {
    /// Two sets while the voters change.
    pub voters: Vec<BTreeSet<NodeId>>,
    pub nodes: Vec<NodeId>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub id: LogId,
    pub payload: Payload,
}

#[derive(Serialize, Deserialize)]
pub enum Payload {
    Blank,
    Batch(Batch),
    Members(Members),
}

/// Where a snapshot stands in the log.
#[derive(Serialize, Deserialize)]
pub struct Meta {
    pub last: Option<LogId>,
    pub members_since: Option<LogId>,
    pub members: Members,
}

/// How far a node's log has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub term: u64,
    /// One more than the last index.
    pub entries: u64,
}

/// What a node remembers of each peer.
pub type Progress = BTreeMap<NodeId, Seen>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// The last run of the peer that was let in.
    pub boot: u64,
    pub position: Position,
    /// Where it last said that it listens.
    pub address: Option<String>,
}

/// One entry of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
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
    pub fn bytes(&self) -> usize {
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
    pub fn with_capacity(bytes: usize) -> Packer {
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
