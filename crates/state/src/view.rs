use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_format::{
    Action, Amount, Attempt, Basis, Caller, Digest, Draft, Fact, FactKey, Hold, HoldId, Key, List, Member,
    Proposal, Revision, Scope, Session, SessionKey, Settings, StoredPolicy, Time, Version,
};
use parking_lot::RwLock;

use crate::{Facts, Recalled, State};

/// Stands for a key that changed between two reads. No state has it, so the proposal is stale.
const TORN: Revision = Revision(u64::MAX);

/// Reads a replica's state for one attempt at a proposal, and notes each read, absence included, as a guard.
///
/// The lock is held for one read at a time, so commands are applied while a call is being proved.
pub struct View {
    state: Arc<RwLock<State>>,
    now: Time,
    guards: BTreeMap<Key, Revision>,
    uses: Vec<(Digest, Amount)>,
    pins_budgets: bool,
    from: Time,
    until: Time,
    /// A call whose own effects are hidden.
    undone: Option<Attempt>,
}

impl View {
    /// `deadline` is when the proposal lapses.
    pub fn new(state: Arc<RwLock<State>>, now: Time, deadline: Time) -> View {
        let (guards, uses) = (BTreeMap::new(), Vec::new());
        View {
            state,
            now,
            guards,
            uses,
            pins_budgets: true,
            from: Time(i64::MIN),
            until: deadline,
            undone: None,
        }
    }

    /// Makes [`View::pin_used`] do nothing, so that a refusal gets through on a budget that keeps moving.
    pub fn without_budget_pins(self) -> View {
        View { pins_budgets: false, ..self }
    }

    /// Hides what a call that proceeded did, so that it can be judged again: its id, its taint, the facts that it forgot
    /// and the hold that it used up. It has paid already, so every budget reads as unused.
    pub fn undoing(self, attempt: Attempt) -> View {
        View { undone: Some(attempt), ..self.without_budget_pins() }
    }

    /// The time to decide at.
    pub fn now(&self) -> Time {
        self.now
    }

    /// How long the journal is. It is not guarded.
    pub fn records(&self) -> u64 {
        self.state.read().size()
    }

    /// Cuts the proposal's validity to `from <= time < until`, as the edges of a window do.
    pub fn valid_within(&mut self, from: Time, until: Time) {
        (self.from, self.until) = (self.from.max(from), self.until.min(until));
    }

    pub fn propose(self, action: Action) -> Proposal {
        let View { guards, uses, from, until, .. } = self;
        let basis = Basis { guards: guards.into_iter().collect(), uses, from, until };
        Proposal { basis, action }
    }

    /// What was read so far, for a change that is made later. A new token or key of a caller's does not outdate it.
    pub fn lasting_guards(&mut self) -> Vec<(Key, Revision)> {
        let keys: Vec<Key> = self.guards.keys().cloned().collect();
        let keys = keys.into_iter().map(|key| match key {
            Key::Caller(name) => Key::Holder(name),
            other => other,
        });
        keys.map(|key| (key.clone(), self.read(key.clone(), |state| state.revision(&key)))).collect()
    }

    /// Whether what an earlier view read is still so. This view then guards it too.
    pub fn still_reads(&mut self, guards: &[(Key, Revision)]) -> bool {
        guards.iter().all(|(key, revision)| self.read(key.clone(), |state| state.revision(key)) == *revision)
    }

    /// It is not guarded: a proposal is valid in a later version too.
    pub fn version(&self) -> Version {
        self.state.read().version()
    }

    /// The first line of the cluster's checkpoints, which no running cluster changes.
    pub fn origin(&self) -> String {
        self.state.read().cluster().origin.clone()
    }

    pub fn policy(&mut self) -> Option<Arc<StoredPolicy>> {
        self.read(Key::Policy, |state| state.policy().cloned())
    }

    pub fn settings(&mut self) -> Arc<Settings> {
        self.read(Key::Settings, |state| state.settings().clone())
    }

    pub fn members(&mut self) -> BTreeMap<String, Member> {
        self.read(Key::Members, |state| state.members().clone())
    }

    pub fn caller(&mut self, name: &str) -> Option<Arc<Caller>> {
        self.read(Key::Caller(name.to_owned()), |state| Some(state.live.callers.get(name)?.0.clone()))
    }

    pub fn callers(&mut self) -> Vec<Arc<Caller>> {
        self.read(Key::Callers, |state| state.callers().cloned().collect())
    }

    pub fn note(&mut self, key: &str) -> Option<Arc<str>> {
        self.read(Key::Note(key.to_owned()), |state| state.note(key).cloned())
    }

    pub fn list(&mut self, name: &str) -> Option<List> {
        self.read(Key::List(name.to_owned()), |state| state.live.lists.get(name).cloned())
    }

    pub fn draft(&mut self, name: &str) -> Option<Draft> {
        self.read(Key::Draft(name.to_owned()), |state| state.live.drafts.get(name).cloned())
    }

    /// What the candidate policy would have spent beside [`View::used`]. It is never guarded.
    pub fn used_by_candidate(&self, key: &Digest) -> Amount {
        let state = self.state.read();
        state.live.candidate.as_ref().and_then(|it| Some(it.budgets.get(key)?.used)).unwrap_or_default()
    }

    /// The widest freeze that stops this agent from calling this tool.
    pub fn frozen(&mut self, agent: &str, tool: &str) -> Option<Scope> {
        self.read(Key::Freezes, |state| {
            state.freezes_of(agent, tool).find(|(_, freeze)| freeze.on).map(|(scope, _)| scope.clone())
        })
    }

    pub fn freezes(&mut self) -> Vec<Scope> {
        self.read(Key::Freezes, |state| state.freezes().cloned().collect())
    }

    pub fn tainted(&mut self, session: &SessionKey) -> bool {
        let own = self.undone.as_ref().map(|attempt| attempt.receipt.seq);
        let is_tainted = |it: &Session| it.tainted && (own.is_none() || it.tainted_only_by != own);
        self.read(Key::Taint(session.clone()), |state| state.session(session).is_some_and(is_tainted))
    }

    /// The decision that tainted the session, and its tool. It never changes while the session is tainted.
    pub fn first_taint(&self, session: &SessionKey) -> Option<(u64, Arc<str>)> {
        self.state.read().session(session)?.first_taint.clone()
    }

    pub fn halted_until(&mut self, session: &SessionKey, tool: &str) -> Option<Time> {
        self.read(Key::Halt(session.clone(), tool.to_owned()), |state| state.halted_until(session, tool))
    }

    pub fn fact(&mut self, session: &SessionKey, key: &FactKey) -> Recalled {
        let now = self.read(Key::Fact(session.clone(), key.clone()), |state| state.recall(session, key));
        self.forgotten(session)
            .into_iter()
            .find(|(it, _)| it == key)
            .map_or(now, |(_, it)| Recalled::Value(it))
    }

    pub fn collection(&mut self, session: &SessionKey, name: &str) -> Facts {
        let key = Key::Collection(session.clone(), name.to_owned());
        let mut facts = self.read(key, |state| state.recall_all(session, name));
        for (key, value) in self.forgotten(session).into_iter().filter(|(key, _)| key.collection == name) {
            let place = facts.entries.partition_point(|(other, _)| *other < key.key);
            facts.entries.insert(place, (key.key, Some(value)));
        }
        facts
    }

    /// An open hold, with its valid signatures.
    pub fn hold(&mut self, id: HoldId) -> Option<Hold> {
        let open = self.read(Key::Hold(id), |state| state.live.holds.get(&id).cloned());
        open.or_else(|| self.used_hold().filter(|hold| hold.id == id))
    }

    /// The open hold whose [`mitr_format::HeldCall::key`] this is.
    pub fn hold_for(&mut self, call: Digest) -> Option<Hold> {
        if self.undone.is_some() {
            return self.used_hold().filter(|hold| hold.call.key == call);
        }
        let id = self.read(Key::HoldFor(call), |state| state.live.hold_for.get(&call).copied())?;
        self.hold(id)
    }

    /// A budget's use. Its guard is [`mitr_format::Spend::fits`], so that many nodes spend at once without retries.
    pub fn used(&self, key: &Digest) -> Amount {
        if self.undone.is_some() { Amount(0) } else { self.state.read().used(key) }
    }

    /// Guards a budget's exact use, for a refusal that tells the agent what is left.
    pub fn pin_used(&mut self, key: Digest, used: Amount) {
        if self.pins_budgets {
            self.uses.push((key, used));
        }
    }

    /// When a budget's use will have fallen to `room` or less, if it ever will.
    pub fn falls_to(&self, key: &Digest, room: Amount) -> Option<Time> {
        self.state.read().falls_to(key, room)
    }

    /// The call with this [`mitr_format::Identity::request`]. Applying looks it up again, so it needs no guard.
    pub fn attempt(&self, request: &Digest) -> Option<Attempt> {
        self.state.read().requests.find(request).filter(|_| self.undone.is_none()).cloned()
    }

    /// What the undone call forgot, unless a later call has spoken of the key.
    fn forgotten(&self, session: &SessionKey) -> Vec<(FactKey, Arc<str>)> {
        let Some(Attempt { extra: Some(extra), receipt, .. }) = &self.undone else { return Vec::new() };
        let state = self.state.read();
        let is_own = |fact: &Fact| fact.decision == receipt.seq && fact.value.is_none() && !fact.unknown;
        extra.forgot.iter().filter(|(key, _)| state.fact(session, key).is_some_and(is_own)).cloned().collect()
    }

    /// The undone call's hold, less the signatures that no longer count.
    fn used_hold(&mut self) -> Option<Hold> {
        let attempt = self.undone.as_ref()?;
        let (seq, mut hold) = (attempt.receipt.seq, *attempt.extra.as_ref()?.used_hold.clone()?);
        let takes_tokens = self.policy().is_none_or(|policy| !policy.held_keys);
        hold.signatures.retain(|it| {
            let signer = self.caller(&it.signer).filter(|signer| signer.since <= seq);
            let key = hold.keys.get(&it.signer);
            signer.is_some_and(|signer| key.map_or(takes_tokens, |key| signer.keys.contains_key(key)))
        });
        Some(hold)
    }

    fn read<T>(&mut self, key: Key, read: impl FnOnce(&State) -> T) -> T {
        let state = self.state.read();
        let revision = state.revision(&key);
        let noted = self.guards.entry(key).or_insert(revision);
        if *noted != revision {
            *noted = TORN;
        }
        read(&state)
    }
}
