//! Why a held call was rejected. The session that queued it remembers that like a fact, so it has a fact's bounds.

use std::sync::Arc;

use mitr_format::{Digest, FactKey, HoldId, SessionKey};

use crate::facts::Taught;
use crate::{Recalled, State, View};

fn key(call: &Digest) -> FactKey {
    // No policy names a collection so.
    FactKey { collection: "\0rejected".into(), key: call.to_string() }
}

impl State {
    /// `notice` lasts as long as the hold would have.
    pub(crate) fn reject_hold(&mut self, id: HoldId, notice: String) {
        let Some(hold) = self.live.holds.get(&id).cloned() else { return };
        self.learn(&hold.session, &key(&hold.call.key), Taught::Value(notice.into(), hold.expires), id.0);
        self.reweigh(&hold.session);
        self.close_hold(id);
    }

    /// For a call that is queued anew.
    pub(crate) fn forget_rejection(&mut self, session: &SessionKey, call: &Digest, id: HoldId) {
        if self.fact(session, &key(call)).is_some() {
            self.learn(session, &key(call), Taught::Absent, id.0);
        }
    }
}

impl View {
    /// What to tell the agent, if the call with this [`mitr_format::HeldCall::key`] was rejected.
    pub fn rejection(&mut self, session: &SessionKey, call: &Digest) -> Option<Arc<str>> {
        match self.fact(session, &key(call)) {
            Recalled::Value(notice) => Some(notice),
            Recalled::Absent | Recalled::Unknown => None,
        }
    }
}
