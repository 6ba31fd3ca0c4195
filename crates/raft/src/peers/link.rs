use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mitr_format::{NodeId, node_name};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tonic::{ConnectError, Status};

use crate::surroundings::{Connection, Surroundings};
use crate::wire::Frame;

/// A peer's last answer to a greeting.
#[derive(Clone)]
pub struct Heard {
    pub region: Option<String>,
    /// Its [`crate::Peers::set_size`].
    pub size: u64,
    pub round_trip: Duration,
    /// How many entries it has applied and synced.
    pub entries: u64,
    /// As in its [`crate::Identity`].
    pub release: String,
    pub version_max: u64,
    pub(crate) writes_snapshot: bool,
}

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
    connections: [Arc<dyn Connection>; 3],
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

    pub(super) fn connect(&self, address: String, surroundings: &dyn Surroundings) -> Result<(), String> {
        let [control, log, bulk] = [(); 3].map(|()| surroundings.connect(self.id, &address));
        self.lanes.send_replace(Some(Lanes { address, connections: [control?, log?, bulk?] }));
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

    /// A connection, and a future that ends when it is given up.
    pub fn connection(
        &self,
        lane: Lane,
    ) -> Result<(Arc<dyn Connection>, impl Future<Output = Status> + use<>), Status> {
        let mut lanes = self.lanes.subscribe();
        let connection =
            lanes.borrow_and_update().as_ref().and_then(|it| it.connections.get(lane as usize).cloned());
        let lost = async move {
            let _ = lanes.changed().await;
            Status::unavailable("it stopped answering")
        };
        Ok((connection.ok_or_else(|| Status::unavailable("its address is not known"))?, lost))
    }

    pub async fn call(&self, lane: Lane, frame: Frame) -> Result<Frame, Status> {
        let (connection, lost) = self.connection(lane)?;
        tokio::select! {
            answer = connection.call(frame) => answer,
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
