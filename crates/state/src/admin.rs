//! Changes that are neither a decision nor a report. The proposing node checks each against its view and
//! renders its record, so applying one cannot fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{HoldId, Journal, Outcome, Settings, State};

/// Each variant gives its record's kind and fields. All but a note also have `by`, the caller's label.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    /// `genesis`: `cluster`, `origin`, `members` (a list of `name`, `key`, `voter`).
    Genesis { cluster: Cluster, members: BTreeMap<String, Member> },
    /// `restore`: as `genesis`, and replaces all members. It voids every hold and freezes everything.
    Restore { cluster: Cluster, members: BTreeMap<String, Member> },
    /// `member`: `event` (`add`, `promote`, `remove` or `transfer`), `name`, and all `members` after the change.
    Member { name: String, member: Member },
    /// `settings`: `settings`, an object with every limit.
    Settings(Settings),
    /// `policy`: the gate's fields.
    Policy(StoredPolicy),
    /// `caller`: `event` (`create`), `name`, `caller_kind`, `attrs`.
    CreateCaller(Caller),
    /// `caller`: `event` (`revoke`), `name`. It voids a signer's signatures and closes an agent's holds.
    RevokeCaller(String),
    /// `freeze`: `event` (`freeze` or `unfreeze`), and one of `agent`, `tool` and `"all":true`.
    Freeze { scope: Scope, on: bool },
    /// `freeze`: `event` (`release`), `agent`, and `session` and `tool` if they narrow it. It ends the halts
    /// that match, with their counts.
    Release { agent: String, session: Option<String>, tool: Option<String> },
    /// `hold`: `event` (`sign`), `hold`, `role` if the signer has one.
    Sign { hold: HoldId, signer: String, role: Option<String> },
    /// `hold`: `event` (`reject` or `revoke`), `hold`.
    CloseHold(HoldId),
    /// A record of any `kind`, which also sets or removes keys of a small replicated map.
    Note { kind: String, set: Vec<(String, Option<String>)> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cluster {
    pub id: String,
    /// The first line of its checkpoints. A restore starts a new one.
    pub origin: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The Ed25519 public key that signs its checkpoints; hex in records.
    pub key: [u8; 32],
    pub voter: bool,
    /// It becomes a voter once it has caught up.
    pub joining_voters: bool,
    /// It stays listed, so that its name is never used again.
    pub removed: bool,
    /// Where its peers first look for it.
    pub address: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredPolicy {
    pub name: String,
    pub hash: String,
    /// The source and the files that it names, in the compiler's own encoding.
    pub bundle: String,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallerKind {
    Agent,
    Signer,
    Auditor,
    Admin,
}

impl CallerKind {
    pub const ALL: &[CallerKind] =
        &[CallerKind::Agent, CallerKind::Signer, CallerKind::Auditor, CallerKind::Admin];

    pub fn name(self) -> &'static str {
        match self {
            CallerKind::Agent => "agent",
            CallerKind::Signer => "signer",
            CallerKind::Auditor => "auditor",
            CallerKind::Admin => "admin",
        }
    }
}

/// What a freeze stops.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    All,
    Agent(String),
    Tool(String),
}

/// Kept when lifted, since a repeated call must know of any freeze since its decision.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Freeze {
    pub on: bool,
    pub seq: u64,
}

impl Change {
    fn kind(&self) -> &str {
        match self {
            Change::Genesis { .. } => "genesis",
            Change::Restore { .. } => "restore",
            Change::Member { .. } => "member",
            Change::Settings(_) => "settings",
            Change::Policy(_) => "policy",
            Change::CreateCaller(_) | Change::RevokeCaller(_) => "caller",
            Change::Freeze { .. } | Change::Release { .. } => "freeze",
            Change::Sign { .. } | Change::CloseHold(_) => "hold",
            Change::Note { kind, .. } => kind,
        }
    }
}

/// Reads that need no guard, for showing the state. A proposal reads through a [`crate::View`].
impl State {
    pub fn cluster(&self) -> &Cluster {
        &self.live.cluster
    }

    pub fn members(&self) -> &BTreeMap<String, Member> {
        &self.live.members
    }

    /// The `seq` of the record that last changed the members.
    pub fn members_seq(&self) -> u64 {
        self.live.members_seq
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.live.settings
    }

    pub fn policy(&self) -> Option<&Arc<StoredPolicy>> {
        self.live.policy.as_ref()
    }

    pub fn callers(&self) -> impl Iterator<Item = &Arc<Caller>> {
        self.live.callers.values().map(|(caller, _)| caller)
    }

    pub fn caller_with_token(&self, token_sha256: &[u8; 32]) -> Option<&Arc<Caller>> {
        self.live.callers.get(self.live.caller_names.get(token_sha256)?).map(|(caller, _)| caller)
    }

    pub fn freezes(&self) -> impl Iterator<Item = &Scope> {
        self.live.freezes.iter().filter(|(_, freeze)| freeze.on).map(|(scope, _)| scope)
    }

    /// The notes whose keys start with `prefix`, in order.
    pub fn notes<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let notes = self.live.notes.range(prefix.to_owned()..);
        notes
            .take_while(move |(key, _)| key.starts_with(prefix))
            .map(|(key, (text, _))| (key.as_str(), &**text))
    }
}

impl State {
    pub(crate) fn freezes_of(&self, agent: &str, tool: &str) -> impl Iterator<Item = (&Scope, &Freeze)> {
        self.live.freezes.iter().filter(move |(scope, _)| match scope {
            Scope::All => true,
            Scope::Agent(name) => name == agent,
            Scope::Tool(name) => name == tool,
        })
    }

    pub(crate) fn change(&mut self, change: Change, fields: &str, journal: &mut dyn Journal) -> Outcome {
        let receipt = self.write(journal, change.kind(), fields);
        let (live, seq) = (&mut self.live, receipt.seq);
        let version = live.next_version();
        if matches!(change, Change::Genesis { .. } | Change::Restore { .. } | Change::Member { .. }) {
            (live.members_seq, live.versions.members) = (seq, version);
        }
        match change {
            Change::Genesis { cluster, members } => (live.cluster, live.members) = (cluster, members),
            Change::Restore { cluster, members } => {
                (live.cluster, live.members) = (cluster, members);
                live.freezes.insert(Scope::All, Freeze { on: true, seq });
                live.versions.freezes = version;
                self.close_holds(|_| true);
            }
            Change::Member { name, member } => drop(live.members.insert(name, member)),
            Change::Settings(settings) => {
                (live.settings, live.versions.settings) = (Arc::new(settings), version)
            }
            Change::Policy(policy) => {
                live.policy_hashes.insert(seq, policy.hash.as_str().into());
                (live.policy, live.versions.policy) = (Some(Arc::new(policy)), version);
            }
            Change::CreateCaller(caller) => {
                live.caller_names.insert(caller.token_sha256, caller.name.clone());
                live.callers.insert(caller.name.clone(), (Arc::new(caller), version));
                live.versions.callers = version;
            }
            Change::RevokeCaller(name) => {
                if let Some((caller, _)) = live.callers.remove(&name) {
                    live.caller_names.remove(&caller.token_sha256);
                }
                live.versions.callers = version;
                self.void_signatures(&name);
                self.close_holds(|hold| hold.session.agent == name);
            }
            Change::Freeze { scope, on } => {
                if on {
                    live.freezes.insert(scope, Freeze { on, seq });
                } else if let Some(freeze) = live.freezes.get_mut(&scope) {
                    freeze.on = false;
                }
                live.versions.freezes = version;
            }
            Change::Release { agent, session, tool } => {
                self.release(agent, session.as_deref(), tool.as_deref())
            }
            Change::Sign { hold, signer, role } => self.sign_hold(hold, signer, role),
            Change::CloseHold(hold) => self.close_hold(hold),
            Change::Note { set, .. } => {
                for (key, text) in set {
                    match text {
                        Some(text) => live.notes.insert(key, (text.into(), version)),
                        None => live.notes.remove(&key),
                    };
                }
            }
        }
        Outcome::Changed(receipt)
    }

    fn release(&mut self, agent: String, session: Option<&str>, tool: Option<&str>) {
        let sessions = self.live.sessions.iter_mut().filter(|(key, _)| key.agent == agent);
        for (_, chosen) in sessions.filter(|(key, _)| session.is_none_or(|name| key.name == name)) {
            chosen
                .streaks
                .retain(|name, streak| streak.halted_until.is_none() || tool.is_some_and(|t| t != name));
        }
    }
}
