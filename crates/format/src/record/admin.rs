//! Administrative records. Each starts with a [`By`].

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::fields::is_default;
use crate::{Caller, CallerKind, Compiled, Digest, HoldId, Member, Settings, Time};

#[derive(Serialize, Deserialize)]
pub struct By {
    /// A caller as the journal shows it, or a node.
    pub by: String,
}

/// `genesis` and `restore`.
#[derive(Serialize, Deserialize)]
pub struct Founding {
    pub cluster: String,
    pub origin: String,
    pub members: Vec<Listed>,
}

/// `member`.
#[derive(Serialize, Deserialize)]
pub struct MemberChange {
    pub event: MemberEvent,
    pub name: String,
    /// All, after the change.
    pub members: Vec<Listed>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemberEvent {
    Add,
    Promote,
    Remove,
    Transfer,
    /// Its checkpoint key changes.
    Rotate,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    #[serde(with = "hex")]
    pub key: [u8; 32],
    pub voter: bool,
}

impl Listed {
    pub fn all(members: &BTreeMap<String, Member>) -> Vec<Listed> {
        let present = members.iter().filter(|(_, member)| !member.removed);
        present
            .map(|(name, member)| Listed { name: name.clone(), key: member.key, voter: member.voter })
            .collect()
    }
}

/// `settings`.
#[derive(Serialize, Deserialize)]
pub struct SettingsChange {
    pub settings: IndexMap<String, u64>,
}

impl From<&Settings> for SettingsChange {
    fn from(settings: &Settings) -> Self {
        SettingsChange { settings: settings.named().map(|(name, value)| (name.into(), value)).collect() }
    }
}

/// `policy`.
#[derive(Serialize, Deserialize)]
pub struct PolicyChange {
    pub name: String,
    pub hash: String,
    /// Whether a call of a tool that it does not name proceeds.
    pub shadow: bool,
    pub matrix: Box<RawValue>,
    pub source: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub schemas: BTreeMap<String, String>,
    /// From version 2.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compiled: Option<Compiled>,
    /// Only a held key signs a call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_keys: bool,
}

/// `caller`.
#[derive(Serialize, Deserialize)]
pub struct CallerChange {
    pub event: CallerEvent,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub caller_kind: Option<CallerKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attrs: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_confirm: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub issuer: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_s: Option<u64>,
    /// An administrator who must enrol a key before signing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signs_by_key: bool,
}

impl CallerChange {
    pub fn revoke(caller: &Caller) -> CallerChange {
        CallerChange {
            event: CallerEvent::Revoke,
            name: caller.label.clone(),
            caller_kind: None,
            attrs: None,
            may_confirm: false,
            issuer: None,
            expires_s: None,
            signs_by_key: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallerEvent {
    Create,
    Revoke,
}

/// `freeze`. A freeze has one of `all`, `agent` and `tool`. A release has `agent`, and the others may narrow it.
#[derive(Serialize, Deserialize)]
pub struct Stop {
    pub event: StopEvent,
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StopEvent {
    Freeze,
    Unfreeze,
    Release,
}

/// `hold`.
#[derive(Serialize, Deserialize)]
pub struct HoldChange {
    pub event: HoldEvent,
    pub hold: HoldId,
    /// A signer's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HoldEvent {
    Sign,
    Reject,
    Revoke,
}

/// `pin`: whether the cluster stays at its version.
#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub pinned: bool,
    pub version: u64,
}

/// An `export` that is a backup.
#[derive(Serialize, Deserialize)]
pub struct Backup {
    pub backup: bool,
}

/// `clock`: an administrator believes the clocks. The record's own time is the one accepted.
#[derive(Serialize, Deserialize)]
pub struct ClockAccepted {
    /// The cluster's time before.
    pub from: Time,
    /// The other administrators who agreed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub with: Vec<String>,
}

/// `limit`: a cap refused a caller's requests.
#[derive(Serialize, Deserialize)]
pub struct CapReached {
    pub caller: String,
    pub limit: String,
    /// At this node, since its last such record.
    pub refused: u64,
}

/// `free`.
#[derive(Serialize, Deserialize)]
pub struct Freed {
    pub agent: String,
    pub sessions: Vec<String>,
}

/// `clear`.
#[derive(Serialize, Deserialize)]
pub struct Cleared {
    pub budget: String,
    pub window: String,
    pub keys: Vec<Digest>,
}

/// `erase`.
#[derive(Serialize, Deserialize)]
pub struct Erasure {
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub record: Option<u64>,
}

/// Part of a record whose readable texts are kept beside the journal.
#[derive(Serialize, Deserialize)]
pub struct Detached {
    /// The SHA-256 of a JSON object with a `salt`, and the members that stand in the record only as [`Detached::MARK`].
    #[serde(with = "hex")]
    pub texts: [u8; 32],
}

impl Detached {
    pub const MARK: &str = "[detached]";
}
