//! The links between nodes, and each node's wall clock. A cut holds messages back, as TCP does, so they can come late.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, ready};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use mitr_format::NodeId;
use mitr_raft::{Connection, Frame, Frames, Service, Surroundings};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{ConnectError, Status};

use crate::process::Port;
use crate::world::World;

pub struct Network {
    pub world: Arc<World>,
    pub listening: Mutex<BTreeMap<NodeId, (Port, Service)>>,
    /// Nothing passes from the first node to the second.
    pub cuts: Mutex<BTreeSet<(NodeId, NodeId)>>,
    /// The first node's connections to the second are broken and refused.
    pub closed: Mutex<BTreeSet<(NodeId, NodeId)>>,
    pub slow: Mutex<BTreeSet<NodeId>>,
    /// How far each wall clock is ahead, in microseconds.
    pub clock_errors: Mutex<BTreeMap<NodeId, i64>>,
}

/// What one node has around it.
pub struct Around(pub Arc<Network>, pub NodeId, pub Port);

#[derive(Clone)]
struct Link {
    network: Arc<Network>,
    from: NodeId,
    to: NodeId,
    caller: Port,
}

impl Network {
    pub fn new(world: Arc<World>) -> Arc<Network> {
        let (listening, cuts, closed, slow, clock_errors) = Default::default();
        Arc::new(Network { world, listening, cuts, closed, slow, clock_errors })
    }
}

impl Surroundings for Around {
    fn connect(&self, to: NodeId, _: &str) -> Result<Arc<dyn Connection>, String> {
        Ok(Arc::new(Link { network: self.0.clone(), from: self.1, to, caller: self.2.clone() }))
    }

    fn wall_clock(&self) -> i64 {
        self.0.world.now() + self.0.clock_errors.lock().get(&self.1).unwrap_or(&0)
    }

    fn uptime(&self) -> Duration {
        *self.0.world.elapsed.lock()
    }

    fn seed(&self) -> u64 {
        self.0.world.number(0..u64::MAX)
    }
}

impl Link {
    fn back(&self) -> Link {
        Link { from: self.to, to: self.from, ..self.clone() }
    }

    fn is_open(&self) -> bool {
        !self.network.closed.lock().contains(&(self.from, self.to))
    }

    async fn carry<T>(self, message: T) -> T {
        let is_slow = [self.from, self.to].iter().any(|node| self.network.slow.lock().contains(node));
        sleep(self.network.world.millis(if is_slow { 10..150 } else { 0..3 })).await;
        while self.network.cuts.lock().contains(&(self.from, self.to)) {
            sleep(Duration::from_millis(50)).await;
        }
        message
    }

    fn carry_all<T: Send + 'static>(
        self,
        messages: BoxStream<'static, T>,
        sender: &Port,
    ) -> BoxStream<'static, T> {
        let link = self.clone();
        let messages = messages.take_while(move |_| ready(link.is_open()));
        messages.take_until(sender.death.clone()).then(move |message| self.clone().carry(message)).boxed()
    }

    /// Runs `work` in the peer's process.
    fn at_peer<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Service, Port) -> F,
    ) -> BoxFuture<'static, Result<T, Status>>
    where
        F: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let Some((process, service)) =
            self.network.listening.lock().get(&self.to).cloned().filter(|_| self.is_open())
        else {
            return ready(Err(Status::from_error(Box::new(ConnectError("refused".into()))))).boxed();
        };
        let (answer, back) = (process.spawn(work(service, process.clone())), self.back());
        async move { back.carry(answer.await.unwrap_or_else(|| Err(Status::unavailable("reset")))).await }
            .boxed()
    }
}

impl Connection for Link {
    fn call(&self, frame: Frame) -> BoxFuture<'static, Result<Frame, Status>> {
        let sent = self.clone().carry(frame);
        self.at_peer(|service, _| async move { service.answer(sent.await, |_| true).await })
    }

    fn append(
        &self,
        frames: Frames,
    ) -> BoxFuture<'static, Result<BoxStream<'static, Result<Frame, Status>>, Status>> {
        let (frames, back) = (self.clone().carry_all(frames, &self.caller), self.back());
        self.at_peer(|service, peer| async move {
            let (mut answers, (sender, receiver)) = (service.take_entries(frames).await?, mpsc::channel(16));
            tokio::spawn(async move {
                while let Some(answer) = answers.next().await
                    && sender.send(answer).await.is_ok()
                {}
            });
            Ok(back.carry_all(ReceiverStream::new(receiver).boxed(), &peer))
        })
    }

    fn snapshot(&self, frames: Frames) -> BoxFuture<'static, Result<Frame, Status>> {
        let (frames, world) = (self.clone().carry_all(frames, &self.caller), self.network.world.clone());
        self.at_peer(|service, _| async move {
            service.take_snapshot(frames).await.inspect(|_| world.count("snapshots sent"))
        })
    }
}
