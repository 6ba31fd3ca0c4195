//! Changes that are neither a decision nor a report. The proposing node checks each against its view and
//! writes its record, so applying one cannot fail.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::record::Fields;
use crate::{Caller, Cluster, Digest, HeldCall, HoldId, Key, Member, Revision, Scope, SessionKey, Settings};

/// Keys of the replicated notes to set, or to remove. A note's text never enters the journal.
pub type Notes = Vec<(String, Option<String>)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    Genesis {
        cluster: Cluster,
        members: BTreeMap<String, Member>,
    },
    /// Replaces all members, voids every hold and freezes everything.
    Restore {
        cluster: Cluster,
        members: BTreeMap<String, Member>,
    },
    Member {
        name: String,
        member: Member,
    },
    Settings(Settings),
    Policy(StoredPolicy),
    CreateCaller(Caller),
    /// Voids a signer's signatures. It closes an agent's holds, and makes its facts unknown.
    RevokeCaller(String),
    Freeze {
        scope: Scope,
        on: bool,
    },
    /// Ends the halts that match, with their counts.
    Release {
        agent: String,
        session: Option<String>,
        tool: Option<String>,
    },
    Sign {
        hold: HoldId,
        signer: String,
        role: Option<String>,
    },
    CloseHold(HoldId),
    /// Closes it too. The same call, sent again in its session, is told the `notice`.
    RejectHold {
        hold: HoldId,
        notice: String,
    },
    /// A record of any `kind`, which also sets or removes keys of a small replicated map.
    Note {
        kind: String,
        set: Notes,
    },
    /// Moves the cluster to the version of these settings. Version 1 did not store what the policy compiled to.
    Upgrade {
        settings: Settings,
        compiled: Option<Compiled>,
    },
    /// Takes these sessions' facts. Their taint, counts and halts stay.
    FreeSessions {
        agent: String,
        sessions: Vec<String>,
    },
    /// Forgets the use of these keys, whose budget the policy no longer has.
    ClearBudget(Vec<Digest>),
    /// Makes a caller whom an issuer vouches for, or replaces its kind and attributes.
    Vouch {
        caller: Caller,
        set: Notes,
    },
    /// Removes its notes, and revokes its callers.
    RemoveIssuer(String),
    Rotate(Rotation),
    Enrol {
        name: String,
        id: String,
        public: String,
    },
    /// Voids the key's signatures.
    RevokeKey {
        name: String,
        id: String,
    },
    /// It replaces a signature by the same signer's token.
    SignWithKey {
        hold: HoldId,
        signer: String,
        role: Option<String>,
        key: String,
    },
    /// Opens a hold for a change.
    Ask(Box<Ask>),
    /// An administrator signs a change. The last signature makes it, which writes a second record.
    Approve {
        hold: HoldId,
        admin: String,
        key: Option<String>,
    },
    /// The same by a voter's checkpoint key.
    Recover {
        hold: HoldId,
        node: String,
        /// A majority of the voters have now signed, which stands in for the administrators.
        completes: bool,
    },
    CloseChange(HoldId),
    /// The list's draft becomes the list.
    LoadList {
        name: String,
        keys: String,
    },
    DropList(String),
    /// Starts a candidate in place of any other, or drops it.
    Candidate(Option<StoredPolicy>),
    /// Makes a change that was asked for again, and uses up its hold.
    Approved {
        hold: HoldId,
        change: Box<Change>,
    },
    /// Makes a change whose record has only the hash of these texts.
    WithTexts {
        change: Box<Change>,
        owner: SessionKey,
        texts: String,
    },
    /// Takes the sessions' facts, and closes their holds, each with a record in the name of `by`.
    Erase {
        erased: Erased,
        by: String,
    },
}

/// What an erasure is about. It has an agent or a session, or both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Erased {
    pub agent: Option<String>,
    pub session: Option<String>,
    /// Of the session's detached texts, only this record's.
    pub record: Option<u64>,
}

impl Erased {
    pub fn reaches(&self, agent: &str, session: &str) -> bool {
        self.agent.as_ref().is_none_or(|only| only == agent)
            && self.session.as_ref().is_none_or(|only| only == session)
    }

    /// Whether it takes the texts of an earlier record.
    pub fn covers(&self, seq: u64, agent: &str, session: &str) -> bool {
        self.record.map_or_else(|| self.reaches(agent, session), |only| only == seq)
    }
}

impl Change {
    /// The `kind` of its record.
    pub fn kind(&self) -> &str {
        match self {
            Change::Genesis { .. } => "genesis",
            Change::Restore { .. } => "restore",
            Change::Member { .. } => "member",
            Change::Settings(_) | Change::Upgrade { .. } => "settings",
            Change::Policy(_) => "policy",
            Change::CreateCaller(_) | Change::RevokeCaller(_) | Change::Vouch { .. } => "caller",
            Change::RemoveIssuer(_) => "issuer",
            Change::Rotate(_) => "token",
            Change::Enrol { .. } | Change::RevokeKey { .. } => "key",
            Change::Ask(_) | Change::Approve { .. } | Change::Recover { .. } | Change::CloseChange(_) => {
                "change"
            }
            Change::Approved { change, .. } | Change::WithTexts { change, .. } => change.kind(),
            Change::Erase { .. } => "erase",
            Change::Freeze { .. } | Change::Release { .. } => "freeze",
            Change::Sign { .. }
            | Change::SignWithKey { .. }
            | Change::CloseHold(_)
            | Change::RejectHold { .. } => "hold",
            Change::FreeSessions { .. } => "free",
            Change::ClearBudget(_) => "clear",
            Change::LoadList { .. } | Change::DropList(_) => "list",
            Change::Candidate(_) => "candidate",
            Change::Note { kind, .. } => kind,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredPolicy {
    pub name: String,
    pub hash: String,
    /// The source and the files that it names, in the compiler's own encoding.
    pub bundle: String,
    /// `None` at version 1, where only the policy's record tells it.
    pub compiled: Option<Compiled>,
    /// Only a held key signs a call. Activating it voids the other signatures.
    pub held_keys: bool,
}

/// What a policy compiled to when the cluster accepted it. A node that gets anything else does not decide by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    pub language: u32,
    /// Of the matrix's JSON, as the policy's record holds it.
    #[serde(with = "hex")]
    pub matrix_sha256: [u8; 32],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rotation {
    pub name: String,
    pub token_sha256: [u8; 32],
    pub lifetime: Option<Duration>,
    /// How long the old token goes on.
    pub overlap: Duration,
    pub by_holder: bool,
    /// Sets [`Caller::signs_by_key`].
    pub signs_by_key: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    /// Its `agent` is the caller who asks.
    pub asker: SessionKey,
    /// The change as the queue shows it.
    pub call: HeldCall,
    pub change: HeldChange,
    /// The asking is the asker's signature.
    pub signed: bool,
}

/// A change that waits for administrators.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldChange {
    pub change: Change,
    pub fields: Fields,
    /// What it was built from. Once any of it differs, it can no longer be signed.
    pub guards: Vec<(Key, Revision)>,
    /// Its asker needs the answer, so it is made when the request comes again and not by the last signature.
    pub is_asked_again: bool,
}

impl HeldChange {
    /// The role in which administrators sign.
    pub const ROLE: &str = "admin";
}
