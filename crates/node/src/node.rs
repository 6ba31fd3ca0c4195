use std::sync::Arc;
use std::time::Duration;

use mitr_archive::Archiver;
use mitr_engine::Engine;
use mitr_ledger::{Head, History, Index, Record};
use mitr_replica::Replica;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::admission::Admission;
use crate::config::Config;
use crate::connections::Connections;
use crate::error::{Class, Error, unavailable};
use crate::probes::Probes;
use crate::secrets::Secrets;

const READY_TIMEOUT: Duration = Duration::from_secs(2);

/// One run of a node, from opening its storage until it stops or its disk fails.
pub(crate) struct Node {
    pub config: Config,
    pub secrets: Arc<Secrets>,
    pub replica: Replica,
    pub engine: Arc<Engine>,
    pub index: Arc<Index>,
    pub archiver: Archiver,
    /// Read it through [`Node::with_history`].
    pub history: Mutex<History>,
    /// The issuers' keys.
    pub providers: mitr_identity::Providers,
    pub probes: Arc<Probes>,
    pub admission: Arc<Admission>,
    pub connections: Arc<Connections>,
    /// Why this replica must not go on.
    pub wrong: watch::Sender<Option<String>>,
}

impl Node {
    pub fn is_leader(&self) -> bool {
        self.replica.cluster.is_leader()
    }

    /// The journal's file is written up to here.
    pub fn head(&self) -> watch::Ref<'_, Head> {
        self.replica.store.head.borrow()
    }

    /// Whether a majority answers, and this node has all that it committed.
    pub async fn is_ready(&self) -> bool {
        let cluster = &self.replica.cluster;
        timeout(READY_TIMEOUT, cluster.catch_up()).await.is_ok() && cluster.now().is_ok()
    }

    /// A record's detached texts, if they are still kept. It blocks. A request that gets here has caught this node up,
    /// so it knows of every erasure.
    pub fn texts_of(&self, record: &Record) -> Option<String> {
        let store = &self.replica.store;
        record.is_detached().then(|| store.texts.of(record, store.gone_texts())).flatten()
    }

    /// A record with its detached texts put back, for reading. It blocks.
    pub fn readable(&self, record: Record) -> Record {
        self.texts_of(&record).map_or_else(|| record.clone(), |texts| record.with_texts(&texts))
    }

    /// Runs a query off the async threads.
    pub async fn with_index<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Index) -> mitr_ledger::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let index = self.index.clone();
        let found = tokio::task::spawn_blocking(move || query(&index)).await.map_err(unavailable)?;
        found.map_err(|error| match error {
            mitr_ledger::Error::OutOfRange(why) => Error::new(Class::NotFound, "no_such_record", why),
            mitr_ledger::Error::Retired(_) => Error::new(Class::NotFound, "retired", error),
            other => unavailable(other),
        })
    }

    /// Like [`Node::with_index`], with the history brought up to date. Checkpoints wait for `query`, so keep it short.
    pub async fn with_history<T: Send + 'static>(
        self: &Arc<Node>,
        query: impl FnOnce(&History, &Index) -> mitr_ledger::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let owner = self.clone();
        self.with_index(move |index| {
            let mut history = owner.history.lock();
            history.refresh(index)?;
            query(&history, index)
        })
        .await
    }
}
