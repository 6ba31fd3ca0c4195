//! Deriving each verdict again from the policy's matrix, the recorded facts and the records before it.
//!
//! It shares no logic with the state machine that it checks. `verify/src/replay.py` makes the same checks.

mod budgets;
mod expiring;
mod judge;
mod records;
mod rounds;

use std::collections::{BTreeMap, HashMap, HashSet};

use mitr_ledger::line::Start;
use mitr_ledger::records::read;

use budgets::Budgets;
use expiring::Expiring;
use judge::Judge;
use records::{Caller, Decision, Freeze, HoldEvent, Outcome, Scope, Settings, SettingsRecord};
use rounds::Rounds;

type Checked<T = ()> = Result<T, String>;
/// By name, each with its role.
type Signers = BTreeMap<String, Option<String>>;

const NOT_OPEN: &str = "its hold is not open";

fn require(holds: bool, why: &str) -> Checked {
    if holds { Ok(()) } else { Err(why.into()) }
}

#[derive(Default)]
pub struct Replay {
    pub decisions: u64,
    settings: Settings,
    judge: Option<Judge>,
    /// Each one's kind, by name.
    callers: HashMap<String, String>,
    freezes: HashSet<Scope>,
    holds: Expiring<String, Hold>,
    budgets: Budgets,
    rounds: Rounds,
}

struct Hold {
    agent: String,
    fingerprint: String,
    expires: i64,
    signers: Signers,
}

impl mitr_ledger::verify::Replay for Replay {
    fn record(&mut self, start: &Start<'_>, line: &[u8]) -> Checked {
        let now = start.ts_micros;
        match start.kind {
            "decision" => self.decision(&Decision { now, ..read(line)? })?,
            "outcome" => {
                let outcome: Outcome = read(line)?;
                self.rounds.touch(&outcome.agent, &outcome.session, now, &self.settings);
                self.budgets.refund(&outcome)?;
            }
            "settings" => {
                let SettingsRecord { settings } = read(line)?;
                if settings.facts_s != self.settings.facts_s {
                    self.rounds.doubt();
                }
                self.settings = settings;
            }
            "policy" => self.judge = Some(Judge::new(read(line)?)?),
            "restore" => {
                self.holds.clear();
                self.freezes.insert(Scope { all: true, ..Scope::default() });
            }
            "caller" => self.caller(read(line)?),
            "freeze" => self.freeze(read(line)?),
            "hold" => self.hold(read(line)?, now)?,
            _ => {}
        }
        Ok(())
    }
}

impl Replay {
    fn caller(&mut self, Caller { event, name, caller_kind }: Caller) {
        if event == "create" {
            self.callers.insert(name, caller_kind);
            return;
        }
        self.callers.remove(&name);
        self.holds.retain(|_, hold| {
            hold.signers.remove(&name);
            hold.agent != name
        });
    }

    fn freeze(&mut self, Freeze { event, session, scope }: Freeze) {
        match event.as_str() {
            "release" => self.rounds.release(&scope, session.as_deref()),
            "freeze" => drop(self.freezes.insert(scope)),
            _ => drop(self.freezes.remove(&scope)),
        }
    }

    fn hold(&mut self, HoldEvent { event, hold: id, by, role }: HoldEvent, now: i64) -> Checked {
        let hold = self.holds.get_mut(&id).filter(|hold| hold.expires > now).ok_or(NOT_OPEN)?;
        if event == "sign" {
            let is_signer = self.callers.get(&by).is_some_and(|kind| kind == "signer");
            require(is_signer, "its signer has no valid token")?;
            hold.signers.entry(by).or_insert(role);
        } else {
            self.holds.remove(&id);
        }
        Ok(())
    }

    fn decision(&mut self, record: &Decision<'_>) -> Checked {
        self.decisions += 1;
        require(self.callers.contains_key(&*record.agent), "its agent has no valid token")?;
        let frozen = self.freezes.iter().any(|scope| scope.stops(record));
        require(frozen == record.fails("frozen"), "it does not agree with the freezes then in force")?;
        let signers = self.use_hold(record)?;
        let judge = self.judge.as_ref().filter(|judge| judge.hash == record.policy);
        let judge = judge.ok_or("it was not decided by the policy then in force")?;
        let shadow = judge.check(record, &signers, &mut self.budgets, &self.settings)?;

        let verdict = record.verdict;
        let session = self.rounds.touch(&record.agent, &record.session, record.now, &self.settings);
        let counted = matches!(verdict, "deny" | "halt") && !shadow && !frozen;
        let halted = session.count(record, counted, &self.settings)? && !shadow && !frozen;
        require(halted || !record.fails("halted"), "it cites a halt that is not on")?;
        let expected = match record.failed.is_empty() {
            // A halt leaves the queue open.
            true if !halted || record.hold.is_some() => "allow",
            false if verdict == "hold" && !shadow => "hold",
            _ if halted => "halt",
            _ => "deny",
        };
        if verdict != expected {
            return Err(format!("its verdict is {verdict}, but the policy gives {expected}"));
        }
        let proceeds = verdict == "allow" || shadow && !frozen;
        require(record.proceed == proceeds, "whether it proceeds does not follow from its verdict")
    }

    /// The signers whose signatures count for a decision.
    fn use_hold(&mut self, record: &Decision<'_>) -> Checked<Signers> {
        if let Some(expires) = record.expires {
            let id = format!("h-{}", record.seq);
            require(record.verdict == "hold" && record.hold == Some(&id), "it cannot open this hold")?;
            self.holds.sweep(|hold| hold.expires <= record.now);
            let (agent, fingerprint) = (record.agent.to_string(), record.fingerprint.into());
            self.holds.insert(id, Hold { agent, fingerprint, expires, signers: Signers::new() });
        }
        let Some(id) = record.hold else {
            return require(record.verdict != "hold", NOT_OPEN).map(|()| Signers::new());
        };
        let hold = self.holds.get(id).filter(|hold| hold.expires > record.now).ok_or(NOT_OPEN)?;
        let same_call = hold.agent == record.agent && hold.fingerprint == record.fingerprint;
        require(same_call, "its hold is for another call")?;
        let signers = hold.signers.clone();
        if record.verdict == "allow" {
            self.holds.remove(id);
        }
        Ok(signers)
    }
}
