//! openraft's messages on their way out.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, ready};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use mitr_format::NodeId;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{
    Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption,
};
use openraft::raft::{
    AppendEntriesRequest, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{EmptyNode, RaftNetworkFactory};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::peers::{Lane, Link, Peers};
use crate::snapshot::SnapshotFile;
use crate::types::{Snapshot, Types, Vote};
use crate::wire::{Frame, Message};

/// A request without entries only tells of a commit. Unless the peer waits for that, it is held back for this
/// long in the hope of one with entries, which halves the messages of calls that come one after another.
const COMMIT_NOTICE_WAIT: Duration = Duration::from_millis(3);

pub(crate) struct Network(pub Arc<Peers>);

pub(crate) struct Route {
    peers: Arc<Peers>,
    link: Arc<Link>,
    append_lane: Lane,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Route;

    async fn new_client(&mut self, target: NodeId, _: &EmptyNode) -> Route {
        Route { peers: self.0.clone(), link: self.0.link(target), append_lane: Lane::Log }
    }

    async fn new_heartbeat_client(&mut self, target: NodeId, node: &EmptyNode) -> Route {
        Route { append_lane: Lane::Control, ..self.new_client(target, node).await }
    }
}

impl Route {
    fn unreachable(&self, status: &Status) -> Unreachable<Types> {
        Unreachable::from_string(self.link.explain(status))
    }

    async fn call<T: DeserializeOwned>(&self, call: Message) -> Result<T, RPCError<Types>> {
        let answer = async {
            self.link.check_welcomed()?;
            self.peers.call(&self.link, Lane::Control, &call).await
        };
        answer.await.map_err(|status| self.unreachable(&status).into())
    }

    /// openraft's back-off sits in `requests`, and `requests` holds a lock while it waits. So the first one is
    /// awaited before anything can fail, and the rest are polled by the returned stream, which drops them with itself.
    async fn pipeline(
        &self,
        mut requests: impl Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    ) -> Result<BoxStream<'static, Result<Frame, Status>>, Status> {
        let Some(first) = requests.next().await else { return Ok(stream::empty().boxed()) };
        self.link.check_welcomed()?;
        let (connection, lost) = self.link.connection(self.append_lane)?;
        let (from, (sender, frames)) = (self.peers.me.id, mpsc::channel(2));
        let link = self.link.clone();
        let pump = async move {
            let mut requests = requests.fuse();
            let mut next = Some(first);
            while let Some(request) = next
                && sender.send(Frame::new(from, &request)).await.is_ok()
            {
                next = requests.next().await;
                // Any later request carries the commit too.
                if next.as_ref().is_some_and(|request| request.entries.is_empty())
                    && !link.has_just_forwarded()
                    && let Ok(Some(later)) = timeout(COMMIT_NOTICE_WAIT, requests.next()).await
                {
                    next = Some(later);
                }
            }
            drop(sender);
            std::future::pending::<()>().await
        };
        let answers = connection.append(ReceiverStream::new(frames).boxed());
        let ended = async move {
            tokio::select! {
                () = pump => {}
                _ = lost => {}
            }
        };
        Ok(answers.into_stream().try_flatten().take_until(ended).boxed())
    }
}

impl NetBackoff<Types> for Route {
    fn backoff(&self) -> Option<Backoff> {
        None
    }
}

impl NetStreamAppend<Types> for Route {
    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<
        's,
        Result<BoxStream<'s, Result<StreamAppendResult<Types>, RPCError<Types>>>, RPCError<Types>>,
    >
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let route = &*self;
        let frames = route.pipeline(requests).into_stream().try_flatten();
        let answers = frames.map(|frame| frame?.open()).map_err(|status| route.unreachable(&status).into());
        ready(Ok(answers.boxed())).boxed()
    }
}

impl NetVote<Types> for Route {
    async fn vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Message::Vote(rpc)).await
    }

    async fn pre_vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Message::PreVote(rpc)).await
    }
}

impl NetTransferLeader<Types> for Route {
    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.call(Message::TakeLead(request)).await
    }
}

impl NetSnapshot<Types> for Route {
    type SnapshotData = SnapshotFile;

    /// It has no time limit: the peer may have a long journal to fetch before it answers.
    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        self.link.check_welcomed().map_err(|status| self.unreachable(&status))?;
        let from = self.peers.me.id;
        // A failed read cuts the file short, which its checksum shows.
        let pieces = snapshot
            .snapshot
            .pieces()
            .map_while(move |piece| Some(Frame { from, body: piece.ok()?, ..Frame::default() }));
        let frames = stream::iter(std::iter::once(Frame::new(from, &vote)).chain(pieces)).boxed();
        let (connection, lost) =
            self.link.connection(Lane::Bulk).map_err(|status| self.unreachable(&status))?;
        let answer = tokio::select! {
            answer = connection.snapshot(frames) => answer.and_then(|answer| answer.open()),
            status = lost => Err(status),
            closed = cancel => return Err(closed.into()),
        };
        answer.map_err(|status| self.unreachable(&status).into())
    }
}
