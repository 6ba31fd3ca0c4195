//! Signatures by keys that their signers hold. `verify/src/signatures.py` makes the same checks.

use std::collections::{BTreeMap, HashMap};

use mitr_signature::{Key, Proof, Statement};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::report::Tally;
use crate::keys::{self, Member, Members};
use crate::line::Start;
use crate::records::read;

const HOLDS_KEPT_AT_LEAST: usize = 512;
const NOT_OPEN: &str = "its hold is not open";

/// The members that matter here, of a record of any kind but `policy`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Act {
    by: String,
    event: String,
    name: String,
    key: String,
    hold: String,
    role: Option<String>,
    voids: bool,
    fingerprint: Option<String>,
    expires: Option<i64>,
}

#[derive(Deserialize)]
struct Signed {
    proof: Option<Proof>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Decision<'a> {
    policy: String,
    fingerprint: String,
    verdict: String,
    hold: Option<String>,
    expires: Option<i64>,
    matrix: Option<usize>,
    #[serde(borrow)]
    facts: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Policy {
    name: String,
    hash: String,
    held_keys: bool,
    matrix: Matrix,
}

#[derive(Default, Deserialize)]
struct Matrix {
    tools: Vec<Tool>,
}

#[derive(Deserialize)]
struct Tool {
    facts: Vec<Fact>,
}

#[derive(Deserialize)]
struct Fact {
    name: String,
    source: Box<RawValue>,
}

#[derive(Deserialize)]
struct Counted {
    /// Present, though it may be null.
    #[serde(deserialize_with = "Option::deserialize")]
    signed: Option<String>,
}

#[derive(Default)]
struct Hold {
    /// In an extract, the first decision with it may come after its signatures.
    fingerprint: Option<String>,
    expires: Option<i64>,
    /// By signer: the key's id and the role.
    signers: BTreeMap<String, (String, Option<String>)>,
}

/// A signature whose call is not known yet.
struct Unchecked {
    seq: u64,
    signer: String,
    key: Key,
    proof: Proof,
}

#[derive(Default)]
pub(super) struct Signatures {
    is_extract: bool,
    /// By id, each with its holder's name.
    keys: HashMap<String, (String, Key)>,
    /// The nodes' checkpoint keys, which sign a recovery.
    members: Vec<Member>,
    policy: Policy,
    holds: HashMap<String, Hold>,
    holds_kept: usize,
    unchecked: HashMap<String, Vec<Unchecked>>,
    pub(super) tally: Tally,
}

impl Signatures {
    pub(super) fn new(is_extract: bool) -> Self {
        Self { is_extract, ..Self::default() }
    }

    pub(super) fn record(&mut self, start: &Start<'_>, line: &[u8], origin: &str) -> Result<(), String> {
        if keys::KINDS.contains(&start.kind) {
            self.members = read::<Members>(line)?.members;
        }
        match start.kind {
            "policy" => self.policy = read(line)?,
            "restore" => self.holds.clear(),
            "key" => self.key(read(line)?, line)?,
            "caller" => {
                let Act { event, name, voids, .. } = read(line)?;
                if event == "revoke" {
                    self.revoke(|_, holder| holder == name);
                } else if voids {
                    self.void(|_, signer| signer == name);
                }
            }
            "hold" | "change" => self.act(start, read(line)?, line, origin)?,
            // Most decisions have no hold, and reading each would slow the whole check.
            "decision" if self.policy.held_keys || memchr::memmem::find(line, br#""hold""#).is_some() => {
                self.decision(start, read(line)?, origin)?
            }
            _ => {}
        }
        Ok(())
    }

    /// The first signature whose call never came.
    pub(super) fn first_unchecked(&self) -> Option<u64> {
        self.unchecked.values().flatten().map(|signature| signature.seq).min()
    }

    fn key(&mut self, Act { event, name, key: id, .. }: Act, line: &[u8]) -> Result<(), String> {
        if event == "revoke" {
            self.revoke(|known, _| known == id);
        } else if event == "enrol" {
            let key: Key = read(line)?;
            key.validate().map_err(|why| why.to_string())?;
            if key.id() != id || self.keys.insert(id, (name, key)).is_some() {
                return Err("its key has another id, or is enrolled already".into());
            }
        }
        Ok(())
    }

    /// Ends the keys that are chosen by their id and holder, and their signatures on open holds.
    fn revoke(&mut self, is_chosen: impl Fn(&str, &str) -> bool) {
        self.keys.retain(|id, (holder, _)| !is_chosen(id, holder));
        self.void(is_chosen);
    }

    fn void(&mut self, is_chosen: impl Fn(&str, &str) -> bool) {
        for hold in self.holds.values_mut() {
            hold.signers.retain(|signer, (id, _)| !is_chosen(id, signer));
        }
    }

    fn act(&mut self, start: &Start<'_>, act: Act, line: &[u8], origin: &str) -> Result<(), String> {
        match act.event.as_str() {
            "sign" => return self.sign(start, act, line, origin),
            "recover" => return self.recover(act, line, origin),
            "ask" => {
                self.sweep(start.ts_micros);
                let hold = Hold { fingerprint: act.fingerprint, expires: act.expires, ..Hold::default() };
                self.holds.insert(format!("h-{}", start.seq), hold);
            }
            _ => drop(self.holds.remove(&act.hold)),
        }
        Ok(())
    }

    /// A node stands in for a missing administrator.
    fn recover(&self, Act { by, hold, .. }: Act, line: &[u8], origin: &str) -> Result<(), String> {
        let member = self.members.iter().find(|member| member.name == by).ok_or("its signer is no member")?;
        let fingerprint = self.holds.get(&hold).and_then(|hold| hold.fingerprint.as_ref()).ok_or(NOT_OPEN)?;
        let proof = read::<Signed>(line)?.proof.ok_or("it has no proof")?;
        let statement = Statement { origin, hold: &hold, fingerprint, signer: &by };
        Key::ed25519(&member.key).check(&statement, &proof).map_err(|why| why.to_string())
    }

    fn sign(&mut self, start: &Start<'_>, act: Act, line: &[u8], origin: &str) -> Result<(), String> {
        let Signed { proof } = read(line)?;
        if self.is_extract {
            self.tell(start, &act, proof.as_ref());
        }
        let Some(proof) = proof else {
            self.tally.by_tokens += 1;
            return Ok(());
        };
        self.tally.by_keys += 1;
        let enrolled = self.keys.get(&proof.key).filter(|(holder, _)| *holder == act.by);
        let (_, key) = enrolled.ok_or("its key is revoked, or its signer never enrolled it")?;
        if self.is_extract {
            self.holds.entry(act.hold.clone()).or_default();
        }
        let is_open = |hold: &&mut Hold| hold.expires.is_none_or(|end| end > start.ts_micros);
        let hold = self.holds.get_mut(&act.hold).filter(is_open).ok_or(NOT_OPEN)?;
        if hold.signers.insert(act.by.clone(), (proof.key.clone(), act.role)).is_some() {
            return Err("its signer has signed this hold already".into());
        }
        let signature = Unchecked { seq: start.seq, signer: act.by, key: key.clone(), proof };
        match &hold.fingerprint {
            Some(fingerprint) => signature.check(origin, &act.hold, fingerprint),
            None => {
                self.unchecked.entry(act.hold).or_default().push(signature);
                Ok(())
            }
        }
    }

    fn tell(&mut self, start: &Start<'_>, Act { by, hold, role, .. }: &Act, proof: Option<&Proof>) {
        let (ts, Policy { name, hash, .. }) = (start.ts, &self.policy);
        let role = role.as_ref().map(|role| format!(" ({role})")).unwrap_or_default();
        let means = proof.map_or("a token".into(), |proof| format!("the key {}", proof.key));
        self.tally.told.push(format!(
            "{by}{role} signed {hold} at {ts} with {means}, under the policy {name} ({hash:.12})"
        ));
    }

    fn decision(&mut self, start: &Start<'_>, decision: Decision<'_>, origin: &str) -> Result<(), String> {
        let Some(id) = &decision.hold else { return self.check_demand(&decision, None) };
        if decision.expires.is_some() || self.is_extract {
            self.sweep(start.ts_micros);
            let hold = self.holds.entry(id.clone()).or_default();
            hold.fingerprint.get_or_insert_with(|| decision.fingerprint.clone());
            hold.expires = hold.expires.or(decision.expires);
        }
        for signature in self.unchecked.remove(id).unwrap_or_default() {
            let checked = signature.check(origin, id, &decision.fingerprint);
            checked.map_err(|why| format!("its signature at seq {} does not hold: {why}", signature.seq))?;
        }
        let hold = self.holds.get(id).filter(|hold| hold.expires.is_none_or(|end| end > start.ts_micros));
        let signed = hold.filter(|hold| !hold.signers.is_empty());
        if signed.is_some_and(|hold| hold.fingerprint.as_ref() != Some(&decision.fingerprint)) {
            return Err("its hold is for another call".into());
        }
        self.check_demand(&decision, hold)?;
        if decision.verdict == "allow" {
            self.holds.remove(id);
        }
        Ok(())
    }

    /// Under a policy that demands held keys, no other signature may have counted.
    fn check_demand(&self, decision: &Decision<'_>, hold: Option<&Hold>) -> Result<(), String> {
        if !self.policy.held_keys {
            return Ok(());
        }
        if decision.policy != self.policy.hash {
            // An extract has only the policies of its holds.
            let is_left_out = self.is_extract && decision.hold.is_none();
            return is_left_out.then_some(()).ok_or("it was not decided by the policy then in force".into());
        }
        let tool = decision.matrix.and_then(|index| self.policy.matrix.tools.get(index));
        for (fact, value) in tool.into_iter().flat_map(|tool| &tool.facts).zip(&decision.facts) {
            let Ok(Counted { signed }) = serde_json::from_str(fact.source.get()) else { continue };
            let signers = hold.into_iter().flat_map(|hold| hold.signers.values());
            let count = signers.filter(|(_, role)| signed.is_none() || *role == signed).count();
            if !read::<&str>(value.get().as_bytes())?.parse().is_ok_and(|counted: usize| counted <= count) {
                return Err(format!("the policy demands held keys, and by those {} was {count}", fact.name));
            }
        }
        Ok(())
    }

    fn sweep(&mut self, now: i64) {
        if self.holds.len() > 2 * self.holds_kept.max(HOLDS_KEPT_AT_LEAST) {
            self.holds.retain(|_, hold| hold.expires.is_none_or(|end| end > now));
            self.holds_kept = self.holds.len();
        }
    }
}

impl Unchecked {
    fn check(&self, origin: &str, hold: &str, fingerprint: &str) -> Result<(), String> {
        let statement = Statement { origin, hold, fingerprint, signer: &self.signer };
        self.key.check(&statement, &self.proof).map_err(|why| why.to_string())
    }
}
