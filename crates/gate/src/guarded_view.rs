//! The state as a policy's expressions see it. Every read goes through the view, and so is guarded.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use mitr_format::record::ListsRead;
use mitr_format::{Amount, Digest, FactKey, Rows, SessionKey, Time};
use mitr_policy::matrix::{Fact, Number, Source};
use mitr_policy::{Budget, Collection, List, Remembered, Unusable, Window, World, vouched_kind};
use mitr_state::{Facts, Recalled, View};

use crate::keys::Purpose;
use crate::{Gate, lists};

pub(crate) struct GuardedView {
    gate: Arc<Gate>,
    pub(crate) view: RefCell<View>,
    session: SessionKey,
    /// The session that queued the call. Its facts and budgets count, and the taint of both.
    queued_by: Option<SessionKey>,
    /// Cleared while another call is tried in this one's place.
    pub(crate) is_held: Cell<bool>,
    /// Each use as it was first read, so that a refusal and its repairs agree.
    uses: RefCell<Vec<(Digest, Amount)>>,
    /// Each list as it was first read.
    lists: RefCell<BTreeMap<String, lists::Read>>,
    /// For a candidate: the collections that it would have filled in another way.
    unlike: Option<Arc<BTreeSet<String>>>,
    pub(crate) has_read_unlike: Cell<bool>,
}

impl GuardedView {
    pub(crate) fn new(
        gate: Arc<Gate>,
        view: View,
        session: SessionKey,
        queued_by: Option<SessionKey>,
    ) -> Self {
        Self {
            gate,
            view: RefCell::new(view),
            session,
            queued_by,
            is_held: Cell::new(true),
            uses: RefCell::default(),
            lists: RefCell::default(),
            unlike: None,
            has_read_unlike: Cell::new(false),
        }
    }

    pub(crate) fn of_candidate(self, unlike: Option<Arc<BTreeSet<String>>>) -> Self {
        Self { unlike, ..self }
    }

    /// Whether the fact may hang on a collection that the candidate lacks.
    pub(crate) fn doubts(&self, fact: &Fact) -> bool {
        let Source::Opaque { reads, .. } = &fact.source else { return false };
        let is_read = |name: &String| match vouched_kind(name) {
            Some(_) => reads.iter().any(|read| read == "known"),
            None => reads.iter().any(|read| read.strip_prefix("seen.") == Some(name)),
        };
        self.unlike.iter().any(|unlike| unlike.iter().any(is_read))
    }

    fn lacks(&self, collection: &str) -> bool {
        let lacks = self.unlike.as_ref().is_some_and(|unlike| unlike.contains(collection));
        self.has_read_unlike.set(self.has_read_unlike.get() || lacks);
        lacks
    }

    /// What only the candidate would have spent. It is nothing for the active policy.
    fn further_use(&self, view: &View, key: impl FnOnce() -> Digest) -> i128 {
        self.unlike.as_ref().map_or(0, |_| view.used_by_candidate(&key()).0)
    }

    pub(crate) fn lists_read(&self) -> ListsRead {
        let version =
            |(name, read): (&String, &lists::Read)| (name.clone(), read.as_ref().ok().map(|it| it.0));
        ListsRead { lists: self.lists.borrow().iter().map(version).collect() }
    }

    /// Covers the budget's name, its window and the values of its keys, and so outlasts a change of policy.
    pub(crate) fn budget_key(&self, budget: &Budget, key: &str) -> Digest {
        let session = Some(self.home()).filter(|_| budget.window == Window::Session);
        let (agent, session) = session.map_or(("", ""), |session| (&session.agent, &session.name));
        self.gate.digest(
            Purpose::Budget,
            &[&budget.name, &budget.window.to_string(), key, agent, session].map(str::as_bytes),
        )
    }

    /// The decision that tainted the session, and its tool.
    pub(crate) fn first_taint(&self) -> Option<(u64, Arc<str>)> {
        let view = self.view.borrow();
        view.first_taint(&self.session).or_else(|| view.first_taint(self.queued_by()?))
    }

    fn queued_by(&self) -> Option<&SessionKey> {
        self.queued_by.as_ref().filter(|_| self.is_held.get())
    }

    fn home(&self) -> &SessionKey {
        self.queued_by().unwrap_or(&self.session)
    }
}

impl World for GuardedView {
    fn tainted(&self) -> bool {
        let mut view = self.view.borrow_mut();
        let mut sessions = [&self.session].into_iter().chain(self.queued_by());
        sessions.any(|it| view.tainted(it) || self.further_use(&view, || self.gate.taint_key(it)) > 0)
    }

    fn remembered(&self, collection: &str, key: &str) -> Remembered {
        if self.lacks(collection) {
            return Remembered::Unknown;
        }
        let key = FactKey { collection: collection.to_owned(), key: key.to_owned() };
        match self.view.borrow_mut().fact(self.home(), &key) {
            Recalled::Absent => Remembered::Absent,
            Recalled::Unknown => Remembered::Unknown,
            Recalled::Value(text) => Remembered::Value(text),
        }
    }

    fn collection(&self, name: &str) -> Collection {
        if self.lacks(name) {
            return Collection { facts: Vec::new(), incomplete: true };
        }
        let Facts { entries, incomplete } = self.view.borrow_mut().collection(self.home(), name);
        Collection { facts: entries, incomplete }
    }

    fn listed(&self, list: &List, key: &str) -> Result<bool, Unusable> {
        let mut lists = self.lists.borrow_mut();
        let read =
            lists.entry(list.name.clone()).or_insert_with(|| lists::read(&mut self.view.borrow_mut(), list));
        read.as_ref().map(|(_, rows)| rows.contains(&Rows::row(key))).map_err(|why| *why)
    }

    fn used(&self, budget: &Budget, key: &str) -> Number {
        let (key, mut uses) = (self.budget_key(budget, key), self.uses.borrow_mut());
        let used = uses.iter().find(|(read, _)| *read == key).map(|(_, used)| *used).unwrap_or_else(|| {
            let view = self.view.borrow();
            let used = Amount(view.used(&key).0.saturating_add(self.further_use(&view, || key)));
            uses.push((key, used));
            used
        });
        // Shadow mode spends past any limit, and so past the range of numbers.
        Number::from_scaled(used.0.min(Number::BOUND - 1)).unwrap_or_default()
    }
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_microsecond(time.0).unwrap_or(Timestamp::MAX)
}
