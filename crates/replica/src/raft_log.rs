//! Raft as the engine's log.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mitr_engine::{Committed, Log, Outage, Release};
use mitr_format::{NodeId, Time};
use mitr_raft::{Cluster, Doubt, Peers, Unavailable};
use mitr_state::State;
use parking_lot::RwLock;

use crate::machine::Store;

pub(crate) struct RaftLog {
    pub store: Arc<Store>,
    pub cluster: Arc<Cluster>,
    pub peers: Arc<Peers>,
}

impl Log for RaftLog {
    fn state(&self) -> &Arc<RwLock<State>> {
        &self.store.state
    }

    fn now(&self) -> Option<Time> {
        self.cluster.now().ok().map(Time)
    }

    fn doubted_time(&self) -> Option<Time> {
        let Err(Doubt::Ahead { now, .. }) = self.cluster.now() else { return None };
        Some(Time(now))
    }

    fn propose(&self, command: Vec<u8>, accepted: Option<Time>) -> BoxFuture<'_, Result<Committed, String>> {
        let shown = |committed: Result<_, Unavailable>| match committed {
            Ok(mitr_raft::Committed { entries, outcome }) => Ok(Committed { entries, outcome }),
            Err(cause) => Err(cause.to_string()),
        };
        match accepted {
            None => self.cluster.propose(command).map(shown).boxed(),
            Some(time) => async move { shown(self.cluster.propose_at(&command, time.0).await) }.boxed(),
        }
    }

    fn applied(&self, entries: u64) -> BoxFuture<'_, ()> {
        self.cluster.applied(entries).boxed()
    }

    fn catch_up(&self) -> BoxFuture<'_, ()> {
        self.cluster.catch_up()
    }

    fn outage(&self) -> Option<Outage> {
        let (voters, reachable) = (self.cluster.membership().voters, self.reachable());
        let heard = voters.iter().filter(|id| reachable.contains_key(id)).count();
        let (code, cause) = if let Some(trouble) = self.cluster.trouble() {
            ("storage", trouble)
        } else if heard <= voters.len() / 2 || self.cluster.leader().is_none() {
            ("no_quorum", Unavailable::NoLeader.to_string())
        } else {
            ("no_clock", self.cluster.now().err()?.to_string())
        };
        Some(Outage { code, cause })
    }

    fn reachable(&self) -> BTreeMap<NodeId, Release> {
        let me = &self.peers.me;
        let peers =
            self.peers.reachable().into_iter().map(|(id, heard)| (id, heard.release, heard.version_max));
        let all = peers.chain([(me.id, me.release.clone(), me.version_max)]);
        all.map(|(id, name, version_max)| (id, Release { name, version_max })).collect()
    }

    fn record(&self, seq: u64) -> io::Result<Vec<u8>> {
        self.store.record(seq)
    }
}
