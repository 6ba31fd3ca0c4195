//! What a node proposes.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::candidate::Comparison;
use super::change::{Change, Notes};
use super::list::ListEdit;
use crate::record::Fields;
use crate::{
    Amount, Basis, Digest, FactKey, HoldId, Identity, Needs, Proof, SessionKey, Tier, Version, Window,
};

/// An action, and what must still be true for it to take effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub basis: Basis,
    pub action: Action,
}

impl Proposal {
    /// The version that it takes the cluster to, and so is written in.
    pub fn moves_to(&self) -> Option<Version> {
        match &self.action {
            Action::Change { change: Change::Upgrade { settings, .. }, .. } => Some(settings.version()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Writes a `decision` record, unless its id is known: then it is a repeat.
    Decide(Box<Decision>),
    /// Gives the first answer to a known id again, and writes nothing.
    Repeat { agent: String, identity: Identity },
    /// Writes an `outcome` record.
    Report(Report),
    /// Writes a record of the change's kind.
    Change { change: Change, fields: Fields },
    /// Writes nothing. The replicas compare their states at this position, and its number tells it from others.
    Probe(u64),
    /// Sets notes, such as a task's cursor, and writes nothing.
    Mark(Notes),
    /// Changes a list's draft, and writes nothing.
    Draft(ListEdit),
}

/// A node's ruling on a call, with its effects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub identity: Identity,
    pub session: SessionKey,
    pub tool: String,
    pub tier: Tier,
    pub proof: Proof,
    pub ruling: Ruling,
    /// The open hold that the call was judged with.
    pub hold: Option<HoldId>,
    /// Checked always, and spent only if the call proceeds.
    pub spends: Vec<Spend>,
    /// These two take effect only if the call proceeds.
    pub taints: bool,
    pub forgets: Vec<FactKey>,
    /// Its tool is in shadow mode, so a full budget does not stop it.
    pub shadow: bool,
    /// Whether its result will teach facts. The session is then made now, while a cap can still refuse.
    pub teaches: bool,
    /// The call's context as JSON, if its report will need it.
    pub context: Option<Arc<str>>,
    /// For a refusal or a hold: the advice, as JSON. It is kept with the id, so it should be a few kilobytes at most.
    pub retry_of: Option<Arc<str>>,
    /// The arguments to run, as JSON, if they are not the ones that the request carried.
    pub args: Option<Arc<str>>,
    /// It never bears on the rest.
    pub comparison: Option<Box<Comparison>>,
    /// A [`crate::record::Judged`].
    pub receipt: Fields,
    /// What its record has only the hash of.
    pub texts: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ruling {
    /// Uses up [`Decision::hold`].
    Allow,
    /// The state counts the round and picks `deny` or `halt`. Also the ruling on a call that only a halt stops.
    Refuse,
    /// Shadow mode: `deny` is recorded, no round is counted, and the call proceeds.
    Observe,
    /// `deny`, with no round counted: under a freeze, for a tool that never halts, or before the user is asked.
    Stop,
    /// Opens a hold.
    Queue(HeldCall),
    /// [`Decision::hold`] still lacks signatures.
    Wait,
}

impl Ruling {
    pub fn proceeds(&self) -> bool {
        matches!(self, Ruling::Allow | Ruling::Observe)
    }
}

/// A call that waits for signatures. The texts are JSON, as the agent sent them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldCall {
    /// Covers the agent, tool, arguments and context, so that the same call finds its hold again.
    pub key: Digest,
    pub args: String,
    pub context: String,
    /// The tool's own tier.
    pub tier: Tier,
    pub needs: Needs,
    /// The failed rules, as the JSON list `retry_of.violated`.
    pub violated: String,
    pub expires_after: Duration,
    /// Where each of its targets came from, as a JSON list. It is empty if its tool has none.
    pub targets: String,
    /// What the agent says that the call is for.
    pub reason: String,
}

/// What a call asks of one budget.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spend {
    /// Covers the budget's name, its keys and their values, its window, and the session if it is per session.
    pub key: Digest,
    pub window: Window,
    /// Never negative.
    pub amount: Amount,
    pub limit: Amount,
    /// Whether `used + amount <= limit` held for the decider. It must be the same at commit.
    pub fits: bool,
    pub refund_failures: bool,
    pub budget: BudgetName,
}

/// A budget as the policy names it. Its use lasts for as long as both stay the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BudgetName {
    pub name: String,
    pub window: String,
}

/// What happened to a call that proceeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// [`Identity::request`].
    pub request: Digest,
    pub agent: String,
    /// A known failure, which a time-out or a cancellation is not.
    pub failed: bool,
    /// Applied in order.
    pub lessons: Vec<Lesson>,
    /// A [`crate::record::Reported`].
    pub fields: Fields,
    /// The keys of the budgets that keep their spend, since this is not a failure that they refund.
    pub withheld: Vec<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Lesson {
    /// `value` is JSON. `ttl` runs from the decision, since the result is no older than that.
    Remember {
        key: FactKey,
        value: Arc<str>,
        ttl: Option<Duration>,
    },
    Erase(FactKey),
    /// The result was lost. What the collection holds may be out of date, and it is incomplete from now on.
    EraseCollection(String),
    /// The key is there, and its value is not known.
    Unknown(FactKey),
    /// The collection keeps what it has, and is incomplete from now on.
    Incomplete(String),
}
