use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::admin::Freeze;
use crate::budget::Usage;
use crate::expiry::Timer;
use crate::guard::Version;
use crate::requests::{Attempts, Requests};
use crate::session::Session;
use crate::{
    Action, Caller, Cluster, Command, Digest, Hold, HoldId, Member, Outcome, Receipt, Scope, SessionKey,
    Settings, StoredPolicy, Time,
};

/// Where records go.
pub trait Journal {
    /// Chains one record. `fields` is the text after its `kind`: `"a":1,"b":2`.
    fn append(&mut self, time: Time, kind: &str, fields: &str) -> Receipt;
}

/// One replica's copy of the state.
#[derive(Default)]
pub struct State {
    pub(crate) live: Live,
    pub(crate) requests: Requests,
}

/// All but the recent ids. Ordered maps make its encoding the same on every replica.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Live {
    pub time: Time,
    /// The number of records written, which is the next one's `seq`.
    pub size: u64,
    pub last_version: u64,
    pub versions: Versions,
    pub cluster: Cluster,
    pub members: BTreeMap<String, Member>,
    /// The `seq` of the record that last changed the members.
    pub members_seq: u64,
    pub settings: Arc<Settings>,
    pub policy: Option<Arc<StoredPolicy>>,
    /// The hash of each policy, by the `seq` that activated it.
    pub policy_hashes: BTreeMap<u64, Arc<str>>,
    pub callers: BTreeMap<String, (Arc<Caller>, Version)>,
    pub caller_names: BTreeMap<[u8; 32], String>,
    pub freezes: BTreeMap<Scope, Freeze>,
    pub notes: BTreeMap<String, (Arc<str>, Version)>,
    /// Each call looks here several times. Its order follows from the log, and a snapshot keeps it.
    pub sessions: IndexMap<SessionKey, Session>,
    pub session_counts: Counts,
    pub budgets: BTreeMap<Digest, Usage>,
    pub holds: BTreeMap<HoldId, Hold>,
    pub hold_for: BTreeMap<Digest, HoldId>,
    pub hold_counts: Counts,
    pub timers: BTreeSet<(Time, Timer)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Versions {
    pub policy: Version,
    pub settings: Version,
    pub members: Version,
    pub freezes: Version,
    pub callers: Version,
}

/// How many of something each agent has.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Counts(BTreeMap<String, u64>);

impl Counts {
    pub fn of(&self, agent: &str) -> u64 {
        self.0.get(agent).copied().unwrap_or(0)
    }

    pub fn add(&mut self, agent: &str) {
        *self.0.entry(agent.to_owned()).or_default() += 1;
    }

    pub fn remove(&mut self, agent: &str) {
        match self.0.get_mut(agent) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.0.remove(agent)),
        }
    }
}

/// The state at one moment, to be stored in a snapshot. Taking one shares the bulk rather than copying it.
#[derive(Serialize, Deserialize)]
pub struct Image {
    live: Live,
    attempts: Attempts,
}

impl From<Image> for State {
    fn from(image: Image) -> State {
        State { live: image.live, requests: Requests::from(image.attempts) }
    }
}

impl State {
    /// Applies a command that the leader stamped with `time`.
    pub fn apply(&mut self, time: Time, command: Command, journal: &mut dyn Journal) -> Outcome {
        let Command::V1(proposal) = command;
        self.advance(time);
        if !self.holds_true(&proposal.basis) {
            return Outcome::Stale;
        }
        let outcome = match proposal.action {
            Action::Decide(decision) => self.decide(*decision, journal),
            Action::Repeat { agent, identity } => self.repeat(&agent, &identity),
            Action::Report(report) => self.report(report, journal),
            Action::Change { change, fields } => Ok(self.change(change, &fields, journal)),
            Action::Probe(number) => Ok(Outcome::Probed(number)),
        };
        outcome.unwrap_or_else(Outcome::Rejected)
    }

    pub fn image(&self) -> Image {
        Image { live: self.live.clone(), attempts: self.requests.attempts.clone() }
    }

    /// All but the recent ids, as bytes that are equal on replicas at the same log position.
    pub fn encode_live(&self) -> Result<Vec<u8>, postcard::Error> {
        postcard::to_stdvec(&self.live)
    }

    /// The latest time that a command carried.
    pub fn time(&self) -> Time {
        self.live.time
    }

    /// The number of records in the journal.
    pub fn size(&self) -> u64 {
        self.live.size
    }

    pub(crate) fn write(&mut self, journal: &mut dyn Journal, kind: &str, fields: &str) -> Receipt {
        self.live.size += 1;
        journal.append(self.live.time, kind, fields)
    }
}

impl Live {
    pub fn next_version(&mut self) -> Version {
        self.last_version += 1;
        Version(self.last_version)
    }
}
