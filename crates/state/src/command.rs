use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Basis, Change, Decision, Identity, Report};

/// What the Raft log holds. The variant is the format's version: a change in a command's layout or
/// meaning adds a variant, and the old ones stay.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    V1(Proposal),
}

impl Command {
    /// The newest command version that this build applies.
    pub const VERSION: u64 = 1;

    pub fn encode(&self) -> Result<Vec<u8>, postcard::Error> {
        postcard::to_extend(self, Vec::with_capacity(1024))
    }

    pub fn decode(bytes: &[u8]) -> Result<Command, postcard::Error> {
        postcard::from_bytes(bytes)
    }
}

/// An action, and what must still be true for it to take effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub basis: Basis,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Writes a `decision` record, unless its id is known: then it is a repeat.
    Decide(Box<Decision>),
    /// Gives the first answer to a known id again, and writes nothing.
    Repeat { agent: String, identity: Identity },
    /// Writes an `outcome` record.
    Report(Report),
    /// Writes a record of the change's kind, with `fields` (`"a":1,"b":2`) as its text.
    Change { change: Change, fields: String },
    /// Writes nothing. It marks a position at which the replicas compare their states, and its number tells it from others.
    Probe(u64),
}

/// The first 128 bits of a keyed hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 16]);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}
