//! Turning the journal's records into notices.
//!
//! No record tells that a hold expired, or which ones a revocation closed, so the follower keeps the open holds itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead};

use mitr_format::{HoldId, Time};
use mitr_ledger::line::{self, Line, Start};
use mitr_ledger::{Hash, Head};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::notice::{Ending, Event, Held, Notice, Order, Scope};

/// A reading ends here, and its notices are all that a new leader may send again.
const BATCH_NOTICES: usize = 32;
const BATCH_BYTES: u64 = 16 << 20;

/// A place between two lines. It is the same on every node, since their journals are equal byte for byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub bytes: u64,
    #[serde(with = "hex")]
    sha256: Hash,
}

impl From<&Head> for Place {
    fn from(head: &Head) -> Place {
        Place { bytes: head.bytes, sha256: head.sha256 }
    }
}

/// All that another follower needs to go on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub place: Place,
    /// The `seq` of each record that opened a hold which is still open there.
    pub open: Vec<u64>,
}

#[derive(Clone)]
pub struct Follower {
    place: Place,
    open: BTreeMap<HoldId, Held>,
    by_end: BTreeSet<(Time, HoldId)>,
}

/// A record of any kind. A member that is not of the expected type counts as absent, since kinds share names.
struct Record<'a>(HashMap<String, &'a RawValue>);

impl Record<'_> {
    fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    fn scope(&self) -> Scope {
        Scope { agent: self.get("agent"), session: self.get("session"), tool: self.get("tool") }
    }

    fn opens(&self) -> Option<Held> {
        let (hold, expires) = (HoldId(self.get("seq")?), self.get("expires")?);
        let (caller, session, tool, change) = match (&*self.text("kind"), &*self.text("event")) {
            ("decision", _) => (self.text("agent"), self.get("session"), self.get("tool"), None),
            ("change", "ask") => (self.text("by"), None, None, self.get("change")),
            _ => return None,
        };
        Some(Held { hold, caller, session, tool, change, fingerprint: self.text("fingerprint"), expires })
    }
}

impl Follower {
    /// `line` gives the text of a record by its `seq`.
    pub fn resume(cursor: &Cursor, mut line: impl FnMut(u64) -> io::Result<String>) -> io::Result<Follower> {
        let mut follower = Follower { place: cursor.place, open: BTreeMap::new(), by_end: BTreeSet::new() };
        for seq in &cursor.open {
            let held = Record(serde_json::from_str(&line(*seq)?)?).opens();
            follower.keep(held.ok_or_else(|| io::Error::other(format!("record {seq} opens no hold")))?);
        }
        Ok(follower)
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { place: self.place, open: self.open.keys().map(|hold| hold.0).collect() }
    }

    pub(crate) fn place(&self) -> Place {
        self.place
    }

    /// Whether [`Follower::read`] has anything to do in a journal of this length.
    pub(crate) fn is_behind(&self, bytes: u64, time: Time) -> bool {
        self.place.bytes < bytes || self.by_end.first().is_some_and(|(end, _)| *end <= time)
    }

    /// Reads some of `rest`, the lines from its place on, which hold every record before `time`.
    /// After an error it must not be used again.
    pub fn read(&mut self, mut rest: impl BufRead, time: Time) -> io::Result<Vec<Notice>> {
        let (mut notices, mut text, began) = (Vec::new(), String::new(), self.place.bytes);
        while notices.len() < BATCH_NOTICES && self.place.bytes - began < BATCH_BYTES {
            text.clear();
            if rest.read_line(&mut text)? == 0 {
                self.expire(time, &mut notices);
                break;
            }
            let damaged = |why| io::Error::other(format!("a line of the journal is damaged: {why}"));
            let whole = text.strip_suffix('\n').unwrap_or_default();
            // A node mends a damaged file in time. Until then it must neither skip a record nor make one up.
            let Line { body, sha256, .. } = Line::split(whole.as_bytes()).map_err(damaged)?;
            if line::sha256(&self.place.sha256, body) != sha256 {
                return Err(damaged("its sha256 does not follow from the record before it"));
            }
            let start = Start::read(body).map_err(damaged)?;
            self.expire(Time(start.ts_micros), &mut notices);
            // Most lines are calls that concern nobody, and are not worth parsing.
            let matters = match start.kind {
                "decision" => whole.contains(r#""hold":"#) || whole.contains(r#""halted_until":"#),
                kind => kind != "outcome",
            };
            if matters {
                let events = self.take(start.kind, &Record(serde_json::from_str(whole)?));
                let (seq, time) = (start.seq, Time(start.ts_micros));
                notices.extend(events.into_iter().map(|event| Notice { seq, time, event }));
            }
            self.place = Place { bytes: self.place.bytes + text.len() as u64, sha256 };
        }
        Ok(notices)
    }

    fn take(&mut self, kind: &str, record: &Record) -> Vec<Event> {
        let (author, hold) = (record.text("by"), record.get("hold"));
        let (by, order) = (Some(author.as_str()), Order { scope: record.scope(), by: author.clone() });
        let mut events = Vec::from_iter(self.close(record.get("approved"), Ending::Allowed, None));
        if let Some(held) = record.opens() {
            if held.change.is_some() {
                events
                    .extend(self.void(|old| old.change.is_some() && old.fingerprint == held.fingerprint, by));
            }
            events.push(Event::Held(held.clone()));
            self.keep(held);
        }
        events.extend(record.get("halted_until").map(|until| Event::Halted { scope: record.scope(), until }));
        match (kind, &*record.text("event")) {
            ("decision", _) if record.text("verdict") == "allow" => {
                events.extend(self.close(hold, Ending::Allowed, None));
            }
            ("hold" | "change", "reject") => events.extend(self.close(hold, Ending::Rejected, by)),
            ("hold" | "change", "revoke") => events.extend(self.close(hold, Ending::Revoked, by)),
            ("caller", "revoke") => {
                let name = record.text("name");
                events.extend(self.void(|held| held.caller == name, by));
            }
            ("restore", _) => {
                events.extend(self.void(|_| true, by));
                events.push(Event::Frozen(order));
            }
            ("freeze", "freeze") => events.push(Event::Frozen(order)),
            ("freeze", "unfreeze") => events.push(Event::Unfrozen(order)),
            ("freeze", "release") => events.push(Event::Released(order)),
            _ => {}
        }
        events
    }

    fn keep(&mut self, held: Held) {
        self.by_end.insert((held.expires, held.hold));
        self.open.insert(held.hold, held);
    }

    /// A hold from before the follower's start ends unannounced, as it began.
    fn close(&mut self, hold: Option<HoldId>, outcome: Ending, by: Option<&str>) -> Option<Event> {
        let held = self.open.remove(&hold?)?;
        self.by_end.remove(&(held.expires, held.hold));
        Some(Event::Closed { held, outcome, by: by.map(str::to_owned) })
    }

    fn void(&mut self, chosen: impl Fn(&Held) -> bool, by: Option<&str>) -> Vec<Event> {
        let holds: Vec<HoldId> =
            self.open.values().filter(|held| chosen(held)).map(|held| held.hold).collect();
        holds.into_iter().filter_map(|hold| self.close(Some(hold), Ending::Voided, by)).collect()
    }

    /// Whatever ends at a time has ended for a record with that time.
    fn expire(&mut self, now: Time, notices: &mut Vec<Notice>) {
        while let Some(&(time, hold)) = self.by_end.first().filter(|(end, _)| *end <= now)
            && let Some(event) = self.close(Some(hold), Ending::Expired, None)
        {
            notices.push(Notice { seq: hold.0, time, event });
        }
    }
}
