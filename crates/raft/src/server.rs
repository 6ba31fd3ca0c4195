//! The peers' messages on their way in.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{BoxFuture, ready};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status, Streaming};

use crate::Cluster;
use crate::peers::{KEEP_ALIVE, WINDOW_BYTES};
use crate::snapshot::SnapshotFile;
use crate::types::{NodeId, Snapshot, node_name};
use crate::wire::peer_server::{Peer, PeerServer};
use crate::wire::{Call, FRAME_BYTES_MAX, Frame};

/// Answers [`crate::Peers::ask`], given who asks.
pub type Answerer = Box<dyn Fn(NodeId, Bytes) -> BoxFuture<'static, Result<Bytes, String>> + Send + Sync>;

struct Service {
    cluster: Arc<Cluster>,
    answerer: Answerer,
}

impl Cluster {
    /// Serves those whose certificates the cluster's own authority signed.
    pub async fn serve(self: Arc<Cluster>, listener: TcpListener, answerer: Answerer) -> io::Result<()> {
        let tls = &self.peers.me.tls;
        let tls = ServerTlsConfig::new()
            .identity(Identity::from_pem(&tls.certificate_pem, &tls.key_pem))
            .client_ca_root(Certificate::from_pem(&tls.ca_pem));
        let service =
            PeerServer::new(Service { cluster: self, answerer }).max_decoding_message_size(FRAME_BYTES_MAX);
        Server::builder()
            .tls_config(tls)
            .map_err(io::Error::other)?
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(1 << 20)
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .http2_keepalive_timeout(Some(KEEP_ALIVE))
            // Each heartbeat that times out is a reset stream.
            .http2_max_pending_accept_reset_streams(Some(100_000))
            .serve_with_incoming(service, TcpIncoming::from(listener).with_nodelay(Some(true)))
            .await
            .map_err(io::Error::other)
    }
}

fn stopped(error: impl ToString) -> Status {
    Status::unavailable(error.to_string())
}

fn bears_name(certificate: &CertificateDer<'_>, id: NodeId) -> Option<()> {
    let name = ServerName::try_from(node_name(id)).ok()?;
    rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate).ok()?, &name).ok()
}

impl Service {
    /// The first frame of a stream from a peer that may take part in Raft.
    async fn first(&self, frames: &mut Streaming<Frame>) -> Result<Frame, Status> {
        let frame = frames.message().await?.ok_or_else(|| Status::invalid_argument("an empty stream"))?;
        self.cluster.peers.link(frame.from).check_welcomed()?;
        Ok(frame)
    }
}

#[tonic::async_trait]
impl Peer for Service {
    type AppendStream = BoxStream<'static, Result<Frame, Status>>;

    async fn call(&self, request: Request<Frame>) -> Result<Response<Frame>, Status> {
        let (cluster, from) = (&self.cluster, request.get_ref().from);
        let (raft, me) = (&cluster.raft, cluster.peers.me.id);
        let call = request.get_ref().open()?;
        if matches!(call, Call::Vote(_) | Call::PreVote(_) | Call::TakeLead(_)) {
            cluster.peers.link(from).check_welcomed()?;
        }
        Ok(Response::new(match call {
            Call::Greet(greeting) => {
                let named = request.peer_certs().and_then(|chain| bears_name(chain.first()?, from));
                named.ok_or_else(|| Status::permission_denied("its certificate bears another name"))?;
                cluster.note_replication();
                let moved = cluster.peers.address_by_its_word(from).as_ref() != Some(&greeting.address);
                let answer = cluster.peers.answer_greeting(from, greeting);
                // Nothing else on this disk may lead to the peer after a crash.
                if moved && answer.is_ok() {
                    cluster.save_witness().await;
                }
                Frame::new(me, &answer)
            }
            Call::Vote(request) => Frame::new(me, &raft.vote(request).await.map_err(stopped)?),
            Call::PreVote(request) => Frame::new(me, &raft.pre_vote(request).await.map_err(stopped)?),
            Call::TakeLead(request) => {
                Frame::new(me, &raft.handle_transfer_leader(request).await.map_err(stopped)?)
            }
            Call::Write(commands) => {
                cluster.peers.link(from).note_forwarded();
                Frame::new(me, &cluster.write_here(commands).await)
            }
            Call::ReadIndex => Frame::new(me, &cluster.read_index_here().await),
            Call::HandOver(to) => Frame::new(me, &cluster.hand_over_here(to).await),
            Call::Ask(question) => Frame::new(me, &(self.answerer)(from, question).await),
        }))
    }

    async fn append(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::AppendStream>, Status> {
        let mut frames = request.into_inner();
        let frames = stream::iter([Ok(self.first(&mut frames).await?)]).chain(frames);
        let requests = frames.scan((), |(), frame| ready(frame.and_then(|frame| frame.open()).ok()));
        let me = self.cluster.peers.me.id;
        let answers = self.cluster.raft.stream_append(requests).map_err(stopped);
        Ok(Response::new(answers.map_ok(move |answer| Frame::new(me, &answer)).boxed()))
    }

    async fn snapshot(&self, request: Request<Streaming<Frame>>) -> Result<Response<Frame>, Status> {
        let (cluster, mut frames) = (&self.cluster, request.into_inner());
        let first = self.first(&mut frames).await?;
        let receive = async {
            let _alone = cluster.receiving.lock().await;
            let mut file = tempfile::tempfile_in(&cluster.folder)?;
            while let Some(frame) = frames.message().await.map_err(io::Error::other)? {
                file.write_all(&frame.body)?;
            }
            let snapshot = SnapshotFile::new(file)?;
            let reader = snapshot.clone();
            let (meta, body) =
                spawn_blocking(move || reader.read("the leader's snapshot".as_ref())).await??;
            cluster.machine.prepare(first.from, body).await?;
            io::Result::Ok(Snapshot { meta, snapshot })
        };
        let received = receive.await.map_err(|error| format!("cannot catch up: {error}"));
        *cluster.trouble.lock() = received.as_ref().err().inspect(|cause| tracing::warn!("{cause}")).cloned();
        let answer = cluster.raft.install_full_snapshot(first.open()?, received.map_err(stopped)?).await;
        Ok(Response::new(Frame::new(cluster.peers.me.id, &answer.map_err(stopped)?)))
    }
}
