//! The peers' messages on their way in.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{BoxFuture, ready};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use mitr_disk::Writer;
use mitr_format::NodeId;
use tonic::Status;

use crate::Cluster;
use crate::snapshot::SnapshotFile;
use crate::succession::Following;
use crate::surroundings::Frames;
use crate::types::{Runtime, Snapshot};
use crate::wire::{Frame, Message};

/// Answers [`crate::Peers::ask`].
pub type Answerer = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Result<Bytes, String>> + Send + Sync>;

/// What a transport hands the peers' calls to.
#[derive(Clone)]
pub struct Service {
    pub cluster: Arc<Cluster>,
    pub answerer: Answerer,
}

fn stopped(error: impl ToString) -> Status {
    Status::unavailable(error.to_string())
}

impl Service {
    /// `is_named` says whether the sender has shown that it is this node.
    pub async fn answer(&self, frame: Frame, is_named: impl FnOnce(NodeId) -> bool) -> Result<Frame, Status> {
        let (cluster, from) = (&self.cluster, frame.from);
        let (raft, me) = (&cluster.raft, &cluster.peers.me);
        let message = frame.open()?;
        if matches!(
            message,
            Message::Vote(_) | Message::PreVote(_) | Message::TakeLead(_) | Message::Misses(_)
        ) {
            cluster.peers.link(from).check_welcomed()?;
        }
        Ok(match message {
            Message::Greet(greeting) => {
                if !is_named(from) {
                    return Err(Status::permission_denied("its certificate bears another name"));
                }
                cluster.note_replication();
                let moved = cluster.peers.address_by_its_word(from).as_ref() != Some(&greeting.address);
                let answer = cluster.peers.answer_greeting(from, greeting);
                // Nothing else on this disk may lead to the peer after a crash.
                if moved && answer.is_ok() {
                    cluster.save_progress().await;
                }
                let (release, version_max) = (Some(me.release.clone()), Some(me.version_max));
                let writes_snapshot = cluster.snapshots.is_being_written();
                Frame { release, version_max, writes_snapshot, ..Frame::new(me.id, &answer) }
            }
            Message::Vote(request) => Frame::new(me.id, &raft.vote(request).await.map_err(stopped)?),
            Message::PreVote(request) => Frame::new(me.id, &raft.pre_vote(request).await.map_err(stopped)?),
            Message::TakeLead(request) => {
                Frame::new(me.id, &raft.handle_transfer_leader(request).await.map_err(stopped)?)
            }
            Message::Write(commands) => {
                cluster.peers.link(from).note_forwarded();
                Frame::new(me.id, &cluster.write_here(commands, None).await)
            }
            Message::WriteAt(commands, time) => {
                Frame::new(me.id, &cluster.write_here(commands, Some(time)).await)
            }
            Message::Misses(leader) => Frame::new(me.id, &cluster.misses(leader).await),
            Message::ReadIndex => Frame::new(me.id, &cluster.read_index_here().await),
            Message::HandOver(to) => Frame::new(me.id, &cluster.hand_over_here(to).await),
            Message::Ask(question) => Frame::new(me.id, &(self.answerer)(question).await),
        })
    }

    pub async fn take_entries(
        &self,
        mut frames: Frames,
    ) -> Result<BoxStream<'static, Result<Frame, Status>>, Status> {
        let frames = stream::iter([self.first(&mut frames).await?]).chain(frames);
        let requests = frames.scan(Following::new(self.cluster.clone()), |following, frame| {
            following.note_frame();
            ready(frame.open().ok())
        });
        let me = self.cluster.peers.me.id;
        // openraft starts a task here, and that needs a seed, though it draws nothing from it.
        let answers = Runtime::scope(0, async { self.cluster.raft.stream_append(requests) }).await;
        Ok(answers.map_err(stopped).map_ok(move |answer| Frame::new(me, &answer)).boxed())
    }

    pub async fn take_snapshot(&self, mut frames: Frames) -> Result<Frame, Status> {
        let (cluster, first) = (&self.cluster, self.first(&mut frames).await?);
        let receive = async {
            let (_alone, folder) = (cluster.receiving.lock().await, &cluster.folder);
            let file = folder.disk().scratch(folder.path())?;
            let mut writer = Writer::new(file.clone());
            while let Some(frame) = frames.next().await {
                writer = folder.unblock(move || writer.write_all(&frame.body).map(|()| writer)).await??;
            }
            let snapshot = SnapshotFile::new(file)?;
            let (reader, name) = (snapshot.clone(), folder.join("the leader's snapshot"));
            let (meta, body) = folder.unblock(move || reader.read(&name)).await??;
            cluster.machine.prepare(first.from, body).await?;
            io::Result::Ok(Snapshot { meta, snapshot })
        };
        let received = receive.await.map_err(|error| format!("cannot catch up: {error}"));
        *cluster.trouble.lock() = received.as_ref().err().inspect(|cause| tracing::warn!("{cause}")).cloned();
        let answer = cluster.raft.install_full_snapshot(first.open()?, received.map_err(stopped)?).await;
        Ok(Frame::new(cluster.peers.me.id, &answer.map_err(stopped)?))
    }

    /// The first frame of a stream from a peer that may take part in Raft.
    async fn first(&self, frames: &mut Frames) -> Result<Frame, Status> {
        let frame = frames.next().await.ok_or_else(|| Status::invalid_argument("an empty stream"))?;
        self.cluster.peers.link(frame.from).check_welcomed()?;
        Ok(frame)
    }
}
