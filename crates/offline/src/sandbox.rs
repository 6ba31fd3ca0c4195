//! The engine in one process, with no network, no files and a clock that is set by hand.

use std::sync::Arc;

use jiff::Timestamp;
use mitr_engine::act::Act;
use mitr_engine::{Engine, Error, Inline};
use mitr_format::{Action, Basis, Caller, CallerKind, Decided, HoldId, Limit, Proposal, Settings, Time};
use mitr_gate::{Loaded, Reported, ToolCall};
use tokio::runtime::{Builder, Runtime};

use crate::memory_log::MemoryLog;

const NAME: &str = "offline";
/// Far above a node's, so that a busy machine changes no verdict.
const PATIENCE: [(Limit, u64); 2] = [(Limit::SolverTimeoutMs, 30_000), (Limit::DecisionTimeoutMs, 60_000)];

pub struct Sandbox {
    engine: Arc<Engine>,
    log: Arc<MemoryLog>,
    loaded: Arc<Loaded>,
    runtime: Runtime,
}

impl Sandbox {
    pub fn new(loaded: impl Into<Arc<Loaded>>, now: Timestamp) -> anyhow::Result<Sandbox> {
        let (log, loaded) = (Arc::new(MemoryLog::default()), loaded.into());
        let engine = Engine::new(NAME, NAME.as_bytes(), log.clone(), Arc::new(Inline));
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let mut sandbox = Sandbox { engine, log, loaded: loaded.clone(), runtime };
        sandbox.advance_to(now)?;
        sandbox.commit(Act::settings(Settings::latest()))?;
        sandbox.set(&PATIENCE)?;
        sandbox.activate(loaded)?;
        Ok(sandbox)
    }

    /// Runs any of the engine's operations to its end.
    pub fn run<T>(&self, operation: impl AsyncFnOnce(&Arc<Engine>) -> T) -> T {
        self.runtime.block_on(operation(&self.engine))
    }

    /// Does the work, and then takes back all that it did. It must not change the policy.
    pub fn undoing<T>(&self, work: impl FnOnce() -> T) -> T {
        self.log.undoing(work)
    }

    /// Commits a change with no check.
    pub fn commit(&self, act: Act) -> Result<(), Error> {
        self.run(async |engine| engine.commit(act.unconditional()).await)
    }

    pub fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    pub fn activate(&mut self, loaded: impl Into<Arc<Loaded>>) -> Result<(), Error> {
        self.loaded = loaded.into();
        self.run(async |engine| engine.activate(NAME, self.loaded.clone()).await)
    }

    pub fn set(&self, values: &[(Limit, u64)]) -> Result<(), Error> {
        let mut settings = Settings::clone(&self.engine.settings());
        values
            .iter()
            .try_for_each(|(limit, value)| settings.set(*limit, *value))
            .map_err(Error::Malformed)?;
        self.commit(Act::settings(settings))
    }

    pub fn now(&self) -> Timestamp {
        mitr_gate::timestamp(self.engine.now())
    }

    /// Moves the clock on, and lets things expire. It never goes back.
    pub fn advance_to(&self, time: Timestamp) -> Result<(), Error> {
        *self.log.now.lock() = Time(time.as_microsecond());
        let tick = Proposal { basis: Basis::unconditional(), action: Action::Probe(0) };
        self.run(async |engine| engine.commit(tick).await)
    }

    /// Makes a caller, or gives it other attributes. An agent may confirm.
    pub fn admit(&self, name: &str, kind: CallerKind, attrs: &str) -> Result<(), Error> {
        let label = self.engine.gate().label(name).into_owned();
        let caller = Caller::new(name.to_owned(), label, kind, attrs.to_owned(), [0; 32]);
        self.commit(Act::caller(Caller { may_confirm: kind == CallerKind::Agent, ..caller })?)
    }

    pub fn caller(&self, name: &str) -> Result<Arc<Caller>, Error> {
        self.engine.peek().caller(name).ok_or(Error::NoSuchCaller)
    }

    pub fn decide(&self, agent: &str, call: &ToolCall) -> Result<Decided, Error> {
        self.run(async |engine| engine.decide(&self.caller(agent)?, &Arc::new(call.clone())).await)
    }

    /// A result that a limit keeps from being remembered is no error here, since its report is recorded.
    pub fn report(&self, agent: &str, reported: &Reported) -> Result<(), Error> {
        match self.run(async |engine| engine.report(&self.caller(agent)?, reported.clone()).await) {
            Ok(_) | Err(Error::NotKept(..)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub fn sign(&self, signer: &str, hold: HoldId) -> Result<(), Error> {
        self.run(async |engine| engine.sign(&*self.caller(signer)?, hold).await.map(drop))
    }

    /// The members of the last record, as a JSON object.
    pub fn last_record(&self) -> String {
        format!("{{{}}}", self.log.records.lock().last.as_str())
    }
}
