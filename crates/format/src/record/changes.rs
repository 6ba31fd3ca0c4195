//! Records of lists and of a candidate policy, and what they add to a `decision`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fields::is_default;
use crate::Stance;

/// `list`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum ListChange {
    Load { name: String, keys: String, rows: u64, added: u64, removed: u64, hash: String },
    Drop { name: String },
}

/// The version of each list that a decision read. `None` is one that was unknown.
#[derive(Default, Serialize, Deserialize)]
pub struct ListsRead {
    #[serde(default, skip_serializing_if = "is_default")]
    pub lists: BTreeMap<String, Option<u64>>,
}

/// `candidate`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum CandidateChange {
    Start {
        name: String,
        hash: String,
        source: String,
        #[serde(default, skip_serializing_if = "is_default")]
        schemas: BTreeMap<String, String>,
    },
    Drop {
        name: String,
        hash: String,
    },
}

/// In a decision on which the candidate differed.
#[derive(Serialize, Deserialize)]
pub struct Differed {
    pub candidate: CandidateVerdict,
}

#[derive(Serialize, Deserialize)]
pub struct CandidateVerdict {
    pub policy: String,
    pub verdict: Stance,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: Vec<String>,
}

/// In a `policy` record that no `apply` made.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PolicyOrigin {
    #[serde(default, skip_serializing_if = "is_default")]
    pub promoted: bool,
    /// The `seq` of the earlier record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback_to: Option<u64>,
}
