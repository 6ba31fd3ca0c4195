use std::sync::Arc;
use std::time::Duration;

use ed25519_dalek::SigningKey;
use mitr_client::{Error, ErrorKind};
use mitr_gate::{Gate, Loaded};
use mitr_ledger::{Head, History, Index};
use mitr_raft::{Cluster, Peers};
use mitr_state::{Limit, State, StoredPolicy, Time};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use crate::api::{Admission, blocking, from_gate};
use crate::config::Config;
use crate::folder::{Folder, Secrets};
use crate::replica::Replica;
use crate::workers::Workers;

/// One run of a node, from opening its storage until it stops or its disk fails.
pub(crate) struct Node {
    pub name: String,
    pub folder: Folder,
    pub config: Config,
    pub signing_key: SigningKey,
    pub cluster_key: [u8; 32],
    pub state: Arc<RwLock<State>>,
    pub index: Arc<Index>,
    /// Read it through [`crate::audit::with_history`].
    pub history: Mutex<History>,
    pub head: watch::Receiver<Head>,
    pub replica: Arc<Replica>,
    pub cluster: Arc<Cluster>,
    pub peers: Arc<Peers>,
    pub gate: Gate,
    pub workers: Workers,
    pub admission: Admission,
    /// Why this replica must not go on.
    pub wrong: watch::Sender<Option<String>>,
    /// Why the requests under way will get no answer.
    pub abandoned: RwLock<Option<Error>>,
    compiled: RwLock<Option<(Arc<StoredPolicy>, Arc<Loaded>)>>,
    compiling: tokio::sync::Mutex<()>,
}

impl Node {
    pub fn new(
        (folder, config, secrets): (&Folder, &Config, &Secrets),
        replica: Arc<Replica>,
        cluster: Arc<Cluster>,
        peers: Arc<Peers>,
    ) -> std::io::Result<Arc<Node>> {
        Ok(Arc::new(Node {
            name: config.name.clone(),
            folder: folder.clone(),
            config: config.clone(),
            signing_key: secrets.signing_key.clone(),
            cluster_key: secrets.cluster_key,
            state: replica.state.clone(),
            index: replica.index.clone(),
            history: Mutex::default(),
            head: replica.head.subscribe(),
            replica,
            cluster,
            peers,
            gate: Gate::new(&config.name, &secrets.cluster_key),
            workers: Workers::start(config.solver_threads())?,
            admission: Admission::new(config),
            wrong: watch::Sender::new(None),
            abandoned: RwLock::new(None),
            compiled: RwLock::new(None),
            compiling: tokio::sync::Mutex::new(()),
        }))
    }

    pub fn is_leader(&self) -> bool {
        self.cluster.is_leader()
    }

    /// The cluster's clock. While no majority agrees on it, the time of the last command.
    pub fn now(&self) -> Time {
        self.state.read().time().max(Time(self.cluster.now().unwrap_or(0)))
    }

    pub fn limit(&self, limit: Limit) -> u64 {
        self.state.read().settings().value(limit)
    }

    pub fn timeout(&self, limit: Limit) -> Duration {
        Duration::from_millis(self.limit(limit))
    }

    /// This replica is wrong: it stops serving and voting, and answers every request with the reason.
    pub fn stop(&self, reason: String) {
        self.wrong.send_replace(Some(reason));
    }

    /// Gives the requests under way the reason to fail with.
    pub fn abandon(&self, reason: Error) {
        *self.abandoned.write() = Some(reason);
    }

    /// Compiles a policy the first time that it is asked for.
    pub async fn compiled(self: &Arc<Node>, stored: Option<Arc<StoredPolicy>>) -> Result<Arc<Loaded>, Error> {
        let stored = stored
            .ok_or_else(|| ErrorKind::Unavailable.error("starting", "this node has yet to catch up"))?;
        if let Some(loaded) = self.already_compiled(&stored) {
            return Ok(loaded);
        }
        // On a task of its own, so that a policy that takes longer than a call's deadline is compiled all the same.
        let node = self.clone();
        let task = tokio::spawn(async move {
            let _alone = node.compiling.lock().await;
            if let Some(loaded) = node.already_compiled(&stored) {
                return Ok(loaded);
            }
            let source = stored.clone();
            let loaded = Arc::new(blocking(move || Loaded::from_stored(&source).map_err(from_gate)).await?);
            *node.compiled.write() = Some((stored, loaded.clone()));
            Ok(loaded)
        });
        task.await.map_err(|error| ErrorKind::Unavailable.error("internal", error))?
    }

    /// The active policy, unguarded.
    pub async fn policy(self: &Arc<Node>) -> Result<Arc<Loaded>, Error> {
        let stored = self.state.read().policy().cloned();
        self.compiled(stored).await
    }

    fn already_compiled(&self, stored: &Arc<StoredPolicy>) -> Option<Arc<Loaded>> {
        let compiled = self.compiled.read();
        compiled.as_ref().filter(|(source, _)| Arc::ptr_eq(source, stored)).map(|(_, loaded)| loaded.clone())
    }
}
