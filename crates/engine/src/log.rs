use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use mitr_format::{NodeId, Time};
use mitr_state::State;
use parking_lot::RwLock;

/// What orders commands and applies them. None of its futures has a deadline: the engine sets that.
pub trait Log: Send + Sync {
    /// This replica's copy, which may be behind.
    fn state(&self) -> &Arc<RwLock<State>>;

    /// The cluster's clock, unless it is in doubt.
    fn now(&self) -> Option<Time>;

    /// What the clocks show, if they are in doubt only because they are far ahead.
    fn doubted_time(&self) -> Option<Time>;

    /// Ends once the command is durable and applied. After an error it may still take effect. It waits while the
    /// clock is in doubt, unless that time is `accepted`.
    fn propose(&self, command: Vec<u8>, accepted: Option<Time>) -> BoxFuture<'_, Result<Committed, String>>;

    /// Ends once this replica has applied so many entries.
    fn applied(&self, entries: u64) -> BoxFuture<'_, ()>;

    /// Ends once all that was committed before the call is applied here.
    fn catch_up(&self) -> BoxFuture<'_, ()>;

    /// Why commands are not getting through, if it is known.
    fn outage(&self) -> Option<Outage>;

    /// The members that answer, this one included.
    fn reachable(&self) -> BTreeMap<NodeId, Release>;

    /// A line of the journal. It may block.
    fn record(&self, seq: u64) -> io::Result<Vec<u8>>;
}

pub struct Committed {
    /// Pass it to [`Log::applied`] to wait for this replica's own copy.
    pub entries: u64,
    pub outcome: Bytes,
}

/// A cause that keeps a node from answering, with the API's code for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outage {
    pub code: &'static str,
    pub cause: String,
}

/// What a node runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// Such as `0.2.0`.
    pub name: String,
    /// The highest version that it will move to.
    pub version_max: u64,
}
