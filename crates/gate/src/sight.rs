//! The state as a policy's expressions see it. Every read goes through the view, and so is guarded.

use std::cell::{Cell, RefCell};

use jiff::Timestamp;
use mitr_policy::matrix::Number;
use mitr_policy::{Budget, Window, World, json};
use mitr_state::{Amount, Digest, FactKey, SessionKey, Time, View};
use serde_json::Value as Json;

use crate::Gate;
use crate::keys::Purpose;

/// A `remember` can wrap a result, so this is above any limit on results.
const REMEMBERED_DEPTH_MAX: usize = 200;

pub(crate) struct Sight<'a, 'v> {
    gate: &'a Gate,
    pub(crate) view: RefCell<&'a mut View<'v>>,
    session: &'a SessionKey,
    /// The session that queued the call. Its facts and budgets count, and the taint of both.
    pub(crate) queued_by: Cell<Option<&'a SessionKey>>,
    /// Each use as it was first read, so that a refusal and its repairs agree.
    uses: RefCell<Vec<(Digest, Amount)>>,
}

impl<'a, 'v> Sight<'a, 'v> {
    pub(crate) fn new(gate: &'a Gate, view: &'a mut View<'v>, session: &'a SessionKey) -> Self {
        Self { gate, view: RefCell::new(view), session, queued_by: Cell::new(None), uses: RefCell::default() }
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

    fn home(&self) -> &'a SessionKey {
        self.queued_by.get().unwrap_or(self.session)
    }
}

impl World for Sight<'_, '_> {
    fn tainted(&self) -> bool {
        let mut view = self.view.borrow_mut();
        view.tainted(self.session) || self.queued_by.get().is_some_and(|session| view.tainted(session))
    }

    fn remembered(&self, collection: &str, key: &str) -> Option<Json> {
        let key = FactKey { collection: collection.to_owned(), key: key.to_owned() };
        json::parse(&self.view.borrow_mut().fact(self.home(), &key)?, REMEMBERED_DEPTH_MAX).ok()
    }

    fn collection(&self, name: &str) -> Vec<(String, Json)> {
        let facts = self.view.borrow_mut().collection(self.home(), name).into_iter();
        facts.filter_map(|(key, text)| Some((key, json::parse(&text, REMEMBERED_DEPTH_MAX).ok()?))).collect()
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

pub(crate) fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_microsecond(time.0).unwrap_or(Timestamp::MAX)
}
