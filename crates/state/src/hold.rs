use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::Tier;
use serde::{Deserialize, Serialize};

use crate::expiry::Timer;
use crate::guard::Version;
use crate::{Digest, SessionKey, State, Time};

/// The `seq` of the decision that queued the call, written `h-41`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct HoldId(pub u64);

impl fmt::Display for HoldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "h-{}", self.0)
    }
}

impl FromStr for HoldId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<HoldId, Self::Err> {
        let seq = text.strip_prefix("h-").and_then(|digits| digits.parse().ok());
        seq.map(HoldId).ok_or("a hold's id looks like h-41")
    }
}

/// A call that waits for signatures. The texts are JSON, as the agent sent them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldCall {
    /// Covers the agent, tool, arguments and context, so that the same call finds its hold again.
    pub key: Digest,
    pub args: String,
    pub context: String,
    /// The tool's own tier.
    pub tier: Tier,
    /// Role to number of signatures, as a JSON object.
    pub needs: String,
    /// The failed rules, as the JSON list `retry_of.violated`.
    pub violated: String,
    pub expires_after: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub id: HoldId,
    pub session: SessionKey,
    pub tool: String,
    pub call: Arc<HeldCall>,
    pub created: Time,
    pub expires: Time,
    /// One for each signer whose token is still valid: revoking a token removes its signatures.
    pub signatures: Vec<Signature>,
    pub(crate) version: Version,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub signer: String,
    pub role: Option<String>,
    pub time: Time,
}

impl Hold {
    /// Whether it has the signatures that it was queued for.
    pub fn is_ready(&self) -> bool {
        let needs: mitr_format::Needs = serde_json::from_str(&self.call.needs).unwrap_or_default();
        needs.are_met_by(self.signatures.iter().map(|signature| signature.role.as_deref()))
    }
}

impl State {
    /// The open holds, oldest first. Those past `expires` leave with the next command.
    pub fn holds(&self) -> impl ExactSizeIterator<Item = &Hold> {
        self.live.holds.values()
    }

    pub(crate) fn open_hold(&mut self, id: HoldId, session: &SessionKey, tool: &str, call: HeldCall) -> Time {
        let created = self.live.time;
        let expires = created.after(call.expires_after);
        self.live.hold_for.insert(call.key, id);
        self.live.hold_counts.add(&session.agent);
        let hold = Hold {
            id,
            session: session.clone(),
            tool: tool.to_owned(),
            call: Arc::new(call),
            created,
            expires,
            signatures: Vec::new(),
            version: self.live.next_version(),
        };
        self.live.holds.insert(id, hold);
        self.remind(expires, Timer::Hold(id));
        self.keep_session_until(session, expires);
        expires
    }

    pub(crate) fn close_hold(&mut self, id: HoldId) {
        let Some(hold) = self.live.holds.remove(&id) else { return };
        self.live.hold_for.remove(&hold.call.key);
        self.live.hold_counts.remove(&hold.session.agent);
        self.live.timers.remove(&(hold.expires, Timer::Hold(id)));
    }

    pub(crate) fn close_holds(&mut self, chosen: impl Fn(&Hold) -> bool) {
        let ids: Vec<HoldId> = self.holds().filter(|hold| chosen(hold)).map(|hold| hold.id).collect();
        ids.into_iter().for_each(|id| self.close_hold(id));
    }

    pub(crate) fn sign_hold(&mut self, id: HoldId, signer: String, role: Option<String>) {
        let (version, time) = (self.live.next_version(), self.live.time);
        let Some(hold) = self.live.holds.get_mut(&id) else { return };
        if hold.signatures.iter().all(|signature| signature.signer != signer) {
            hold.signatures.push(Signature { signer, role, time });
            hold.version = version;
        }
    }

    pub(crate) fn void_signatures(&mut self, signer: &str) {
        let version = self.live.next_version();
        for hold in self.live.holds.values_mut() {
            if let Some(at) = hold.signatures.iter().position(|signature| signature.signer == signer) {
                hold.signatures.remove(at);
                hold.version = version;
            }
        }
    }
}
