//! The messages inside the frames of `peer.proto`. New variants go at the end.

use bytes::Bytes;
use mitr_format::NodeId;
use mitr_format::log::Packed;
use mitr_format::log::Position;
use openraft::raft::{TransferLeaderRequest, VoteRequest};
use postcard::experimental::serialized_size;
use postcard::to_extend;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tonic::Status;

use crate::types::Types;

pub use self::generated::Frame;
pub(crate) use self::generated::{peer_client, peer_server};

#[expect(clippy::allow_attributes_without_reason, reason = "tonic writes this code")]
mod generated {
    tonic::include_proto!("mitr.peer.v1");
}

/// Above the largest command and a full batch before it.
pub(crate) const FRAME_BYTES_MAX: usize = mitr_format::log::COMMAND_BYTES_MAX + (8 << 20);

/// Each names its answer.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// `Result<Welcome, Unwelcome>`
    Greet(Greeting),
    /// `VoteResponse`
    Vote(VoteRequest<Types>),
    /// `VoteResponse`
    PreVote(VoteRequest<Types>),
    /// `TransferLeaderResponse`
    TakeLead(TransferLeaderRequest<Types>),
    /// `Result<Written, Unavailable>`
    Write(Packed),
    /// `Result<u64, Unavailable>`: how many entries a reader must have applied.
    ReadIndex,
    /// `Result<(), Unavailable>`
    HandOver(NodeId),
    /// `Result<Bytes, String>`, from the [`crate::Answerer`].
    Ask(Bytes),
    /// As `Write`, at a time that is in doubt and that an administrator has accepted.
    WriteAt(Packed, i64),
    /// [`crate::succession::Missed`]: whether the receiver follows this leader, and cannot connect to it.
    Misses(NodeId),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub cluster: String,
    /// Random, and new each time that the sender opens its storage.
    pub boot: u64,
    /// What its storage held then. Left out once the receiver has let this run in: the receiver may forget that
    /// in a crash, go on sending entries, and would then take the run for a stale copy.
    pub held: Option<Position>,
    pub address: String,
    pub marks: Marks,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    /// Microseconds since 1970.
    pub wall_clock: i64,
    pub region: Option<String>,
    pub marks: Marks,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Marks {
    /// What is both committed and on the sender's disk, so that it can never honestly hold less.
    pub position: Position,
    /// A figure of the machine's own.
    pub size: u64,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Unwelcome {
    #[error("it belongs to another cluster")]
    Stranger,
    #[error("its folder holds less than it once did, so it is a stale copy")]
    Stale,
    #[error("it was removed from the cluster")]
    Removed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Written {
    pub index: u64,
    pub outcomes: Packed,
}

impl Frame {
    pub(crate) fn new(from: NodeId, message: &impl Serialize) -> Frame {
        // Only a serialiser of the caller's own can fail, and the receiver refuses an empty body.
        let body = serialized_size(message).and_then(|bytes| to_extend(message, Vec::with_capacity(bytes)));
        Frame { from, body: body.unwrap_or_default().into(), ..Frame::default() }
    }

    pub(crate) fn open<T: DeserializeOwned>(&self) -> Result<T, Status> {
        postcard::from_bytes(&self.body)
            .map_err(|error| Status::invalid_argument(format!("unknown message: {error}")))
    }
}
