//! Stored types that all versions share. An enum here may gain variants at its end, which only later versions write.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Amount, Digest, FactKey, HoldId, Limit, SessionKey, Time};

/// The end of a journal: all that is needed to continue it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub records: u64,
    pub bytes: u64,
    pub sha256: [u8; 32],
    pub streebog256: [u8; 32],
    pub time: Time,
    pub tree_size: u64,
    /// The roots of the tree's complete subtrees, largest first.
    pub peaks: Vec<[u8; 32]>,
}

/// What a proposal was decided from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basis {
    pub guards: Vec<(Key, Revision)>,
    /// Budget use that must be exactly as read.
    pub uses: Vec<(Digest, Amount)>,
    /// The proposal is valid when `from <= time < until`.
    pub from: Time,
    pub until: Time,
}

impl Basis {
    /// For a change that depends on nothing, such as the first records of a cluster.
    pub fn unconditional() -> Basis {
        Basis { guards: Vec::new(), uses: Vec::new(), from: Time(i64::MIN), until: Time::NEVER }
    }
}

/// A part of the state that can be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Policy,
    Settings,
    Members,
    Freezes,
    Caller(String),
    Callers,
    Note(String),
    Taint(SessionKey),
    Halt(SessionKey, String),
    Fact(SessionKey, FactKey),
    Collection(SessionKey, String),
    Hold(HoldId),
    HoldFor(Digest),
    /// Who has the name, whatever their tokens and keys.
    Holder(String),
    List(String),
    Draft(String),
}

/// Differs whenever the value under a [`Key`] does. Zero stands for absence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revision(pub u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Revisions {
    pub policy: Revision,
    pub settings: Revision,
    pub members: Revision,
    pub freezes: Revision,
    pub callers: Revision,
}

/// Keyed hashes that name a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Of the agent and the id.
    pub request: Digest,
    /// Of all else in the request. With a known id, another value here is an id reused.
    pub call: Digest,
    /// Of the tool and the arguments. A report must match it.
    pub fingerprint: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Proof {
    Matrix,
    Unsat,
    Sat,
    Unknown,
    /// Cites the `seq` of the proved call.
    Cache(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Deny,
    Hold,
    Halt,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Allow => "allow",
            Verdict::Deny => "deny",
            Verdict::Hold => "hold",
            Verdict::Halt => "halt",
        }
    }
}

/// Where a record stands in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub seq: u64,
    pub sha256: [u8; 32],
}

/// Why a command that was not stale wrote nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejection {
    IdReused,
    UnknownId,
    DidNotProceed,
    AlreadyReported,
    Full(Limit),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Window {
    /// A calendar window that ends at this time, unless one is open already: that keeps its end.
    Until(Time),
    Rolling(Duration),
    /// Each spend moves the end of all earlier ones to `taint_s` after it.
    Session,
    Forever,
}

/// A spend that a failure gives back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refund {
    pub key: Digest,
    pub until: Time,
    pub amount: Amount,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cluster {
    pub id: String,
    /// The first line of its checkpoints. A restore starts a new one.
    pub origin: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The Ed25519 public key that signs its checkpoints.
    pub key: [u8; 32],
    pub voter: bool,
    /// It becomes a voter once it has caught up.
    pub joining_voters: bool,
    /// It stays listed, so that its name is never used again.
    pub removed: bool,
    /// Where its peers first look for it.
    pub address: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallerKind {
    Agent,
    Signer,
    Auditor,
    Admin,
}

impl CallerKind {
    pub const ALL: &[CallerKind] =
        &[CallerKind::Agent, CallerKind::Signer, CallerKind::Auditor, CallerKind::Admin];

    pub fn name(self) -> &'static str {
        match self {
            CallerKind::Agent => "agent",
            CallerKind::Signer => "signer",
            CallerKind::Auditor => "auditor",
            CallerKind::Admin => "admin",
        }
    }
}

/// What a freeze stops.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Scope {
    All,
    Agent(String),
    Tool(String),
}

/// Kept when lifted, since a repeated call must know of any freeze since its decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Freeze {
    pub on: bool,
    pub seq: u64,
}

/// A session's refusals in a row of one tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Streak {
    pub round: u32,
    pub last: Option<u64>,
    pub halted_until: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub signer: String,
    pub role: Option<String>,
    pub time: Time,
}

/// A reminder to look at something. It may have been extended or removed since.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Timer {
    Session(SessionKey),
    Halt(SessionKey, String),
    Fact(SessionKey, FactKey),
    Budget(Digest),
    Hold(HoldId),
}

/// The recent calls by position, counted from the cluster's first.
///
/// A busy cluster keeps millions, so they lie in shared chunks that a snapshot need not copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recent<A> {
    pub chunks: VecDeque<Arc<Vec<A>>>,
    pub first: u64,
    /// Earlier calls can no longer proceed, and have lost their `args`.
    pub first_fresh: u64,
    pub end: u64,
}

impl<A> Recent<A> {
    /// The calls in one chunk.
    pub const CHUNK: u64 = 1024;
}

impl<A> Default for Recent<A> {
    fn default() -> Self {
        Recent { chunks: VecDeque::new(), first: 0, first_fresh: 0, end: 0 }
    }
}
