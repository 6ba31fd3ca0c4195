//! Records of tokens, held keys, and changes that wait for administrators. Each starts with a [`super::By`].

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::fields::is_default;
use crate::{Digest, HoldId, Time};

/// `token`.
#[derive(Serialize, Deserialize)]
pub struct TokenChange {
    pub event: TokenEvent,
    pub name: String,
    /// How long the old token goes on.
    pub overlap_s: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_s: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenEvent {
    Rotate,
}

/// `key`. An enrolment goes on with the public key's members.
#[derive(Serialize, Deserialize)]
pub struct KeyChange {
    pub event: KeyEvent,
    /// Its holder.
    pub name: String,
    pub key: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyEvent {
    Enrol,
    Revoke,
}

/// A `change` that opens a hold, whose id is this record's `seq`. The replicas add [`Expires`].
#[derive(Serialize, Deserialize)]
pub struct Asked {
    pub event: ChangeEvent,
    /// The `kind` of the record that it will write.
    pub change: String,
    /// A keyed hash of the asker and the whole change, its secrets included.
    pub fingerprint: Digest,
    pub needs: u32,
    /// The asking is the asker's signature.
    pub signed: bool,
    /// The members of the record that it will write.
    pub record: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub struct Expires {
    pub expires: Time,
}

/// Any other `change`. A signature goes on with its `proof`, if a key made it.
#[derive(Serialize, Deserialize)]
pub struct Answered {
    pub event: ChangeEvent,
    pub hold: HoldId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeEvent {
    Ask,
    Sign,
    /// A voter's checkpoint key signs.
    Recover,
    Reject,
    Revoke,
}

/// Ends the record of a change that waited.
#[derive(Serialize, Deserialize)]
pub struct Approved {
    pub approved: HoldId,
}

/// `consent`: administrators agreed to something that writes its own record.
#[derive(Serialize, Deserialize)]
pub struct Consent {
    pub to: String,
}

/// Ends the `caller` record of one whose issuer now says something else of them.
#[derive(Serialize, Deserialize)]
pub struct Voids {
    /// Their signatures on open holds.
    pub voids: bool,
}
