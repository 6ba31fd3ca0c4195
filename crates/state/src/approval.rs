//! Administrative changes that wait in the queue.

use std::sync::Arc;

use mitr_format::record::Approved;
use mitr_format::{Ask, Change, HeldChange, HoldId};

use crate::{Journal, State};

impl State {
    pub(crate) fn ask(&mut self, Ask { asker, call, change, signed }: Ask, id: HoldId) {
        let (tool, name) = (format!("mitr.{}", change.change.kind()), asker.agent.clone());
        // The same change, asked for again because the first hold is outdated.
        if let Some(outdated) = self.live.hold_for.get(&call.key).copied() {
            self.close_hold(outdated);
        }
        self.open_hold(id, &asker, &tool, call);
        if let Some(hold) = self.live.holds.get_mut(&id) {
            hold.change = Some(Arc::new(change));
        }
        if signed {
            self.sign_hold(id, Change::Approve { hold: id, admin: name, key: None });
        }
    }

    /// Makes the change, if the signature that was just added is its last. That one's proposal guards what it read.
    pub(crate) fn make_if_approved(&mut self, id: HoldId, journal: &mut dyn Journal) {
        let ready = self.live.holds.get(&id).filter(|hold| hold.is_ready());
        let Some(held) = ready.and_then(|hold| hold.change.clone()).filter(|held| !held.is_asked_again)
        else {
            return;
        };
        self.close_hold(id);
        let HeldChange { change, fields, .. } = Arc::unwrap_or_clone(held);
        self.change(change, &fields.and(&Approved { approved: id }), journal);
    }
}
