//! Who may call, and how they prove it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{CallerKind, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub name: String,
    /// The name as the journal shows it.
    pub label: String,
    pub kind: CallerKind,
    /// A JSON object.
    pub attrs: String,
    /// In a request's copy, that of the token which it came with.
    pub token_sha256: [u8; 32],
    /// The `seq` at which this holder got the name. The state sets it.
    pub since: u64,
    /// Its adapter's word counts for `confirmed()`.
    pub may_confirm: bool,
    /// Who vouches for it. Such a caller has no token.
    pub issuer: Option<String>,
    pub credential: Credential,
    /// The keys that it holds, by id.
    pub keys: BTreeMap<String, HeldKey>,
    /// Its token alone is no signature. This outlasts its keys.
    pub signs_by_key: bool,
}

/// The life of a caller's token.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Credential {
    pub lifetime: Option<Duration>,
    /// The state sets these two. Version 1 kept neither.
    pub issued: Option<Time>,
    pub expires: Option<Time>,
    /// Its holder rotated it, so nobody else was shown it.
    pub is_own: bool,
    /// The token before the last rotation, and its end.
    pub previous: Option<([u8; 32], Time)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldKey {
    /// The public key as JSON.
    pub public: String,
    pub enrolled: Time,
}

impl Caller {
    pub fn new(
        name: String,
        label: String,
        kind: CallerKind,
        attrs: String,
        token_sha256: [u8; 32],
    ) -> Caller {
        Caller {
            name,
            label,
            kind,
            attrs,
            token_sha256,
            since: 0,
            may_confirm: false,
            issuer: None,
            credential: Credential::default(),
            keys: BTreeMap::new(),
            signs_by_key: false,
        }
    }

    /// When the token with this hash ends, if it is one of this caller's.
    pub fn accepts_until(&self, token_sha256: &[u8; 32]) -> Option<Time> {
        if *token_sha256 == self.token_sha256 {
            return Some(self.credential.expires.unwrap_or(Time::NEVER));
        }
        self.credential.previous.filter(|(hash, _)| hash == token_sha256).map(|(_, until)| until)
    }
}

/// The note that holds an issuer's configuration.
pub fn issuer_note(name: &str) -> String {
    format!("issuer/{name}")
}

/// The note that names a key's holder. It is emptied when the key is revoked and never removed, so that an old
/// signature cannot count again.
pub fn key_note(id: &str) -> String {
    format!("key/{id}")
}

/// The note that holds about when a caller last made a request, in microseconds.
pub fn use_note(caller: &str) -> String {
    format!("used/{caller}")
}
