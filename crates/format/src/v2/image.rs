//! The replicated state. Whatever can grow is shared between copies, so a snapshot is taken in a moment.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use imbl::{HashMap, OrdMap, OrdSet};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::candidate::Candidate;
use super::change::{Change, Erased, HeldChange, StoredPolicy};
use super::command::{BudgetName, HeldCall, Spend};
use super::list::{Draft, List};
use crate::common::*;
use crate::{Amount, Digest, FactKey, HoldId, SessionKey, Settings, Tier, Time};

/// The state at one moment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Image {
    pub live: Live,
    pub attempts: Recent<Attempt>,
}

/// All but the recent ids.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Live {
    /// The latest time that a command carried.
    pub time: Time,
    /// The number of records written, which is the next one's `seq`.
    pub size: u64,
    pub last_revision: u64,
    pub revisions: Revisions,
    pub cluster: Cluster,
    pub members: BTreeMap<String, Member>,
    /// The `seq` of the record that last changed the members.
    pub members_seq: u64,
    pub settings: Arc<Settings>,
    pub policy: Option<Arc<StoredPolicy>>,
    /// The hash of each policy, by the `seq` that activated it.
    pub policy_hashes: OrdMap<u64, Arc<str>>,
    pub callers: OrdMap<String, (Arc<Caller>, Revision)>,
    pub caller_names: OrdMap<[u8; 32], String>,
    pub freezes: OrdMap<Scope, Freeze>,
    pub notes: OrdMap<String, (Arc<str>, Revision)>,
    /// Those that hold anything.
    pub agents: OrdMap<String, Agent>,
    /// The sum of [`Agent::bytes`].
    pub bytes: u64,
    pub budgets: OrdMap<Digest, Usage>,
    /// Each budget that has keys, with their number, by its [`Usage::budget`].
    pub budget_keys: OrdMap<u64, (BudgetName, u64)>,
    pub holds: OrdMap<HoldId, Hold>,
    pub hold_for: OrdMap<Digest, HoldId>,
    pub timers: OrdSet<(Time, Timer)>,
    pub lists: OrdMap<String, List>,
    pub drafts: OrdMap<String, Draft>,
    pub candidate: Option<Candidate>,
    /// By `seq`. They are kept for good, since a node that was away must still carry them out.
    pub erasures: OrdMap<u64, Erased>,
    /// Kept only at version 1. Release 0.1 hashes its sessions in this order when it compares replicas, so a
    /// snapshot with another order would make its node stop as diverged.
    #[serde(skip)]
    pub session_order: Arc<IndexSet<SessionKey>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Agent {
    /// Each call looks here several times, so it is hashed. Its order differs between replicas.
    pub sessions: HashMap<String, Arc<Session>>,
    pub holds: u64,
    /// What counts against `agent_bytes`. Version 1 counts nothing.
    pub bytes: u64,
    /// How many of its sessions are [`Session::freed`].
    pub freed: u64,
}

impl Agent {
    /// Those that count against `agent_sessions_max`.
    pub fn counted_sessions(&self) -> u64 {
        self.sessions.len() as u64 - self.freed
    }
}

/// Made only when there is something to keep: a fact, a taint, a refusal or a hold.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Session {
    pub last_call: Time,
    /// The latest end of a hold that it queued.
    pub held_until: Time,
    /// When its one timer is due.
    pub due: Time,
    pub tainted: bool,
    pub streaks: BTreeMap<String, Streak>,
    pub collections: BTreeMap<String, Arc<Collection>>,
    pub fact_bytes: usize,
    /// Its part of [`Agent::bytes`].
    pub bytes: u64,
    /// An administrator took its facts, and it does not count against `agent_sessions_max` until it learns more.
    pub freed: bool,
    /// The decision that tainted it, if no other did.
    pub tainted_only_by: Option<u64>,
    /// The decision that tainted it first, and its tool.
    pub first_taint: Option<(u64, Arc<str>)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Collection {
    pub revision: Revision,
    /// The decision that last erased it whole. Earlier ones teach it nothing.
    pub erased_by: u64,
    pub facts: BTreeMap<String, Fact>,
    /// It lacks facts that it should have, though it was never erased whole.
    pub lost_some: bool,
}

impl Collection {
    /// Whether a key that it lacks may have been taught all the same.
    pub fn is_incomplete(&self) -> bool {
        self.lost_some || self.erased_by > 0
    }
}

/// A fact with no value stays, so that a slower report of an earlier decision cannot bring one back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fact {
    pub value: Option<Arc<str>>,
    pub decision: u64,
    pub expires: Time,
    pub revision: Revision,
    /// It has no value because that is not known, rather than because the key is absent.
    pub unknown: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Usage {
    pub used: Amount,
    /// What was spent, by the time at which it stops counting, earliest first.
    pub parts: VecDeque<(Time, Amount)>,
    /// A hash of its budget's name and window. It is 0 until the key is spent from at version 2.
    pub budget: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub id: HoldId,
    pub session: SessionKey,
    pub tool: String,
    pub call: Arc<HeldCall>,
    pub created: Time,
    pub expires: Time,
    /// One for each signer whose token is still valid: revoking a token removes its signatures.
    pub signatures: Vec<Signature>,
    pub revision: Revision,
    /// The id of the key that each signer signed with, if any.
    pub keys: BTreeMap<String, String>,
    /// What the call asked of its budgets when it was queued.
    pub spends: Vec<Spend>,
    /// What waits, if it is no call. The session's agent is then the caller who asked.
    pub change: Option<Arc<HeldChange>>,
    /// The voters whose keys signed that change.
    pub by_nodes: Vec<Signature>,
    /// They are a majority.
    pub is_recovered: bool,
}

impl Hold {
    /// Whether it has the signatures that it was queued for.
    pub fn is_ready(&self) -> bool {
        self.call.needs.are_met_by(self.signatures.iter().map(|signature| signature.role.as_deref()))
            || self.is_recovered
    }

    /// Takes the signature that a change carries. A signer counts once.
    pub fn add(&mut self, signed: Change, time: Time) {
        let (signer, role, key) = match signed {
            Change::Sign { signer, role, .. } => (signer, role, None),
            Change::SignWithKey { signer, role, key, .. } => (signer, role, Some(key)),
            Change::Approve { admin, key, .. } => (admin, Some(HeldChange::ROLE.into()), key),
            Change::Recover { node, completes, .. } => {
                self.is_recovered |= completes;
                return self.by_nodes.push(Signature { signer: node, role: Some("node".into()), time });
            }
            _ => return,
        };
        self.keys.extend(key.map(|key| (signer.clone(), key)));
        if !self.is_signed_by(&signer) {
            self.signatures.push(Signature { signer, role, time });
        }
    }

    pub fn is_signed_by(&self, signer: &str) -> bool {
        self.signatures.iter().any(|signature| signature.signer == signer)
    }
}

/// What is kept of one decided call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub identity: Identity,
    pub receipt: Receipt,
    pub session: Box<str>,
    pub tool: Box<str>,
    pub tier: Tier,
    pub proceed: bool,
    pub reported: bool,
    pub time: Time,
    pub verdict: Verdict,
    pub proof: Proof,
    pub extra: Option<Box<Extra>>,
}

/// What few calls have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Extra {
    pub round: u32,
    pub hold: Option<HoldId>,
    pub retry_of: Option<Arc<str>>,
    pub args: Option<Arc<str>>,
    /// [`crate::Decision::context`].
    pub context: Option<Arc<str>>,
    pub refunds: Vec<Refund>,
    /// What a failure gives back to [`Candidate::budgets`].
    pub candidate_refunds: Vec<Refund>,
    /// The facts that it forgot and the hold that it used up, kept until its report so that it can be judged again.
    pub forgot: Vec<(FactKey, Arc<str>)>,
    pub used_hold: Option<Box<Hold>>,
    /// The agent whose [`Agent::bytes`] count all this, if it is large.
    pub owner: Option<Box<str>>,
    /// Whose call it is, so that an erasure finds it. Version 1 did not keep that.
    pub agent: Option<Box<str>>,
}
