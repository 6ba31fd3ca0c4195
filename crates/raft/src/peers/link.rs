use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{ConnectError, Status};

use super::{Heard, Tls};
use crate::types::{NodeId, node_name};
use crate::wire::FRAME_BYTES_MAX;
use crate::wire::peer_client::PeerClient;

pub(crate) const WINDOW_BYTES: u32 = 8 << 20;
/// Long, since a ping waits behind a slow link's data. Lost greetings find a dead link much sooner.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// Each has its own connection, so that a heartbeat never waits behind entries, nor they behind a snapshot.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Control,
    Log,
    Bulk,
}

/// The way to one peer.
pub(crate) struct Link {
    pub id: NodeId,
    /// Replacing them ends every call that is under way.
    lanes: watch::Sender<Option<Lanes>>,
    /// The peer has checked this run's greeting. Until then Raft's messages pass in neither direction.
    welcomed: AtomicBool,
    pub(super) heard: Mutex<Option<(Instant, Heard)>>,
    pub(super) greet_now: Notify,
    forwarded: Mutex<Option<Instant>>,
}

struct Lanes {
    address: String,
    channels: [Channel; 3],
}

impl Link {
    pub(super) fn new(id: NodeId) -> Link {
        let (lanes, welcomed) = (watch::Sender::new(None), AtomicBool::new(false));
        Link {
            id,
            lanes,
            welcomed,
            heard: Mutex::new(None),
            greet_now: Notify::new(),
            forwarded: Mutex::new(None),
        }
    }

    pub(super) fn address(&self) -> Option<String> {
        self.lanes.borrow().as_ref().map(|lanes| lanes.address.clone())
    }

    /// Connects when first used. The peer's certificate must bear its name, wherever it is found.
    pub(super) fn connect(&self, address: String, tls: &Tls) -> Result<(), tonic::transport::Error> {
        let tls = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(&tls.ca_pem))
            .identity(Identity::from_pem(&tls.certificate_pem, &tls.key_pem))
            .domain_name(node_name(self.id));
        let endpoint = Endpoint::from_shared(format!("https://{address}"))?
            .tls_config(tls)?
            .connect_timeout(Duration::from_secs(2))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        self.lanes.send_replace(Some(Lanes { address, channels: [(); 3].map(|()| endpoint.connect_lazy()) }));
        Ok(())
    }

    pub(super) fn welcome(&self) {
        self.welcomed.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_welcomed(&self) -> bool {
        self.welcomed.load(Ordering::Relaxed)
    }

    pub fn note_forwarded(&self) {
        *self.forwarded.lock() = Some(Instant::now());
    }

    /// Whether the peer may be waiting to apply commands that it forwarded.
    pub fn has_just_forwarded(&self) -> bool {
        self.forwarded.lock().is_some_and(|when| when.elapsed() < Duration::from_secs(1))
    }

    pub fn check_welcomed(&self) -> Result<(), Status> {
        if self.is_welcomed() {
            return Ok(());
        }
        self.greet_now.notify_one();
        Err(Status::unavailable("the two nodes have not greeted each other yet"))
    }

    /// A client, and a future that ends when its connection is given up.
    pub fn client(
        &self,
        lane: Lane,
    ) -> Result<(PeerClient<Channel>, impl Future<Output = Status> + use<>), Status> {
        let mut lanes = self.lanes.subscribe();
        let channel =
            lanes.borrow_and_update().as_ref().and_then(|lanes| lanes.channels.get(lane as usize).cloned());
        let channel = channel.ok_or_else(|| Status::unavailable("its address is not known"))?;
        let lost = async move {
            let _ = lanes.changed().await;
            Status::unavailable("it stopped answering")
        };
        Ok((PeerClient::new(channel).max_decoding_message_size(FRAME_BYTES_MAX), lost))
    }

    pub async fn with<T>(
        &self,
        lane: Lane,
        call: impl AsyncFnOnce(PeerClient<Channel>) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let (client, lost) = self.client(lane)?;
        tokio::select! {
            answer = call(client) => answer,
            status = lost => Err(status),
        }
    }

    /// Whether the call failed while connecting.
    pub fn was_never_sent(&self, status: &Status) -> bool {
        std::iter::successors(status.source(), |&error| error.source())
            .any(|error| error.is::<ConnectError>())
    }

    /// The peer's name and the deepest cause.
    pub fn explain(&self, status: &Status) -> String {
        let cause = std::iter::successors(status.source(), |&error| error.source()).last();
        format!(
            "{}: {}",
            node_name(self.id),
            cause.map_or_else(|| status.message().to_owned(), ToString::to_string)
        )
    }
}
