//! A gate and its state in one process, with no network and a clock that is set by hand.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mitr_solver::Prover;
use mitr_state::{
    Action, Caller, CallerKind, Change, Decided, HoldId, Journal, Outcome, Receipt, Rejection, State, Time,
    View,
};
use parking_lot::RwLock;
use serde_json::Value as Json;

use crate::{Call, Error, Gate, Loaded, Reported, Step};

/// Far above a node's, so that a busy machine changes no verdict.
const SOLVER_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Driver {
    gate: Gate,
    loaded: Arc<Loaded>,
    prover: Prover,
    state: RwLock<State>,
    records: Records,
    now: Time,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DriverError {
    #[error(transparent)]
    Request(#[from] Error),
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("there is no such caller")]
    NoSuchCaller,
    #[error("`may_sign` does not let this signer sign this call")]
    MayNotSign,
    #[error("the state did not take the proposal")]
    Stale,
}

/// Keeps only the last record.
#[derive(Default)]
struct Records {
    count: u64,
    last: String,
}

impl Driver {
    pub fn new(loaded: impl Into<Arc<Loaded>>, now: Timestamp) -> Self {
        let loaded = loaded.into();
        let (gate, prover) = (Gate::new("offline", b"offline"), Prover::new(SOLVER_TIMEOUT));
        let stored = loaded.stored();
        let mut driver = Self {
            gate,
            loaded,
            prover,
            state: RwLock::default(),
            records: Records::default(),
            now: Time(now.as_microsecond()),
        };
        driver.change(Change::Policy(stored));
        driver
    }

    pub fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    pub fn activate(&mut self, loaded: Loaded) {
        self.change(Change::Policy(loaded.stored()));
        self.loaded = loaded.into();
    }

    pub fn now(&self) -> Timestamp {
        crate::sight::timestamp(self.now)
    }

    /// Moves the clock on, and lets things expire. It never goes back.
    pub fn advance_to(&mut self, time: Timestamp) {
        self.now = self.now.max(Time(time.as_microsecond()));
        self.change(Change::Note { kind: "clock".into(), set: Vec::new() });
    }

    /// Makes a caller, or gives it other attributes.
    pub fn admit(&mut self, name: &str, kind: CallerKind, attrs: &str) {
        let (name, label, attrs) = (name.to_owned(), self.gate.label(name).into_owned(), attrs.to_owned());
        self.change(Change::CreateCaller(Caller { name, label, kind, attrs, token_sha256: [0; 32] }));
    }

    pub fn change(&mut self, change: Change) {
        let command = View::new(&self.state, self.now, Time::NEVER)
            .propose(Action::Change { change, fields: String::new() });
        self.state.write().apply(self.now, command, &mut self.records);
    }

    /// As a node does, it first tries without a prover.
    pub fn decide(&mut self, agent: &str, call: &Call) -> Result<Decided, DriverError> {
        for prover in [None, Some(&mut self.prover)] {
            let mut view = View::new(&self.state, self.now, Time::NEVER);
            let agent = caller(&mut view, agent)?;
            let Step::Propose(action, ticket) =
                self.gate.decide(&self.loaded, &mut view, &agent, call, prover)?
            else {
                continue;
            };
            let command = view.propose(action);
            if let Outcome::Decided(decided) =
                taken(self.state.write().apply(self.now, command, &mut self.records))?
            {
                self.loaded.committed(ticket, &decided);
                return Ok(decided);
            }
        }
        Err(DriverError::Stale)
    }

    pub fn report(&mut self, agent: &str, reported: &Reported) -> Result<(), DriverError> {
        let mut view = View::new(&self.state, self.now, Time::NEVER);
        let agent = caller(&mut view, agent)?;
        let action = self.gate.report(&self.loaded, &mut view, &agent, reported)?;
        let command = view.propose(action);
        taken(self.state.write().apply(self.now, command, &mut self.records)).map(drop)
    }

    pub fn sign(&mut self, signer: &str, id: HoldId) -> Result<(), DriverError> {
        let mut view = View::new(&self.state, self.now, Time::NEVER);
        let (signer, hold) = (caller(&mut view, signer)?, view.hold(id).ok_or(Error::NoSuchHold)?);
        if !self.loaded.may_sign(&signer, &hold, &*caller(&mut view, &hold.session.agent)?, self.now) {
            return Err(DriverError::MayNotSign);
        }
        let role = self.loaded.attributes(&signer)?.get("role").and_then(Json::as_str).map(str::to_owned);
        self.change(Change::Sign { hold: id, signer: signer.name.clone(), role });
        Ok(())
    }

    /// The fields of the last record, as a JSON object.
    pub fn last_record(&self) -> String {
        format!("{{{}}}", self.records.last)
    }
}

fn caller(view: &mut View<'_>, name: &str) -> Result<Arc<Caller>, DriverError> {
    view.caller(name).ok_or(DriverError::NoSuchCaller)
}

fn taken(outcome: Outcome) -> Result<Outcome, DriverError> {
    match outcome {
        Outcome::Stale => Err(DriverError::Stale),
        Outcome::Rejected(rejection) => Err(rejection.into()),
        other => Ok(other),
    }
}

impl Journal for Records {
    fn append(&mut self, _: Time, _: &str, fields: &str) -> Receipt {
        fields.clone_into(&mut self.last);
        self.count += 1;
        Receipt { seq: self.count - 1, sha256: [0; 32] }
    }
}
