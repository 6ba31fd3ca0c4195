//! Which records a verifier still needs, to check those that come later.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use crate::line::{self, Start};

/// What a record says. A later one of the same role takes its place.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Settings,
    Policy,
    Caller(String),
    Key {
        id: String,
        holder: String,
    },
    /// A restore freezes all and is always kept, so the record that lifts that is kept too.
    FreezeOfAll,
    Freeze {
        agent: Option<String>,
        tool: Option<String>,
    },
    Hold(String),
    Signature {
        hold: String,
        signer: String,
        key: Option<String>,
    },
    Halt {
        agent: String,
        session: String,
        tool: String,
    },
}

struct Kept {
    seq: u64,
    /// When it ends by itself.
    until: Option<i64>,
    /// For a hold: whose it is.
    caller: String,
    is_change: bool,
}

#[derive(Default)]
pub(super) struct InForce {
    kept: BTreeMap<Role, Kept>,
    /// The records that are no longer needed, for the caller to take.
    pub(super) ended: Vec<u64>,
}

/// A record's top level. Kinds share names, so a member of another type counts as absent.
struct Members<'a>(BTreeMap<&'a [u8], &'a [u8]>);

impl Members<'_> {
    fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(self.0.get(name.as_bytes())?).ok()
    }

    fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }
}

impl InForce {
    /// Returns whether the record is needed.
    pub(super) fn take(&mut self, start: &Start<'_>, text: &[u8]) -> bool {
        let has = |member: &str| memchr::memmem::find(text, member.as_bytes()).is_some();
        // Most lines are calls that leave nothing in force, and are not worth parsing.
        if start.kind == "outcome"
            || start.kind == "decision" && !has(r#""hold":"#) && !has(r#""halted_until":"#)
        {
            return false;
        }
        let record = Members(line::members(text).collect());
        let Some((role, until)) = self.role(start, &record) else {
            return crate::keys::KINDS.contains(&start.kind);
        };
        let is_change = start.kind == "change";
        let caller = record.text(if is_change { "by" } else { "agent" });
        let replaced = self.kept.insert(role, Kept { seq: start.seq, until, caller, is_change });
        self.ended.extend(replaced.map(|kept| kept.seq));
        true
    }

    pub(super) fn expire(&mut self, now: i64) {
        self.end(|_, kept| kept.until.is_some_and(|until| until <= now));
    }

    /// Ends what the record ends. Gives what it begins, and when that is over.
    fn role(&mut self, start: &Start<'_>, record: &Members<'_>) -> Option<(Role, Option<i64>)> {
        let [name, hold] = ["name", "hold"].map(|member| record.text(member));
        let lasting = |role| Some((role, None));
        match (start.kind, &*record.text("event")) {
            ("settings", _) => return lasting(Role::Settings),
            ("policy", _) => {
                if record.get("held_keys") == Some(true) {
                    self.end(|role, kept| {
                        matches!(role, Role::Signature { key: None, .. }) && !kept.is_change
                    });
                }
                return lasting(Role::Policy);
            }
            ("restore", _) => self.end(|role, _| matches!(role, Role::Hold(_))),
            ("caller", "create") => {
                if record.get("voids") == Some(true) {
                    self.end(|role, _| matches!(role, Role::Signature { signer, .. } if *signer == name));
                }
                return lasting(Role::Caller(name));
            }
            ("caller", "revoke") => self.end(|role, kept| match role {
                Role::Caller(who) | Role::Key { holder: who, .. } | Role::Signature { signer: who, .. } => {
                    *who == name
                }
                Role::Hold(_) => kept.caller == name,
                _ => false,
            }),
            ("key", "enrol") => return lasting(Role::Key { id: record.text("key"), holder: name }),
            ("key", "revoke") => {
                let revoked = record.text("key");
                self.end(|role, _| {
                    matches!(role, Role::Key { id, .. } | Role::Signature { key: Some(id), .. } if *id == revoked)
                });
            }
            ("freeze", "release") => {
                let fits =
                    |member, value: &String| record.get::<String>(member).is_none_or(|only| only == *value);
                self.end(|role, _| match role {
                    Role::Halt { agent, session, tool } => {
                        fits("agent", agent) && fits("session", session) && fits("tool", tool)
                    }
                    _ => false,
                });
            }
            ("freeze", _) if record.get("all") == Some(true) => return lasting(Role::FreezeOfAll),
            ("freeze", event) => {
                let freeze = Role::Freeze { agent: record.get("agent"), tool: record.get("tool") };
                if event == "freeze" {
                    return lasting(freeze);
                }
                self.ended.extend(self.kept.remove(&freeze).map(|kept| kept.seq));
            }
            ("decision", _) | ("change", "ask") if record.0.contains_key(&b"expires"[..]) => {
                return Some((Role::Hold(format!("h-{}", start.seq)), record.get("expires")));
            }
            ("decision", _) if record.text("verdict") == "allow" => self.close(hold),
            ("decision", _) => {
                let [agent, session, tool] = ["agent", "session", "tool"].map(|member| record.text(member));
                return Some((Role::Halt { agent, session, tool }, Some(record.get("halted_until")?)));
            }
            ("hold" | "change", "sign") if self.kept.contains_key(&Role::Hold(hold.clone())) => {
                let proof = record.0.get(&b"proof"[..]).map(|proof| Members(line::members(proof).collect()));
                let key = proof.map(|proof| proof.text("key"));
                let signer = record.text("by");
                // A signature by a key replaces one by the same signer's token, which must not count again.
                let by_token = Role::Signature { hold: hold.clone(), signer: signer.clone(), key: None };
                self.ended.extend(self.kept.remove(&by_token).map(|kept| kept.seq));
                return lasting(Role::Signature { hold, signer, key });
            }
            ("hold" | "change", "reject" | "revoke") => self.close(hold),
            _ => {}
        }
        None
    }

    fn end(&mut self, is_chosen: impl Fn(&Role, &Kept) -> bool) {
        for (role, kept) in Vec::from_iter(self.kept.extract_if(.., |role, kept| is_chosen(role, kept))) {
            self.ended.push(kept.seq);
            if let Role::Hold(hold) = role {
                self.close(hold);
            }
        }
    }

    /// Ends a hold with its signatures.
    fn close(&mut self, hold: String) {
        let signature = |hold| Role::Signature { hold, signer: String::new(), key: None };
        let signatures = signature(hold.clone())..signature(format!("{hold}\0"));
        self.ended.extend(self.kept.extract_if(signatures, |_, _| true).map(|(_, kept)| kept.seq));
        self.ended.extend(self.kept.remove(&Role::Hold(hold)).map(|kept| kept.seq));
    }
}
