//! What names a thing in the state.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Gives a newtype two forms: its text in JSON, and its inner value in postcard.
macro_rules! text_in_json {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                if out.is_human_readable() { out.collect_str(self) } else { self.0.serialize(out) }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                match input.is_human_readable() {
                    true => <&str>::deserialize(input)?.parse().map_err(serde::de::Error::custom),
                    false => serde::Deserialize::deserialize(input).map($name),
                }
            }
        }
    };
}
pub(crate) use text_in_json;

/// The first 128 bits of a keyed hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 16]);
text_in_json!(Digest);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 32];
        hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
        f.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Digest, Self::Err> {
        hex::FromHex::from_hex(text).map(Digest).map_err(|_| "a keyed hash has 32 hex digits")
    }
}

/// The `seq` of the decision that queued the call, written `h-41`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HoldId(pub u64);
text_in_json!(HoldId);

impl fmt::Display for HoldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "h-{}", self.0)
    }
}

impl FromStr for HoldId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<HoldId, Self::Err> {
        let seq = text.strip_prefix("h-").and_then(|digits| digits.parse().ok());
        seq.map(HoldId).ok_or("a hold's id looks like h-41")
    }
}

/// An agent's name, and its session's name in the form that the journal shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionKey {
    pub agent: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FactKey {
    pub collection: String,
    pub key: String,
}

/// The number in a node's name. None is ever used twice.
pub type NodeId = u64;

pub fn node_name(id: NodeId) -> String {
    format!("n{id}")
}

pub fn node_id(name: &str) -> Option<NodeId> {
    name.strip_prefix('n')?.parse().ok().filter(|id| *id > 0 && node_name(*id) == name)
}
