//! Finding and reaching the other nodes.

mod greeting;
mod link;
mod progress;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use mitr_disk::Location;
use mitr_format::NodeId;
use mitr_format::log::{Position, Progress};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tonic::Status;

pub use self::link::Heard;
pub(crate) use self::link::{Lane, Link};
pub(crate) use self::progress::raise;
use crate::clock::{Clock, TimeBounds};
use crate::log::Log;
use crate::storage::Storage;
use crate::surroundings::Surroundings;
use crate::wire::{Frame, Marks, Message};

/// A peer that has not answered for this long is out of reach.
const SILENCE: Duration = Duration::from_secs(2);

/// Who this node is.
pub struct Identity {
    pub id: NodeId,
    pub cluster: String,
    pub region: Option<String>,
    /// Where its peers can reach it.
    pub address: String,
    /// Peers that are to be sought here and nowhere else.
    pub fixed_addresses: BTreeMap<NodeId, String>,
    /// The release that it runs, and the highest version that it will move to.
    pub release: String,
    pub version_max: u64,
}

/// The members as the machine has them.
#[derive(Clone, Default, PartialEq)]
pub struct Roster {
    pub addresses: BTreeMap<NodeId, String>,
    pub removed: BTreeSet<NodeId>,
}

/// The links to all other nodes. They work before the [`crate::Cluster`] starts.
pub struct Peers {
    pub me: Identity,
    pub(crate) surroundings: Arc<dyn Surroundings>,
    pub(crate) clock: Clock,
    boot: u64,
    held: Position,
    log: Log,
    pub(crate) applied: OnceLock<watch::Receiver<u64>>,
    size: AtomicU64,
    links: Mutex<BTreeMap<NodeId, Arc<Link>>>,
    roster: Mutex<Roster>,
    /// Raft's own members. One that the roster has removed is needed until it has left these.
    pub(crate) in_raft: Mutex<BTreeSet<NodeId>>,
    pub(crate) progress: Mutex<Progress>,
    /// Locked for the length of a save.
    progress_file: Mutex<Location>,
    /// Why a peer will not have this node.
    expelled: watch::Sender<Option<String>>,
}

impl Peers {
    /// Call it inside a Tokio runtime.
    pub fn new(me: Identity, storage: &Storage, surroundings: Arc<dyn Surroundings>) -> Arc<Peers> {
        let progress_file = storage.folder.join("witness");
        let known: Vec<NodeId> = me.fixed_addresses.keys().copied().collect();
        let peers = Arc::new(Peers {
            me,
            clock: Clock::new(surroundings.clone()),
            surroundings,
            boot: rand::random(),
            held: storage.held(),
            log: storage.log.clone(),
            applied: OnceLock::new(),
            size: AtomicU64::new(0),
            links: Mutex::default(),
            roster: Mutex::default(),
            in_raft: Mutex::default(),
            progress: Mutex::new(progress::load(&progress_file)),
            progress_file: Mutex::new(progress_file),
            expelled: watch::Sender::new(None),
        });
        known.into_iter().filter(|id| *id != peers.me.id).for_each(|id| drop(peers.link(id)));
        peers
    }

    pub fn set_roster(self: &Arc<Peers>, roster: Roster) {
        let others: Vec<NodeId> = roster.addresses.keys().copied().filter(|id| *id != self.me.id).collect();
        *self.roster.lock() = roster;
        others.into_iter().for_each(|id| drop(self.link(id)));
    }

    /// Sets a figure that the peers will hear.
    pub fn set_size(&self, size: u64) {
        self.size.store(size, Ordering::Relaxed);
    }

    pub fn set_time_bounds(&self, bounds: TimeBounds) {
        self.clock.set_bounds(bounds);
    }

    /// The peers that answer.
    pub fn reachable(&self) -> BTreeMap<NodeId, Heard> {
        let heard = |link: &Link| link.heard.lock().clone().filter(|(when, _)| when.elapsed() < SILENCE);
        self.links.lock().iter().filter_map(|(id, link)| Some((*id, heard(link)?.1))).collect()
    }

    /// Where a node is sought: by this node's settings, else by its own word, else by the roster.
    pub fn address(&self, id: NodeId) -> Option<String> {
        let own = (id == self.me.id).then(|| self.me.address.clone());
        own.or_else(|| self.me.fixed_addresses.get(&id).cloned())
            .or_else(|| self.address_by_its_word(id))
            .or_else(|| self.roster.lock().addresses.get(&id).cloned())
    }

    pub(crate) fn address_by_its_word(&self, id: NodeId) -> Option<String> {
        self.progress.lock().get(&id)?.address.clone()
    }

    /// Blocks on the disk.
    pub(crate) fn save_progress(&self) -> std::io::Result<()> {
        let path = self.progress_file.lock();
        let progress = self.progress.lock().clone();
        progress::save(&progress, &path)
    }

    /// Asks a peer's [`crate::Answerer`]. A `bulky` answer gets a connection on which it delays nothing else.
    pub async fn ask(self: &Arc<Peers>, id: NodeId, question: Bytes, bulky: bool) -> Result<Bytes, String> {
        let (link, lane) = (self.link(id), if bulky { Lane::Bulk } else { Lane::Control });
        self.call(&link, lane, &Message::Ask(question)).await.map_err(|status| link.explain(&status))?
    }

    /// Ends, with the reason, when a peer says that this node is stale or removed.
    pub async fn expelled(&self) -> String {
        let mut expelled = self.expelled.subscribe();
        expelled.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone()).unwrap_or_default()
    }

    pub(crate) fn link(self: &Arc<Peers>, id: NodeId) -> Arc<Link> {
        let mut links = self.links.lock();
        let link = links.entry(id).or_insert_with(|| {
            let link = Arc::new(Link::new(id));
            tokio::spawn(self.clone().keep_greeting(link.clone()));
            link
        });
        link.clone()
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        link: &Link,
        lane: Lane,
        call: &Message,
    ) -> Result<T, Status> {
        link.call(lane, Frame::new(self.me.id, call)).await?.open()
    }

    fn has_left(&self, id: NodeId) -> bool {
        self.roster.lock().removed.contains(&id) && !self.in_raft.lock().contains(&id)
    }

    fn marks(&self) -> Marks {
        // In this order: an entry is applied only after any entry that it replaces has left the disk.
        let applied = self.applied.get().map_or(0, |applied| *applied.borrow());
        let synced = self.log.synced();
        let position = Position { entries: synced.entries.min(applied), ..synced };
        Marks { position, size: self.size.load(Ordering::Relaxed) }
    }
}
