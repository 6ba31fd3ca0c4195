//! What applying a command gave. It travels from the leader to the node that proposed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{HoldId, Limit, Proof, Receipt, Rejection, Tier, Verdict};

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
    Marked,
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
