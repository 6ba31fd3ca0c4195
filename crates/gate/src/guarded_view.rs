//! The state as a policy's expressions see it. Every read goes through the view, and so is guarded.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use jiff::Timestamp;
use mitr_format::{Amount, Digest, FactKey, SessionKey, Time};
use mitr_policy::matrix::Number;
use mitr_policy::{Budget, Collection, Remembered, Window, World};
use mitr_state::{Facts, Recalled, View};

use crate::Gate;
use crate::keys::Purpose;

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
        }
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
        view.tainted(&self.session) || self.queued_by().is_some_and(|session| view.tainted(session))
    }

    fn remembered(&self, collection: &str, key: &str) -> Remembered {
        let key = FactKey { collection: collection.to_owned(), key: key.to_owned() };
        match self.view.borrow_mut().fact(self.home(), &key) {
            Recalled::Absent => Remembered::Absent,
            Recalled::Unknown => Remembered::Unknown,
            Recalled::Value(text) => Remembered::Value(text),
        }
    }

    fn collection(&self, name: &str) -> Collection {
        let Facts { entries, incomplete } = self.view.borrow_mut().collection(self.home(), name);
        Collection { facts: entries, incomplete }
    }

    fn used(&self, budget: &Budget, key: &str) -> Number {
        let (key, mut uses) = (self.budget_key(budget, key), self.uses.borrow_mut());
        let used = uses.iter().find(|(read, _)| *read == key).map(|(_, used)| *used).unwrap_or_else(|| {
            let used = self.view.borrow().used(&key);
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
