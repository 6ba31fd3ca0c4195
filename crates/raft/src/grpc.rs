//! The real surroundings: gRPC over mutual TLS, and the system's clock.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::{BoxFuture, ready};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use mitr_format::{NodeId, node_name};
use rustix::time::{ClockId, clock_gettime};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server};
use tonic::{Request, Response, Status, Streaming};

use crate::handshakes::Tls;
use crate::service::Service;
use crate::surroundings::{Connection, Frames, Surroundings};
use crate::wire::peer_client::PeerClient;
use crate::wire::peer_server::{Peer, PeerServer};
use crate::wire::{FRAME_BYTES_MAX, Frame};

const WINDOW_BYTES: u32 = 8 << 20;
/// Long, since a ping waits behind a slow link's data. Lost greetings find a dead link much sooner.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

pub struct Grpc(pub Tls);

impl Surroundings for Grpc {
    /// The peer's certificate must bear its name, wherever it is found.
    fn connect(&self, peer: NodeId, address: &str) -> Result<Arc<dyn Connection>, String> {
        let tls = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(&self.0.ca_pem))
            .identity(Identity::from_pem(&self.0.certificate_pem, &self.0.key_pem))
            .domain_name(node_name(peer));
        let channel = Endpoint::from_shared(format!("https://{address}"))
            .and_then(|endpoint| endpoint.tls_config(tls))
            .map_err(|error| error.to_string())?
            .connect_timeout(Duration::from_secs(2))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            .connect_lazy();
        Ok(Arc::new(PeerClient::new(channel).max_decoding_message_size(FRAME_BYTES_MAX)))
    }

    fn wall_clock(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |span| span.as_micros() as i64)
    }

    fn uptime(&self) -> Duration {
        // Linux stops its monotonic clock in a sleep, and macOS does not.
        #[cfg(target_os = "linux")]
        const CLOCK: ClockId = ClockId::Boottime;
        #[cfg(not(target_os = "linux"))]
        const CLOCK: ClockId = ClockId::Monotonic;
        clock_gettime(CLOCK).try_into().unwrap_or_default()
    }

    fn seed(&self) -> u64 {
        rand::random()
    }
}

impl Connection for PeerClient<Channel> {
    fn call(&self, frame: Frame) -> BoxFuture<'static, Result<Frame, Status>> {
        let mut client = self.clone();
        async move { Ok(PeerClient::call(&mut client, frame).await?.into_inner()) }.boxed()
    }

    fn append(
        &self,
        frames: Frames,
    ) -> BoxFuture<'static, Result<BoxStream<'static, Result<Frame, Status>>, Status>> {
        let mut client = self.clone();
        async move { Ok(PeerClient::append(&mut client, frames).boxed().await?.into_inner().boxed()) }.boxed()
    }

    fn snapshot(&self, frames: Frames) -> BoxFuture<'static, Result<Frame, Status>> {
        let mut client = self.clone();
        async move { Ok(PeerClient::snapshot(&mut client, frames).boxed().await?.into_inner()) }.boxed()
    }
}

impl Grpc {
    /// Serves those whose certificates the cluster's own authority signed.
    pub async fn serve(&self, listener: TcpListener, service: Service) -> io::Result<()> {
        let (accepted, incoming) = mpsc::channel(1);
        let server = Server::builder()
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(1 << 20)
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .http2_keepalive_timeout(Some(KEEP_ALIVE))
            // Each heartbeat that times out is a reset stream.
            .http2_max_pending_accept_reset_streams(Some(100_000))
            .serve_with_incoming(
                PeerServer::new(service).max_decoding_message_size(FRAME_BYTES_MAX),
                ReceiverStream::new(incoming),
            );
        tokio::select! {
            ended = server => ended.map_err(io::Error::other),
            ended = self.0.accept_peers(listener, accepted) => ended,
        }
    }
}

fn bears_name(certificate: &CertificateDer<'_>, id: NodeId) -> Option<()> {
    let name = ServerName::try_from(node_name(id)).ok()?;
    rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate).ok()?, &name).ok()
}

/// A stream that breaks off just ends. A snapshot's checksum shows that.
fn received(request: Request<Streaming<Frame>>) -> Frames {
    request.into_inner().scan((), |(), frame| ready(frame.ok())).boxed()
}

#[tonic::async_trait]
impl Peer for Service {
    type AppendStream = BoxStream<'static, Result<Frame, Status>>;

    async fn call(&self, request: Request<Frame>) -> Result<Response<Frame>, Status> {
        let chain = request.peer_certs();
        let is_named = move |id| chain.and_then(|chain| bears_name(chain.first()?, id)).is_some();
        self.answer(request.into_inner(), is_named).await.map(Response::new)
    }

    async fn append(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::AppendStream>, Status> {
        self.take_entries(received(request)).await.map(Response::new)
    }

    async fn snapshot(&self, request: Request<Streaming<Frame>>) -> Result<Response<Frame>, Status> {
        self.take_snapshot(received(request)).await.map(Response::new)
    }
}
