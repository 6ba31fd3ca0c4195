//! A policy that judges each call beside the active one. All that it keeps is here, and no decision reads any of it.

use std::collections::VecDeque;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::change::StoredPolicy;
use super::command::Spend;
use super::image::Usage;
use crate::{Digest, Time};

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub policy: Arc<StoredPolicy>,
    /// The `seq` of the record that started it, or of a later one that changed the active policy.
    pub since: u64,
    pub started: Time,
    pub compared: u64,
    pub differed: u64,
    /// Calls that were decided without it.
    pub skipped: u64,
    pub differences: OrdMap<Difference, Occurrences>,
    /// What it would have spent, where the active policy spent nothing.
    pub budgets: OrdMap<Digest, Usage>,
    pub timers: OrdSet<(Time, Digest)>,
}

/// What a policy's own rules make of a call, freezes and halts aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    Allow,
    /// It is refused in shadow mode, and so runs.
    Shadow,
    /// The agent's user is asked.
    Confirm,
    Hold,
    Deny,
    /// It hangs on facts that only the candidate would have remembered.
    Unknown,
}

impl Stance {
    pub fn name(self) -> &'static str {
        match self {
            Stance::Allow => "allow",
            Stance::Shadow => "shadow",
            Stance::Confirm => "confirm",
            Stance::Hold => "hold",
            Stance::Deny => "deny",
            Stance::Unknown => "unknown",
        }
    }
}

/// One way in which the two policies part. It holds only words of theirs, and none of a call's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Difference {
    /// A tool's name or glob.
    pub tool: String,
    pub active: Stance,
    pub candidate: Stance,
    /// The rules that fail under only one of them, or else all that fail.
    pub rules: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Occurrences {
    pub count: u64,
    /// The `seq` of the last few decisions, newest first.
    pub latest: VecDeque<u64>,
}

/// What the candidate made of a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// [`Candidate::since`].
    pub since: u64,
    pub difference: Option<Difference>,
    /// For [`Candidate::budgets`], if the call proceeds.
    pub spends: Vec<Spend>,
}
