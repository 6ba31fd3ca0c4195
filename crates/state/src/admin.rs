//! Applying changes that are neither a decision nor a report, and reading what they set.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_format::record::Fields;
use mitr_format::{
    Caller, Change, Cluster, Freeze, Member, Outcome, Scope, SessionKey, Settings, StoredPolicy, Version,
};

use crate::{Journal, State};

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

    /// The `seq` of the last record that activated the policy with this hash.
    pub fn policy_seq(&self, hash: &str) -> Option<u64> {
        self.live.policy_hashes.iter().rev().find(|(_, known)| ***known == *hash).map(|(seq, _)| *seq)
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

    pub fn note(&self, key: &str) -> Option<&Arc<str>> {
        self.live.notes.get(key).map(|(text, _)| text)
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

    pub(crate) fn change(&mut self, change: Change, fields: &Fields, journal: &mut dyn Journal) -> Outcome {
        let receipt = self.write(journal, change.kind(), fields);
        let (revision, version) = (self.next_revision(), self.version());
        let (live, seq) = (&mut self.live, receipt.seq);
        if matches!(change, Change::Genesis { .. } | Change::Restore { .. } | Change::Member { .. }) {
            (live.members_seq, live.revisions.members) = (seq, revision);
        }
        match change {
            Change::Genesis { cluster, members } => (live.cluster, live.members) = (cluster, members),
            Change::Restore { cluster, members } => {
                (live.cluster, live.members) = (cluster, members);
                live.freezes.insert(Scope::All, Freeze { on: true, seq });
                live.revisions.freezes = revision;
                self.close_holds(|_| true);
            }
            Change::Member { name, member } => drop(live.members.insert(name, member)),
            Change::Settings(settings) => {
                (live.settings, live.revisions.settings) = (Arc::new(settings), revision)
            }
            Change::Upgrade { settings, compiled } => {
                (live.settings, live.revisions.settings) = (Arc::new(settings), revision);
                live.session_order = Arc::default();
                if let Some(policy) = &mut live.policy {
                    Arc::make_mut(policy).compiled = compiled;
                }
                if version == Version::V1 {
                    self.weigh_all();
                }
            }
            Change::Policy(policy) => {
                live.policy_hashes.insert(seq, policy.hash.as_str().into());
                (live.policy, live.revisions.policy) = (Some(Arc::new(policy)), revision);
            }
            Change::CreateCaller(mut caller) => {
                if version > Version::V1 {
                    caller.since = live.callers.get(&caller.name).map_or(seq, |(same, _)| same.since);
                }
                live.caller_names.insert(caller.token_sha256, caller.name.clone());
                live.callers.insert(caller.name.clone(), (Arc::new(caller), revision));
                live.revisions.callers = revision;
            }
            Change::RevokeCaller(name) => {
                if let Some((caller, _)) = live.callers.remove(&name) {
                    live.caller_names.remove(&caller.token_sha256);
                }
                live.revisions.callers = revision;
                self.void_signatures(&name);
                self.close_holds(|hold| hold.session.agent == name);
                if version > Version::V1 {
                    self.lose_facts_of(&name, seq);
                }
            }
            Change::Freeze { scope, on } => {
                if on {
                    live.freezes.insert(scope, Freeze { on, seq });
                } else if let Some(freeze) = live.freezes.get_mut(&scope) {
                    freeze.on = false;
                }
                live.revisions.freezes = revision;
            }
            Change::Release { agent, session, tool } => {
                self.release(&agent, session.as_deref(), tool.as_deref())
            }
            Change::Sign { hold, signer, role } => self.sign_hold(hold, signer, role),
            Change::CloseHold(hold) => self.close_hold(hold),
            Change::RejectHold { hold, notice } => self.reject_hold(hold, notice),
            Change::FreeSessions { agent, sessions } => {
                for name in sessions {
                    self.free_session(&SessionKey { agent: agent.clone(), name }, seq);
                }
            }
            Change::ClearBudget(keys) => keys.iter().for_each(|key| self.remove_key(key)),
            Change::Note { set, .. } => {
                for (key, text) in set {
                    match text {
                        Some(text) => live.notes.insert(key, (text.into(), revision)),
                        None => live.notes.remove(&key),
                    };
                }
            }
        }
        Outcome::Changed(receipt)
    }

    /// Whether the agent's name has had the same holder since this record.
    pub(crate) fn has_held_since(&self, agent: &str, seq: u64) -> bool {
        self.live.callers.get(agent).is_none_or(|(caller, _)| caller.since <= seq)
    }
}
