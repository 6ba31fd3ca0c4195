use std::sync::Arc;

use mitr_format::{Limit, Settings, StoredPolicy, Time};
use mitr_gate::{Gate, Loaded};
use mitr_state::{State, View};
use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::candidate::Beside;
use crate::caps::Refusals;
use crate::clock::Agreeing;
use crate::rotation::Uses;
use crate::{Error, Host, Job, Log, Outage};

/// One node's gate over a log.
pub struct Engine {
    pub(crate) name: String,
    pub(crate) cluster_key: Vec<u8>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) log: Arc<dyn Log>,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) compiled: RwLock<Option<CompiledPolicy>>,
    pub(crate) compiling: tokio::sync::Mutex<()>,
    /// Auditors' policies are compared one at a time.
    pub(crate) auditing: Arc<tokio::sync::Mutex<()>>,
    pub(crate) beside: Beside,
    pub(crate) refusals: Refusals,
    pub(crate) uses: Uses,
    pub(crate) agreeing: Agreeing,
    /// Why the requests under way will get no answer.
    abandoned: RwLock<Option<Outage>>,
}

pub(crate) struct CompiledPolicy {
    pub(crate) stored: Arc<StoredPolicy>,
    pub(crate) loaded: Result<Arc<Loaded>, Error>,
    pub(crate) at: Instant,
}

impl Engine {
    pub fn new(name: &str, cluster_key: &[u8], log: Arc<dyn Log>, host: Arc<dyn Host>) -> Arc<Engine> {
        Arc::new(Engine {
            name: name.to_owned(),
            cluster_key: cluster_key.to_vec(),
            gate: Arc::new(Gate::new(name, cluster_key)),
            log,
            host,
            compiled: RwLock::default(),
            compiling: tokio::sync::Mutex::default(),
            auditing: Arc::default(),
            beside: Beside::default(),
            refusals: Refusals::default(),
            uses: Uses::default(),
            agreeing: Agreeing::default(),
            abandoned: RwLock::default(),
        })
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// This replica's copy, which may be behind. No command is applied while it is held.
    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.log.state().read()
    }

    /// For reads that lead to no proposal.
    pub fn peek(&self) -> View {
        let now = self.now();
        View::new(self.log.state().clone(), now, now)
    }

    /// The cluster's clock. While that is in doubt, the time of the last command.
    pub fn now(&self) -> Time {
        let clock = self.log.now().unwrap_or_default();
        self.state().time().max(clock)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.state().settings().clone()
    }

    pub fn limit(&self, limit: Limit) -> u64 {
        self.state().settings().value(limit)
    }

    /// Gives the requests under way the reason to fail with.
    pub fn abandon(&self, reason: Outage) {
        *self.abandoned.write() = Some(reason);
    }

    pub fn abandoned(&self) -> Option<Error> {
        self.abandoned.read().clone().map(Error::Unavailable)
    }

    /// The likeliest reason why a deadline passed.
    pub fn late(&self) -> Error {
        self.abandoned().unwrap_or_else(|| {
            let Outage { code, cause } = self.log.outage().unwrap_or_else(|| Outage {
                code: Limit::DecisionTimeoutMs.name(),
                cause: "no answer came within the limit decision_timeout_ms".into(),
            });
            Error::Unavailable(Outage { code, cause: format!("{cause}; send the same request again") })
        })
    }

    /// For a name that an administrator gives.
    pub fn check_name(&self, what: &str, name: &str) -> Result<(), Error> {
        let bytes_max = self.limit(Limit::NameBytes);
        match name.len() as u64 {
            0 => Err(Error::Malformed(format!("`{what}` is empty"))),
            bytes if bytes > bytes_max => {
                Err(mitr_gate::Error::OverLimit(Limit::NameBytes, bytes_max).into())
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn run_long<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        elsewhere(|job| self.host.run_long(job), work).await
    }
}

/// Hands `work` to `run`, and waits for its result. Work that nobody waits for any more is skipped.
pub(crate) async fn elsewhere<T: Send + 'static>(
    run: impl FnOnce(Job),
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let (reply, answer) = oneshot::channel();
    run(Box::new(move || {
        if !reply.is_closed() {
            let _ = reply.send(work());
        }
    }));
    answer.await.map_err(|_| Error::internal("the work on this request failed; see the node's log"))?
}
