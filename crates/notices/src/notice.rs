//! One event, and its body as JSON. It holds names as the journal shows them, and never a call's arguments.

use jiff::Timestamp;
use mitr_format::{HoldId, Time};
use serde::{Serialize, Serializer};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::webhook::Topic;

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// The record that tells of it. An expiry has none, and gives its hold's.
    pub seq: u64,
    pub time: Time,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Event {
    Held(Held),
    Closed {
        #[serde(flatten)]
        held: Held,
        outcome: Ending,
        by: Option<String>,
    },
    Halted {
        #[serde(flatten)]
        scope: Scope,
        #[serde(serialize_with = "as_text")]
        until: Time,
    },
    Released(Order),
    Frozen(Order),
    Unfrozen(Order),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Held {
    pub hold: HoldId,
    /// The agent that made a call, or the administrator who asked for a change.
    pub caller: String,
    pub session: Option<String>,
    pub tool: Option<String>,
    /// The kind of record that a change would write.
    pub change: Option<String>,
    #[serde(skip)]
    pub fingerprint: String,
    #[serde(serialize_with = "as_text")]
    pub expires: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Allowed,
    Rejected,
    Revoked,
    Expired,
    /// Its caller was revoked, or the cluster restored. Or it is an outdated change that was asked for again.
    Voided,
}

/// What is absent is not narrowed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Scope {
    pub agent: Option<String>,
    pub session: Option<String>,
    pub tool: Option<String>,
}

/// What an administrator did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Order {
    #[serde(flatten)]
    pub scope: Scope,
    pub by: String,
}

pub(crate) fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_microsecond(time.0).unwrap_or(Timestamp::MAX)
}

fn as_text<S: Serializer>(time: &Time, out: S) -> Result<S::Ok, S::Error> {
    timestamp(*time).serialize(out)
}

impl Notice {
    pub fn kind(&self) -> (Topic, &'static str) {
        match self.event {
            Event::Held(_) => (Topic::Hold, "hold.opened"),
            Event::Closed { .. } => (Topic::Hold, "hold.closed"),
            Event::Halted { .. } => (Topic::Halt, "halt.started"),
            Event::Released(_) => (Topic::Halt, "halt.released"),
            Event::Frozen(_) => (Topic::Freeze, "freeze.started"),
            Event::Unfrozen(_) => (Topic::Freeze, "freeze.lifted"),
        }
    }

    fn hold(&self) -> Option<HoldId> {
        match &self.event {
            Event::Held(held) | Event::Closed { held, .. } => Some(held.hold),
            _ => None,
        }
    }

    /// The same from every leader. It covers the time, since a restored cluster uses a `seq` again.
    pub(crate) fn id(&self, cluster: &str) -> String {
        let named = json!([cluster, self.kind().1, self.seq, self.time, self.hold()]);
        format!("msg_{}", hex::encode(Sha256::digest(named.to_string()).split_at(16).0))
    }

    pub(crate) fn link(&self, console: &str) -> String {
        match &self.event {
            Event::Held(held) | Event::Closed { held, .. } => format!("{console}/#/queue/{}", held.hold),
            Event::Halted { .. } => format!("{console}/#/decisions/{}", self.seq),
            _ => format!("{console}/#/overview"),
        }
    }

    pub(crate) fn json(&self, cluster: &str, console: &str) -> String {
        #[derive(Serialize)]
        struct Data<'a> {
            cluster: &'a str,
            seq: u64,
            #[serde(flatten)]
            event: &'a Event,
            link: String,
        }
        let data = Data { cluster, seq: self.seq, event: &self.event, link: self.link(console) };
        json!({"type": self.kind().1, "timestamp": timestamp(self.time), "data": data}).to_string()
    }
}
