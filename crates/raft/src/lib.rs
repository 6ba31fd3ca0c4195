//! Raft for commands given as bytes: the log, snapshots, the transport, and a clock that a majority agrees on.
//!
//! Open a [`Storage`], load a [`Machine`] from its snapshot, and start a [`Cluster`] on both.

mod clock;
mod cluster;
mod disk;
mod log;
mod machine;
mod network;
mod peers;
mod proposer;
mod server;
mod snapshot;
mod steward;
mod storage;
mod stored;
#[cfg(test)]
mod tests;
mod types;
mod wire;

pub use cluster::{Cluster, Membership, Timing};
pub use disk::{create_private_folder, replace_file};
pub use machine::{Capture, Machine};
pub use peers::{Heard, Identity, Peers, Roster, Tls};
pub use proposer::{COMMAND_BYTES_MAX, Committed};
pub use server::Answerer;
pub use storage::Storage;
pub use types::{NodeId, Packed, Packer, Unavailable, node_id, node_name};
