//! Calls that wait for signatures.

use std::sync::Arc;

use mitr_format::{Change, HeldCall, Hold, HoldId, SessionKey, Time, Timer};

use crate::{State, weight};

impl State {
    /// The open holds, oldest first. Those past `expires` leave with the next command.
    pub fn holds(&self) -> impl ExactSizeIterator<Item = &Hold> {
        self.live.holds.values()
    }

    pub(crate) fn open_hold(&mut self, id: HoldId, session: &SessionKey, tool: &str, call: HeldCall) -> Time {
        self.forget_rejection(session, &call.key, id);
        let created = self.live.time;
        let expires = created.after(call.expires_after);
        self.live.hold_for.insert(call.key, id);
        self.live.agents.entry(session.agent.clone()).or_default().holds += 1;
        self.resize(&session.agent, 0, weight::of_hold(&call));
        let hold = Hold {
            id,
            session: session.clone(),
            tool: tool.to_owned(),
            call: Arc::new(call),
            created,
            expires,
            signatures: Vec::new(),
            revision: self.next_revision(),
            keys: Default::default(),
            spends: Vec::new(),
            change: None,
            by_nodes: Vec::new(),
            is_recovered: false,
        };
        self.live.holds.insert(id, hold);
        self.remind(expires, Timer::Hold(id));
        self.keep_session_until(session, expires);
        expires
    }

    pub(crate) fn close_hold(&mut self, id: HoldId) {
        let Some(hold) = self.live.holds.remove(&id) else { return };
        self.live.hold_for.remove(&hold.call.key);
        self.resize(&hold.session.agent, weight::of_hold(&hold.call), 0);
        self.change_agent(&hold.session.agent, |agent| agent.holds = agent.holds.saturating_sub(1));
        self.live.timers.remove(&(hold.expires, Timer::Hold(id)));
    }

    pub(crate) fn close_holds(&mut self, chosen: impl Fn(&Hold) -> bool) {
        let ids: Vec<HoldId> = self.holds().filter(|hold| chosen(hold)).map(|hold| hold.id).collect();
        ids.into_iter().for_each(|id| self.close_hold(id));
    }

    pub(crate) fn sign_hold(&mut self, id: HoldId, signed: Change) {
        let (revision, time) = (self.next_revision(), self.live.time);
        let Some(hold) = self.live.holds.get_mut(&id) else { return };
        if !matches!(&signed, Change::Sign { signer, .. } if hold.is_signed_by(signer)) {
            hold.add(signed, time);
            hold.revision = revision;
        }
    }

    /// `is_void` is given a hold and one of its signers.
    pub(crate) fn void_signatures(&mut self, is_void: impl Fn(&Hold, &str) -> bool) {
        let revision = self.next_revision();
        let all = self.holds().flat_map(|hold| hold.signatures.iter().map(move |it| (hold, &it.signer)));
        let void = all.filter(|(hold, signer)| is_void(hold, signer));
        for (id, signer) in void.map(|(hold, signer)| (hold.id, signer.clone())).collect::<Vec<_>>() {
            if let Some(hold) = self.live.holds.get_mut(&id) {
                hold.signatures.retain(|signature| signature.signer != signer);
                hold.keys.remove(&signer);
                hold.revision = revision;
            }
        }
    }
}
