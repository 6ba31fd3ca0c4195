//! Applying changes that are neither a decision nor a report, and reading what they set.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_format::record::{Expires, Fields, Voids};
use mitr_format::{
    Change, Cluster, Freeze, HoldId, Member, Outcome, Revision, Scope, SessionKey, Settings, StoredPolicy,
    Version,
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
        let added = match &change {
            Change::Ask(ask) => {
                Fields::of(&Expires { expires: self.live.time.after(ask.call.expires_after) })
            }
            Change::Vouch { caller, .. } if self.redefines(caller) => Fields::of(&Voids { voids: true }),
            _ => Fields::default(),
        };
        let receipt = self.write(journal, change.kind(), &fields.clone().then(&added));
        self.take(change, receipt.seq, journal);
        Outcome::Changed(receipt)
    }

    /// Carries out a change whose record is `seq`.
    fn take(&mut self, change: Change, seq: u64, journal: &mut dyn Journal) {
        let (revision, version) = (self.next_revision(), self.version());
        let live = &mut self.live;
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
                let held_keys = policy.held_keys;
                (live.policy, live.revisions.policy) = (Some(Arc::new(policy)), revision);
                let candidate = live.candidate.take();
                self.set_candidate(candidate.map(|it| it.policy), seq);
                if held_keys {
                    self.void_signatures(|hold, signer| {
                        hold.change.is_none() && !hold.keys.contains_key(signer)
                    });
                }
            }
            Change::CreateCaller(caller) => self.create_caller(caller, seq, revision),
            Change::RevokeCaller(name) => self.revoke_caller(&name, seq, revision),
            Change::Vouch { caller, set } => {
                self.vouch(caller, seq, revision);
                self.set_notes(set, revision);
            }
            Change::RemoveIssuer(issuer) => self.remove_issuer(&issuer, revision, journal),
            Change::Rotate(rotation) => self.rotate(rotation, revision),
            Change::Enrol { name, id, public } => self.enrol(&name, id, public, revision),
            Change::RevokeKey { name, id } => self.revoke_key(&name, &id, revision),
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
            Change::Sign { hold, .. } | Change::SignWithKey { hold, .. } => self.sign_hold(hold, change),
            Change::CloseHold(hold) | Change::CloseChange(hold) => self.close_hold(hold),
            Change::RejectHold { hold, notice } => self.reject_hold(hold, notice),
            Change::FreeSessions { agent, sessions } => {
                for name in sessions {
                    self.free_session(&SessionKey { agent: agent.clone(), name }, seq);
                }
            }
            Change::ClearBudget(keys) => keys.iter().for_each(|key| self.remove_key(key)),
            Change::LoadList { name, keys } => self.load_list(name, keys, seq),
            Change::DropList(name) => self.drop_list(&name),
            Change::Candidate(policy) => self.set_candidate(policy.map(Arc::new), seq),
            Change::Note { set, .. } => self.set_notes(set, revision),
            Change::Ask(ask) => self.ask(*ask, HoldId(seq)),
            Change::Approve { hold, .. } | Change::Recover { hold, .. } => {
                self.sign_hold(hold, change);
                self.make_if_approved(hold, journal);
            }
            Change::Approved { hold, change } => {
                self.close_hold(hold);
                self.take(*change, seq, journal);
            }
            Change::WithTexts { change, owner, texts } => {
                journal.keep_texts(seq, live.time, &owner, &texts);
                self.take(*change, seq, journal);
            }
            Change::Erase { erased, by } => self.erase(erased, by, seq, journal),
        }
    }

    pub(crate) fn set_notes(
        &mut self,
        set: impl IntoIterator<Item = (String, Option<String>)>,
        revision: Revision,
    ) {
        for (key, text) in set {
            match text {
                Some(text) => self.live.notes.insert(key, (text.into(), revision)),
                None => self.live.notes.remove(&key),
            };
        }
    }
}
