//! The real surroundings: gRPC over mutual TLS, and the system's clock.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::{BoxFuture, ready};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use mitr_format::NodeId;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Response, Status, Streaming};

use crate::handshakes::accept_peers;
use crate::service::Service;
use crate::surroundings::{Connection, Frames, Surroundings};
use crate::tls::{Tls, bears_name};
use crate::wire::peer_client::PeerClient;
use crate::wire::peer_server::{Peer, PeerServer};
use crate::wire::{FRAME_BYTES_MAX, Frame};

const WINDOW_BYTES: u32 = 8 << 20;
/// Long, since a ping waits behind a slow link's data. Lost greetings find a dead link much sooner.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// Its certificates may be replaced while it runs.
pub struct Grpc(pub watch::Receiver<Arc<Tls>>);

/// A connection that is made anew when the certificates change. Calls under way finish on the old one.
struct Renewed {
    endpoint: Endpoint,
    peer: NodeId,
    current: Mutex<Current>,
}

type Current = (watch::Receiver<Arc<Tls>>, Option<PeerClient<Channel>>);

impl Surroundings for Grpc {
    fn connect(&self, peer: NodeId, address: &str) -> Result<Arc<dyn Connection>, String> {
        let endpoint = Endpoint::from_shared(format!("https://{address}"))
            .map_err(|error| error.to_string())?
            .connect_timeout(Duration::from_secs(2))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        Ok(Arc::new(Renewed { endpoint, peer, current: Mutex::new((self.0.clone(), None)) }))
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

impl Renewed {
    /// The client, and what tells when it is out of date.
    fn client(&self) -> Result<(PeerClient<Channel>, watch::Receiver<Arc<Tls>>), Status> {
        let (tls, client) = &mut *self.current.lock();
        client.take_if(|_| tls.has_changed().unwrap_or(false));
        let client = match client {
            Some(client) => client,
            None => {
                let endpoint = self.endpoint.clone().tls_config(tls.borrow_and_update().towards(self.peer));
                let channel = endpoint.map_err(|error| Status::from_error(error.into()))?.connect_lazy();
                client.insert(PeerClient::new(channel).max_decoding_message_size(FRAME_BYTES_MAX))
            }
        };
        Ok((client.clone(), tls.clone()))
    }
}

impl Connection for Renewed {
    fn call(&self, frame: Frame) -> BoxFuture<'static, Result<Frame, Status>> {
        let client = self.client();
        async move { Ok(client?.0.call(frame).await?.into_inner()) }.boxed()
    }

    fn append(
        &self,
        frames: Frames,
    ) -> BoxFuture<'static, Result<BoxStream<'static, Result<Frame, Status>>, Status>> {
        let client = self.client();
        let append = async move {
            let (mut client, mut tls) = client?;
            // It would last as long as the leader. Raft opens another.
            let renewed = async move {
                if tls.changed().await.is_err() {
                    std::future::pending().await
                }
            };
            let answers = client.append(frames).boxed().await?.into_inner();
            Ok(answers.take_until(renewed).boxed())
        };
        append.boxed()
    }

    fn snapshot(&self, frames: Frames) -> BoxFuture<'static, Result<Frame, Status>> {
        let client = self.client();
        async move { Ok(client?.0.snapshot(frames).boxed().await?.into_inner()) }.boxed()
    }
}

impl Grpc {
    /// Serves those whose certificates the cluster's own authorities signed.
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
            ended = accept_peers(&self.0, listener, accepted) => ended,
        }
    }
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
        let is_named =
            move |id| chain.is_some_and(|chain| chain.first().is_some_and(|it| bears_name(it, id)));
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
