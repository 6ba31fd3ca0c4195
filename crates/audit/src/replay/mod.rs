//! Deriving each verdict again from the policy's matrix, the recorded facts and the records before it.
//!
//! It shares no logic with the state machine that it checks. `verify/src/replay.py` makes the same checks.

mod budgets;
mod checked;
mod expiring;
mod judge;
mod proofs;
mod rounds;

use std::collections::{HashMap, HashSet};

use mitr_format::record::{
    CallerChange, CallerEvent, Cleared, HoldChange, HoldEvent, Reported, Stop, StopEvent,
};
use mitr_format::{CallerKind, Confirmation, Digest, HoldId, Scope, Time, Verdict};
use mitr_ledger::line::Start;
use mitr_ledger::records::read;

use self::budgets::Budgets;
use self::checked::{Checked, Signers, require};
use self::expiring::Expiring;
use self::judge::Judge;
use self::proofs::Proofs;
use self::rounds::Rounds;
use crate::records::{Act, Decision, Settings};

const NOT_OPEN: &str = "its hold is not open";

#[derive(Default)]
pub struct Replay {
    pub decisions: u64,
    settings: Settings,
    judge: Option<Judge>,
    /// The record that made each, by name.
    callers: HashMap<String, CallerChange>,
    freezes: HashSet<Scope>,
    holds: Expiring<HoldId, Hold>,
    budgets: Budgets,
    rounds: Rounds,
    proofs: Proofs,
    /// It did not see the journal's start.
    is_part: bool,
}

struct Hold {
    agent: String,
    fingerprint: Digest,
    expires: Time,
    /// By signer.
    signatures: HashMap<String, Act>,
}

impl mitr_ledger::verify::Replay for Replay {
    fn record(&mut self, start: &Start<'_>, line: &[u8]) -> Checked {
        let now = Time(start.ts_micros);
        match start.kind {
            "decision" => self.decision(&Decision::read(start, line)?)?,
            "outcome" => {
                let outcome: Reported = read(line)?;
                self.rounds.touch(&outcome.agent, &outcome.session, now, &self.settings);
                self.budgets.refund(outcome.ok, &read(line)?)?;
            }
            "settings" => {
                let settings = Settings::read(line)?;
                if settings.facts_s != self.settings.facts_s {
                    self.rounds.doubt();
                }
                self.settings = settings;
            }
            "policy" => {
                let judge = self.judge.insert(Judge::new(read(line)?)?);
                if judge.held_keys {
                    self.void(|signature| signature.proof.is_none());
                }
            }
            "restore" => {
                self.holds.clear();
                self.freezes.insert(Scope::All);
            }
            "caller" => {
                let Act { name, voids, .. } = read(line)?;
                if voids {
                    self.void(|signature| signature.by == name);
                }
                self.caller(read(line)?);
            }
            "freeze" => self.freeze(read(line)?),
            "hold" => self.hold(read(line)?, read(line)?, now)?,
            "key" => {
                let Act { event, key, .. } = read(line)?;
                if event == "revoke" {
                    self.void(|signature| signature.is_made_with(&key));
                }
            }
            "clear" => {
                let cleared: Cleared = read(line)?;
                let is_in_force =
                    self.judge.as_ref().is_some_and(|it| it.has_budget(&cleared.budget, &cleared.window));
                require(!is_in_force, "it clears a budget that is in force")?;
                self.budgets.clear(&cleared)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn inherit(&mut self, start: &Start<'_>, line: &[u8]) -> Checked {
        match start.kind {
            "decision" => {
                let record = Decision::read(start, line)?;
                self.rounds.inherit(&record);
                record.settled.expires.map_or(Ok(()), |_| self.use_hold(&record).map(drop))
            }
            // Its signer's record may have been replaced by a later one.
            "hold" => {
                let (HoldChange { hold, .. }, act): (_, Act) = (read(line)?, read(line)?);
                self.holds.get_mut(&hold).ok_or(NOT_OPEN)?.signatures.insert(act.by.clone(), act);
                Ok(())
            }
            _ => self.record(start, line),
        }
    }

    fn resume(&mut self, records: u64, ts_micros: i64) {
        self.budgets.unseen = Some((records, Time(ts_micros)));
        (self.proofs.forgotten_before, self.is_part) = (records, true);
    }
}

impl Replay {
    fn caller(&mut self, change: CallerChange) {
        let name = change.name.clone();
        if change.event == CallerEvent::Create {
            self.callers.insert(name, change);
            return;
        }
        self.callers.remove(&name);
        self.holds.retain(|_, hold| {
            hold.signatures.remove(&name);
            hold.agent != name
        });
    }

    fn void(&mut self, is_void: impl Fn(&Act) -> bool) {
        self.holds.values_mut().for_each(|hold| hold.signatures.retain(|_, signature| !is_void(signature)));
    }

    fn freeze(&mut self, stop: Stop) {
        let named = [
            stop.all.then_some(Scope::All),
            stop.agent.clone().map(Scope::Agent),
            stop.tool.clone().map(Scope::Tool),
        ];
        match stop.event {
            StopEvent::Release => self.rounds.release(&stop),
            StopEvent::Freeze => self.freezes.extend(named.into_iter().flatten()),
            StopEvent::Unfreeze => self.freezes.retain(|scope| !named.iter().flatten().any(|it| it == scope)),
        }
    }

    fn hold(&mut self, HoldChange { event, hold: id, .. }: HoldChange, act: Act, now: Time) -> Checked {
        let hold = self.holds.get_mut(&id).filter(|hold| hold.expires > now).ok_or(NOT_OPEN)?;
        if event == HoldEvent::Sign {
            let is_signer =
                self.callers.get(&act.by).is_some_and(|it| it.caller_kind == Some(CallerKind::Signer));
            require(is_signer, "its signer has no valid token")?;
            let demands_keys = self.judge.as_ref().is_some_and(|judge| judge.held_keys);
            require(act.proof.is_some() || !demands_keys, "the policy demands a held key")?;
            if act.proof.is_some() || !hold.signatures.contains_key(&act.by) {
                hold.signatures.insert(act.by.clone(), act);
            }
        } else {
            self.holds.remove(&id);
        }
        Ok(())
    }

    fn decision(&mut self, record: &Decision<'_>) -> Checked {
        self.decisions += 1;
        let agent = self.callers.get(&*record.agent).ok_or("its agent has no valid token")?;
        require(agent.may_confirm || record.confirmation.is_none(), "its agent's token may not confirm")?;
        let frozen = self.freezes.iter().any(|scope| match scope {
            Scope::All => true,
            Scope::Agent(name) => *name == record.agent,
            Scope::Tool(name) => *name == record.tool,
        });
        require(frozen == record.fails("frozen"), "it does not agree with the freezes then in force")?;
        let signers = self.use_hold(record)?;
        let judge = self.judge.as_ref().filter(|judge| judge.hash == record.policy);
        let judge = judge.ok_or("it was not decided by the policy then in force")?;
        let shadow = judge.check(record, &signers, (&mut self.budgets, &mut self.proofs), &self.settings)?;

        let verdict = record.settled.verdict;
        let session = self.rounds.touch(&record.agent, &record.session, record.now, &self.settings);
        let halts = !shadow && !frozen && judge.halts(record);
        let asks = record.confirmation == Some(Confirmation::Needed);
        let counted = matches!(verdict, Verdict::Deny | Verdict::Halt) && halts && !asks;
        let halted = session.count(record, (counted, self.is_part), &self.settings)? && halts;
        require(!halted || record.confirmation.is_none(), "a confirmation cannot open a halted tool")?;
        require(!asks || verdict == Verdict::Deny, "it needs a confirmation, and is no refusal")?;
        require(halted || !record.fails("halted"), "it cites a halt that is not on")?;
        let expected = match record.failed.is_empty() {
            // A halt leaves the queue open.
            true if !halted || record.settled.hold.is_some() => Verdict::Allow,
            false if verdict == Verdict::Hold && !shadow => Verdict::Hold,
            _ if halted => Verdict::Halt,
            _ => Verdict::Deny,
        };
        if verdict != expected {
            return Err(format!(
                "its verdict is {}, but the policy gives {}",
                verdict.name(),
                expected.name()
            ));
        }
        let proceeds = verdict == Verdict::Allow || shadow && !frozen;
        require(record.settled.proceed == proceeds, "whether it proceeds does not follow from its verdict")
    }

    /// The signers whose signatures count for a decision.
    fn use_hold(&mut self, record: &Decision<'_>) -> Checked<Signers> {
        if let Some(expires) = record.settled.expires {
            let id = HoldId(record.seq);
            require(
                record.settled.verdict == Verdict::Hold && record.settled.hold == Some(id),
                "it cannot open this hold",
            )?;
            self.holds.sweep(|hold| hold.expires <= record.now);
            let (agent, fingerprint) = (record.agent.to_string(), record.fingerprint);
            self.holds.insert(id, Hold { agent, fingerprint, expires, signatures: HashMap::new() });
        }
        let Some(id) = record.settled.hold else {
            return require(record.settled.verdict != Verdict::Hold, NOT_OPEN).map(|()| Signers::new());
        };
        let hold = self.holds.get(&id).filter(|hold| hold.expires > record.now).ok_or(NOT_OPEN)?;
        let same_call = hold.agent == record.agent && hold.fingerprint == record.fingerprint;
        require(same_call, "its hold is for another call")?;
        let signers = hold.signatures.values().map(|act| (act.by.clone(), act.role.clone())).collect();
        if record.settled.verdict == Verdict::Allow {
            self.holds.remove(&id);
        }
        Ok(signers)
    }
}
