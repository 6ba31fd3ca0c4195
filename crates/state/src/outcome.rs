use std::sync::Arc;

use mitr_format::Tier;
use serde::{Deserialize, Serialize};

use crate::{HoldId, Limit, Proof};

/// What applying a command gave. It travels from the leader to the node that proposed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// A guard failed and nothing was written: catch up and decide again.
    Stale,
    Rejected(Rejection),
    Decided(Decided),
    /// `dropped` names the limit that kept some of the result's facts from being stored.
    Reported {
        receipt: Receipt,
        dropped: Option<Limit>,
    },
    Changed(Receipt),
    Probed(u64),
}

impl Outcome {
    pub fn encode(&self) -> Result<Vec<u8>, postcard::Error> {
        postcard::to_extend(self, Vec::with_capacity(160))
    }

    pub fn decode(bytes: &[u8]) -> Result<Outcome, postcard::Error> {
        postcard::from_bytes(bytes)
    }
}

/// Why a command that was not stale wrote nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Rejection {
    #[error("this id was already used for another call; make a fresh id for each attempt")]
    IdReused,
    #[error("no call of yours has this id, or the id has expired")]
    UnknownId,
    #[error("the call with this id did not proceed, so there is nothing to report")]
    DidNotProceed,
    #[error("the call with this id was already reported")]
    AlreadyReported,
    #[error("the limit {} is reached", .0.name())]
    Full(Limit),
}

/// Where a record stands in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub seq: u64,
    pub sha256: [u8; 32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

/// All that an answer to a call needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decided {
    pub receipt: Receipt,
    pub verdict: Verdict,
    pub proceed: bool,
    pub repeated: bool,
    pub tier: Tier,
    pub proof: Proof,
    /// The hash of the policy that decided.
    pub policy: Arc<str>,
    /// Which refusal in a row this is, from 1; 0 for an allow or a hold.
    pub round: u32,
    pub rounds_max: u32,
    pub hold: Option<HoldId>,
    /// [`crate::Decision::retry_of`] and [`crate::Decision::args`].
    pub retry_of: Option<Arc<str>>,
    pub args: Option<Arc<str>>,
}
