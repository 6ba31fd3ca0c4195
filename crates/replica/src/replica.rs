//! One run of a replica, from opening its storage until it stops or its disk fails.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use futures_util::FutureExt;
use mitr_engine::{Engine, Host};
use mitr_format::{NodeId, node_name};
use mitr_ledger::{Head, Local};
use mitr_raft::{Answerer, Cluster, Identity, Peers, Service, Storage, Surroundings, Timing};
use mitr_state::State;
use tokio::time::sleep;

use crate::files::Files;
use crate::machine::{self, Store, Watcher};
use crate::mend::Mending;
use crate::question::Question;
use crate::raft_log::RaftLog;
use crate::roster::roster;

const MENDING_PAUSE: Duration = Duration::from_millis(500);
const PIECE_BYTES: u64 = 512 << 10;

/// Why a run ended, unless it was asked to.
#[derive(Debug)]
pub enum End {
    /// The disk may recover.
    Fault(String),
    /// The replica differs from the others.
    Wrong(String),
    Fatal(anyhow::Error),
}

impl End {
    pub const REPLACE: &str = "this node cannot come back under its name; \
        replace it with `mitr cluster remove`, if it is still a member, and `mitr cluster add`";
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> End {
        match error.kind() {
            ErrorKind::InvalidData => End::Fatal(anyhow!("{error}; {}", End::REPLACE)),
            _ => End::Fault(error.to_string()),
        }
    }
}

/// Storage that is read and whole, and takes no part in Raft yet.
pub struct Opened {
    pub head: Head,
    pub peers: Arc<Peers>,
    files: Files,
    state: State,
    storage: Storage,
    mending: Arc<Mending>,
}

pub struct Replica {
    pub engine: Arc<Engine>,
    pub store: Arc<Store>,
    pub cluster: Arc<Cluster>,
    pub peers: Arc<Peers>,
}

impl Opened {
    /// `identity` is told the stored state, which may be behind the log's.
    pub async fn read(
        files: &Files,
        identity: impl FnOnce(&State) -> Identity,
        surroundings: Arc<dyn Surroundings>,
    ) -> Result<Opened, End> {
        let (raft, journal) = (files.raft(), files.journal());
        let open = move || {
            let (storage, snapshot) = Storage::open(&raft)?;
            let (head, state) =
                snapshot.map(|bytes| machine::decode(&bytes)).transpose()?.unwrap_or_default();
            io::Result::Ok((storage, Local::open(journal, &head)?, head, state))
        };
        let (storage, local, head, state) = files.0.unblock(open).await??;
        let peers = Peers::new(identity(&state), &storage, surroundings);
        peers.set_roster(roster(&state));
        Ok(Opened {
            mending: Mending::new(local, peers.clone()),
            files: files.clone(),
            head,
            peers,
            state,
            storage,
        })
    }

    pub fn local(&self) -> Local {
        self.mending.local()
    }

    /// Fetches what the journal's file lacks from the peers, and tells `waiting` why that takes long.
    pub async fn mend(&self, waiting: impl Fn(String)) -> Result<(), End> {
        while !mitr_ledger::ends_at(&self.local(), &self.head)? {
            sleep(MENDING_PAUSE).await;
            if let Err(error) =
                self.mending.check(&(self.local(), self.head.clone()), Duration::ZERO, false).await
            {
                if self.state.members().len() == 1 {
                    return Err(End::Fatal(
                        error.context("put the journal back from a copy, or restore a backup"),
                    ));
                }
                waiting(format!("{error:#}"));
            }
        }
        Ok(())
    }

    /// Call [`Opened::mend`] first.
    pub async fn start(
        self,
        timing: Timing,
        cluster_key: &[u8],
        watcher: Arc<dyn Watcher>,
        host: Arc<dyn Host>,
    ) -> Result<Replica, End> {
        let Opened { head, peers, files, state, storage, mending } = self;
        let store = Arc::new(Store::open(&files, (head, state), peers.clone(), mending, watcher)?);
        let cluster = Cluster::start(peers.clone(), storage, store.clone(), timing).await?;
        let log = RaftLog { store: store.clone(), cluster: cluster.clone(), peers: peers.clone() };
        let engine = Engine::new(&node_name(peers.me.id), cluster_key, Arc::new(log), host);
        Ok(Replica { engine, store, cluster, peers })
    }
}

impl Replica {
    /// What answers the peers. `node` gets what they send with [`Replica::ask_node`].
    pub fn service(&self, node: Answerer) -> Service {
        let store = self.store.clone();
        let answer = move |question: Bytes| {
            let (store, node) = (store.clone(), node.clone());
            async move {
                match postcard::from_bytes(&question)
                    .map_err(|_| "the question needs a later release of mitr")?
                {
                    Question::Journal { offset, end } => {
                        store.piece(offset, end, PIECE_BYTES).await.map_err(|error| error.to_string())
                    }
                    Question::Preface { past } => {
                        store.preface_past(past).await.map_err(|error| error.to_string())
                    }
                    Question::Texts { from, end } => store
                        .piece_of_texts(from..end)
                        .await
                        .map(Bytes::from)
                        .map_err(|error| error.to_string()),
                    Question::Node(question) => node(question).await,
                }
            }
            .boxed()
        };
        Service { cluster: self.cluster.clone(), answerer: Arc::new(answer) }
    }

    pub async fn ask_node(&self, peer: NodeId, question: Bytes) -> Result<Bytes, String> {
        self.peers.ask(peer, Question::Node(question).encode(), false).await
    }

    /// Ends when the replica cannot go on.
    pub async fn ended(&self) -> End {
        tokio::select! {
            cause = self.cluster.stopped() => End::Fault(cause),
            cause = self.store.lost_end() => End::Fault(cause),
            cause = self.peers.expelled() => End::Fatal(anyhow!("{cause}; {}", End::REPLACE)),
        }
    }
}
