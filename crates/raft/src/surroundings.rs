//! What a node has around it, beside its disk.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use mitr_format::NodeId;
use tonic::Status;

use crate::wire::Frame;

pub type Frames = BoxStream<'static, Frame>;

pub trait Surroundings: Send + Sync {
    /// A new way to a peer, which connects when it is first used.
    fn connect(&self, peer: NodeId, address: &str) -> Result<Arc<dyn Connection>, String>;

    /// Microseconds since 1970.
    fn wall_clock(&self) -> i64;

    /// A time that nobody can set, and that runs on while the machine sleeps.
    fn uptime(&self) -> Duration;

    /// Where Raft's random timers start from.
    fn seed(&self) -> u64;
}

/// The calls of `peer.proto`. A failure whose source is [`tonic::ConnectError`] was never sent.
pub trait Connection: Send + Sync {
    fn call(&self, frame: Frame) -> BoxFuture<'static, Result<Frame, Status>>;
    fn append(
        &self,
        frames: Frames,
    ) -> BoxFuture<'static, Result<BoxStream<'static, Result<Frame, Status>>, Status>>;
    fn snapshot(&self, frames: Frames) -> BoxFuture<'static, Result<Frame, Status>>;
}
