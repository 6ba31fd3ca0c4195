//! Raft for commands given as bytes: the log, snapshots, the transport, and a clock that a majority agrees on.
//!
//! Open a [`Storage`], load a [`Machine`] from its snapshot, and start a [`Cluster`] on both. The disk, the network and
//! the wall clock are given to it, so that a simulation can stand in for them.

mod clock;
mod cluster;
mod compaction;
mod grpc;
mod handshakes;
mod log;
mod machine;
mod magic;
mod maintenance;
mod network;
mod paced;
mod peers;
mod proposer;
mod service;
mod snapshot;
mod storage;
mod stored;
mod succession;
mod surroundings;
#[cfg(test)]
mod tests;
mod tls;
mod types;
mod wire;

pub use clock::{Doubt, TimeBounds};
pub use cluster::{Cluster, Membership, Timing};
pub use grpc::Grpc;
pub use machine::{Capture, Machine};
pub use peers::{Heard, Identity, Peers, Roster};
pub use proposer::Committed;
pub use service::{Answerer, Service};
pub use storage::Storage;
pub use surroundings::{Connection, Frames, Surroundings};
pub use tls::{BadTls, Pair, Tls};
pub use types::Unavailable;
pub use wire::Frame;
