//! What nodes ask each other beside Raft.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// New variants go at the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// The next piece of the journal's file.
    Journal { offset: u64, end: u64 },
    /// For the node around the replica.
    Node(Bytes),
    /// The preface of the peer's own records, if they start past this offset. Else nothing.
    Preface { past: u64 },
    /// The next piece of these records' detached texts, or nothing at their end.
    Texts { from: u64, end: u64 },
}

impl Question {
    pub fn encode(&self) -> Bytes {
        // Numbers and bytes always serialise.
        postcard::to_stdvec(self).unwrap_or_default().into()
    }
}
