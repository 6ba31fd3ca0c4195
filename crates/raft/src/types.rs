use mitr_format::log::{Batch, Packed};
use openraft::EmptyNode;
use openraft::rt::deterministic_rng::DeterministicRng;
use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, SnapshotOf, VoteOf};
use serde::{Deserialize, Serialize};

use crate::machine::Applier;
use crate::snapshot::SnapshotFile;

openraft::declare_raft_types!(pub(crate) Types: D = Batch, R = Packed, Node = EmptyNode, AsyncRuntime = Runtime);

/// Its random timers follow from a seed, so whatever makes openraft start a task must run in [`Runtime::scope`].
pub(crate) type Runtime = DeterministicRng<openraft_rt_tokio::TokioRuntime>;
pub(crate) type Raft = openraft::Raft<Types, Applier>;
pub(crate) type Entry = EntryOf<Types>;
pub(crate) type LogId = LogIdOf<Types>;
pub(crate) type Vote = VoteOf<Types>;
pub(crate) type Meta = SnapshotMetaOf<Types>;
pub(crate) type Snapshot = SnapshotOf<Types, SnapshotFile>;

/// Why something was not done, or is not known to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Unavailable {
    /// Nothing was written.
    #[error("no leader with a majority is known")]
    NoLeader,
    /// Nothing was written.
    #[error("the leader's clock is in doubt")]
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
