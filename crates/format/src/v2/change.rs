//! Changes that are neither a decision nor a report. The proposing node checks each against its view and
//! writes its record, so applying one cannot fail.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{CallerKind, Cluster, Digest, HoldId, Member, Scope, Settings};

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
        set: Vec<(String, Option<String>)>,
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
            Change::CreateCaller(_) | Change::RevokeCaller(_) => "caller",
            Change::Freeze { .. } | Change::Release { .. } => "freeze",
            Change::Sign { .. } | Change::CloseHold(_) | Change::RejectHold { .. } => "hold",
            Change::FreeSessions { .. } => "free",
            Change::ClearBudget(_) => "clear",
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
pub struct Caller {
    pub name: String,
    /// The name as the journal shows it.
    pub label: String,
    pub kind: CallerKind,
    /// A JSON object.
    pub attrs: String,
    pub token_sha256: [u8; 32],
    /// The `seq` at which this holder got the name. The state sets it.
    pub since: u64,
    /// Its adapter's word counts for `confirmed()`.
    pub may_confirm: bool,
}

impl Caller {
    pub fn new(
        name: String,
        label: String,
        kind: CallerKind,
        attrs: String,
        token_sha256: [u8; 32],
    ) -> Caller {
        Caller { name, label, kind, attrs, token_sha256, since: 0, may_confirm: false }
    }
}
