//! Version 1 of commands, outcomes and the state, as release 0.1 stored them. Never change this file.
//!
//! A field means what its namesake in the latest version means. `fields`, `receipt` and `needs` hold JSON text.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::{Amount, Digest, FactKey, HoldId, Limit, SessionKey, Settings, Tier, Time};

#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub basis: Basis,
    pub action: Action,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Action {
    Decide(Box<Decision>),
    Repeat { agent: String, identity: Identity },
    Report(Report),
    Change { change: Change, fields: String },
    Probe(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub identity: Identity,
    pub session: SessionKey,
    pub tool: String,
    pub tier: Tier,
    pub proof: Proof,
    pub ruling: Ruling,
    pub hold: Option<HoldId>,
    pub spends: Vec<Spend>,
    pub taints: bool,
    pub forgets: Vec<FactKey>,
    pub teaches: bool,
    pub context: Option<Arc<str>>,
    pub retry_of: Option<Arc<str>>,
    pub args: Option<Arc<str>>,
    pub receipt: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Ruling {
    Allow,
    Refuse,
    Observe,
    Stop,
    Queue(HeldCall),
    Wait,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HeldCall {
    pub key: Digest,
    pub args: String,
    pub context: String,
    pub tier: Tier,
    pub needs: String,
    pub violated: String,
    pub expires_after: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Spend {
    pub key: Digest,
    pub window: Window,
    pub amount: Amount,
    pub limit: Amount,
    pub fits: bool,
    pub refund_failures: bool,
    pub fields: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub request: Digest,
    pub agent: String,
    pub failed: bool,
    pub lessons: Vec<Lesson>,
    pub fields: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Lesson {
    Remember { key: FactKey, value: Arc<str>, ttl: Option<Duration> },
    Erase(FactKey),
    EraseCollection(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Change {
    Genesis { cluster: Cluster, members: BTreeMap<String, Member> },
    Restore { cluster: Cluster, members: BTreeMap<String, Member> },
    Member { name: String, member: Member },
    Settings(Settings),
    Policy(StoredPolicy),
    CreateCaller(Caller),
    RevokeCaller(String),
    Freeze { scope: Scope, on: bool },
    Release { agent: String, session: Option<String>, tool: Option<String> },
    Sign { hold: HoldId, signer: String, role: Option<String> },
    CloseHold(HoldId),
    Note { kind: String, set: Vec<(String, Option<String>)> },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredPolicy {
    pub name: String,
    pub hash: String,
    pub bundle: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    pub name: String,
    pub label: String,
    pub kind: CallerKind,
    pub attrs: String,
    pub token_sha256: [u8; 32],
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Outcome {
    Stale,
    Rejected(Rejection),
    Decided(Decided),
    Reported { receipt: Receipt, dropped: Option<Limit> },
    Changed(Receipt),
    Probed(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decided {
    pub receipt: Receipt,
    pub verdict: Verdict,
    pub proceed: bool,
    pub repeated: bool,
    pub tier: Tier,
    pub proof: Proof,
    pub policy: Arc<str>,
    pub round: u32,
    pub rounds_max: u32,
    pub hold: Option<HoldId>,
    pub retry_of: Option<Arc<str>>,
    pub args: Option<Arc<str>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Image {
    pub live: Live,
    pub attempts: Recent<Attempt>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Live {
    pub time: Time,
    pub size: u64,
    pub last_revision: u64,
    pub revisions: Revisions,
    pub cluster: Cluster,
    pub members: BTreeMap<String, Member>,
    pub members_seq: u64,
    pub settings: Arc<Settings>,
    pub policy: Option<Arc<StoredPolicy>>,
    pub policy_hashes: BTreeMap<u64, Arc<str>>,
    pub callers: BTreeMap<String, (Arc<Caller>, Revision)>,
    pub caller_names: BTreeMap<[u8; 32], String>,
    pub freezes: BTreeMap<Scope, Freeze>,
    pub notes: BTreeMap<String, (Arc<str>, Revision)>,
    pub sessions: Vec<(SessionKey, Session)>,
    pub session_counts: BTreeMap<String, u64>,
    pub budgets: BTreeMap<Digest, Usage>,
    pub holds: BTreeMap<HoldId, Hold>,
    pub hold_for: BTreeMap<Digest, HoldId>,
    pub hold_counts: BTreeMap<String, u64>,
    pub timers: BTreeSet<(Time, Timer)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub last_call: Time,
    pub held_until: Time,
    pub due: Time,
    pub tainted: bool,
    pub streaks: BTreeMap<String, Streak>,
    pub collections: BTreeMap<String, Arc<Collection>>,
    pub fact_bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Collection {
    pub revision: Revision,
    pub erased_by: u64,
    pub facts: BTreeMap<String, Fact>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fact {
    pub value: Option<Arc<str>>,
    pub decision: u64,
    pub expires: Time,
    pub revision: Revision,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Usage {
    pub used: Amount,
    pub parts: VecDeque<(Time, Amount)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    pub id: HoldId,
    pub session: SessionKey,
    pub tool: String,
    pub call: Arc<HeldCall>,
    pub created: Time,
    pub expires: Time,
    pub signatures: Vec<Signature>,
    pub revision: Revision,
}

#[derive(Clone, Serialize, Deserialize)]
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Extra {
    pub round: u32,
    pub hold: Option<HoldId>,
    pub retry_of: Option<Arc<str>>,
    pub args: Option<Arc<str>>,
    pub context: Option<Arc<str>>,
    pub refunds: Vec<Refund>,
}
