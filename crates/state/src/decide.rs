//! Applying a decision.
//!
//! Its record is the decider's `receipt`, then what only the replicas know:
//!
//! | Field | When | Meaning |
//! |---|---|---|
//! | `verdict`, `proceed` | always | `deny` with `proceed` is a refusal in shadow mode |
//! | `round` | a counted refusal | from 1; `halt` if a halt is on, or the round is above `rounds_max` |
//! | `follows` | refusals in a row came just before | the last one's `seq` |
//! | `halted_until` | it starts a halt | microseconds; the halt's end or a release also ends the count |
//! | `hold` | it opens, awaits, uses or was judged with a hold | the id; an allow uses it up |
//! | `expires` | it opens a hold | microseconds |
//! | `budgets` | it has spends | see [`Spend::fields`]; `until` is in microseconds |

use std::fmt::Write;
use std::sync::Arc;

use mitr_format::Tier;
use serde::{Deserialize, Serialize};

use crate::budget::Refund;
use crate::expiry::Timer;
use crate::requests::{Attempt, Extra, REPEAT_PROCEEDS_FOR};
use crate::{
    Decided, Digest, FactKey, HeldCall, HoldId, Journal, Limit, Outcome, Rejection, SessionKey, Spend, State,
    Time, Verdict,
};

/// A node's ruling on a call, with its effects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub identity: Identity,
    pub session: SessionKey,
    pub tool: String,
    pub tier: Tier,
    pub proof: Proof,
    pub ruling: Ruling,
    /// The open hold that the call was judged with.
    pub hold: Option<HoldId>,
    /// Checked always, and spent only if the call proceeds.
    pub spends: Vec<Spend>,
    /// These two take effect only if the call proceeds.
    pub taints: bool,
    pub forgets: Vec<FactKey>,
    /// Whether its result will teach facts. The session is then made now, while a cap can still refuse.
    pub teaches: bool,
    /// The call's context as JSON, if its report will need it.
    pub context: Option<Arc<str>>,
    /// For a refusal or a hold: a JSON object with `violated`, `core`, `repairs` and `text`. It is kept
    /// with the id, so it should be a few kilobytes at most.
    pub retry_of: Option<Arc<str>>,
    /// The arguments to run, as JSON, if they are not the ones that the request carried.
    pub args: Option<Arc<str>>,
    /// The start of the record: `"id":…,"node":…,"agent":…` and the rest that the decider knows.
    pub receipt: String,
}

/// Keyed hashes that name a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Of the agent and the id.
    pub request: Digest,
    /// Of all else in the request. With a known id, another value here is an id reused.
    pub call: Digest,
    /// Of the tool and the arguments. A report must match it.
    pub fingerprint: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Proof {
    Matrix,
    Unsat,
    Sat,
    Unknown,
    /// Cites the `seq` of the proved call.
    Cache(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ruling {
    /// Uses up [`Decision::hold`].
    Allow,
    /// The state counts the round and picks `deny` or `halt`. Also the ruling on a call that only a halt stops.
    Refuse,
    /// Shadow mode: `deny` is recorded, no round is counted, and the call proceeds.
    Observe,
    /// A freeze: `deny`, and the call does not proceed. No round is counted, so no halt outlasts the freeze.
    Stop,
    /// Opens a hold.
    Queue(HeldCall),
    /// [`Decision::hold`] still lacks signatures.
    Wait,
}

impl Decision {
    fn proceeds(&self) -> bool {
        matches!(self.ruling, Ruling::Allow | Ruling::Observe)
    }

    fn needs_session(&self) -> bool {
        matches!(self.ruling, Ruling::Refuse | Ruling::Queue(_))
            || self.proceeds() && (self.taints || self.teaches || !self.forgets.is_empty())
    }
}

/// Writing to a `String` cannot fail.
macro_rules! add {
    ($text:expr, $($format:tt)*) => {{ let _ = write!($text, $($format)*); }};
}
pub(crate) use add;

impl State {
    pub(crate) fn decide(
        &mut self,
        mut decision: Decision,
        journal: &mut dyn Journal,
    ) -> Result<Outcome, Rejection> {
        if self.requests.find(&decision.identity.request).is_some() {
            return self.repeat(&decision.session.agent, &decision.identity);
        }
        if decision.spends.iter().any(|spend| self.fits(spend) != spend.fits) {
            return Ok(Outcome::Stale);
        }
        if let Some(limit) = self.cap_reached(&decision) {
            return Err(Rejection::Full(limit));
        }
        let (seq, proceed) = (self.live.size, decision.proceeds());
        self.touch_session(&decision.session, decision.needs_session());

        let mut fields = std::mem::take(&mut decision.receipt);
        fields.reserve(256);
        // A held call was judged on the facts of the session that queued it, so that one forgets too.
        let queued_in = decision.hold.and_then(|id| Some(self.live.holds.get(&id)?.session.clone()));
        let mut extra = Extra { hold: decision.hold, ..Extra::default() };
        let verdict = self.rule(&mut decision, &mut extra, &mut fields);
        add!(fields, r#","verdict":"{}","proceed":{proceed}"#, verdict.name());
        if let Some(hold) = extra.hold {
            add!(fields, r#","hold":"{hold}""#);
        }
        extra.refunds = self.settle(&decision.spends, proceed, &mut fields);
        if proceed {
            if decision.taints
                && let Some(session) = self.live.sessions.get_mut(&decision.session)
            {
                session.tainted = true;
            }
            for key in &decision.forgets {
                for session in queued_in.iter().chain([&decision.session]) {
                    self.learn(session, key, None, seq, Time::NEVER);
                }
            }
            (extra.args, extra.context) = (decision.args, decision.context);
        }
        extra.retry_of = decision.retry_of;

        let attempt = Attempt {
            identity: decision.identity,
            receipt: self.write(journal, "decision", &fields),
            session: decision.session.name.into(),
            tool: decision.tool.into(),
            tier: decision.tier,
            proceed,
            reported: false,
            time: self.live.time,
            verdict,
            proof: decision.proof,
            extra: extra.boxed(),
        };
        let decided = self.answer(&attempt);
        self.requests.push(attempt);
        Ok(Outcome::Decided(decided))
    }

    pub(crate) fn repeat(&self, agent: &str, identity: &Identity) -> Result<Outcome, Rejection> {
        // The id expired after the node saw it, so the node must decide the call as a new one.
        let Some(attempt) = self.requests.find(&identity.request) else { return Ok(Outcome::Stale) };
        if attempt.identity.call != identity.call {
            return Err(Rejection::IdReused);
        }
        let mut decided = Decided { repeated: true, ..self.answer(attempt) };
        decided.proceed &= !attempt.reported
            && self.live.time < attempt.time.after(REPEAT_PROCEEDS_FOR)
            && !self.freezes_of(agent, &attempt.tool).any(|(_, freeze)| freeze.seq > attempt.receipt.seq);
        decided.args = decided.args.filter(|_| decided.proceed);
        Ok(Outcome::Decided(decided))
    }

    fn answer(&self, attempt: &Attempt) -> Decided {
        let extra = attempt.extra.as_deref();
        let policy = self.live.policy_hashes.range(..attempt.receipt.seq).next_back();
        Decided {
            receipt: attempt.receipt,
            verdict: attempt.verdict,
            proceed: attempt.proceed,
            repeated: false,
            tier: attempt.tier,
            proof: attempt.proof,
            policy: policy.map(|(_, hash)| hash.clone()).unwrap_or_default(),
            round: extra.map_or(0, |extra| extra.round),
            rounds_max: self.live.settings.rounds_max(),
            hold: extra.and_then(|extra| extra.hold),
            retry_of: extra.and_then(|extra| extra.retry_of.clone()),
            args: extra.and_then(|extra| extra.args.clone()),
        }
    }

    /// Nothing is evicted to make room, since that would reset a limit.
    fn cap_reached(&self, decision: &Decision) -> Option<Limit> {
        let live = &self.live;
        let over = |limit, count: usize| (count > live.settings.size(limit)).then_some(limit);
        if decision.needs_session() && !self.has_room_for(&decision.session) {
            return Some(Limit::AgentSessionsMax);
        }
        match decision.ruling {
            Ruling::Allow | Ruling::Observe => {
                let new =
                    decision.spends.iter().filter(|spend| !live.budgets.contains_key(&spend.key)).count();
                over(Limit::BudgetKeysMax, live.budgets.len() + new).filter(|_| new > 0)
            }
            Ruling::Queue(_) => {
                over(Limit::AgentHoldsMax, live.hold_counts.of(&decision.session.agent) as usize + 1)
            }
            Ruling::Refuse => {
                let streaks = &live.sessions.get(&decision.session)?.streaks;
                over(Limit::SessionToolsMax, streaks.len() + 1)
                    .filter(|_| !streaks.contains_key(&decision.tool))
            }
            Ruling::Stop | Ruling::Wait => None,
        }
    }

    fn rule(&mut self, decision: &mut Decision, extra: &mut Extra, fields: &mut String) -> Verdict {
        let (session, tool) = (&decision.session, &decision.tool);
        let streak = self.live.sessions.get(session).and_then(|session| session.streaks.get(tool));
        if let Some(last) = streak.and_then(|streak| streak.last) {
            add!(fields, r#","follows":{last}"#);
        }
        let verdict = match std::mem::replace(&mut decision.ruling, Ruling::Stop) {
            Ruling::Refuse => return self.count_refusal(session, tool, extra, fields),
            Ruling::Observe | Ruling::Stop => {
                extra.round = 1;
                return Verdict::Deny;
            }
            Ruling::Allow => {
                decision.hold.into_iter().for_each(|id| self.close_hold(id));
                Verdict::Allow
            }
            Ruling::Queue(call) => {
                let id = HoldId(self.live.size);
                add!(fields, r#","expires":{}"#, self.open_hold(id, session, tool, call).0);
                extra.hold = Some(id);
                Verdict::Hold
            }
            Ruling::Wait => Verdict::Hold,
        };
        self.end_count(session, tool);
        verdict
    }

    fn count_refusal(
        &mut self,
        at: &SessionKey,
        tool: &str,
        extra: &mut Extra,
        fields: &mut String,
    ) -> Verdict {
        let live = &mut self.live;
        let Some(session) = live.sessions.get_mut(at) else { return Verdict::Deny };
        let streak = session.streaks.entry(tool.to_owned()).or_default();
        streak.round = streak.round.saturating_add(1);
        streak.last = Some(live.size);
        extra.round = streak.round;
        add!(fields, r#","round":{}"#, streak.round);
        if streak.halted_until.is_some() {
            return Verdict::Halt;
        }
        if streak.round <= live.settings.rounds_max() {
            return Verdict::Deny;
        }
        let until = live.time.after(live.settings.seconds(Limit::HaltS));
        streak.halted_until = Some(until);
        add!(fields, r#","halted_until":{}"#, until.0);
        self.remind(until, Timer::Halt(at.clone(), tool.to_owned()));
        Verdict::Halt
    }

    /// A halt stays, or a hold would open the tool that the halt closed.
    fn end_count(&mut self, at: &SessionKey, tool: &str) {
        let Some(session) = self.live.sessions.get_mut(at) else { return };
        match session.streaks.get_mut(tool) {
            Some(streak) if streak.halted_until.is_some() => (streak.round, streak.last) = (0, None),
            Some(_) => drop(session.streaks.remove(tool)),
            None => {}
        }
    }

    fn settle(&mut self, spends: &[Spend], proceed: bool, fields: &mut String) -> Vec<Refund> {
        let mut refunds = Vec::new();
        for (index, spend) in spends.iter().enumerate() {
            let Spend { key, amount, limit, .. } = *spend;
            fields.push_str(if index == 0 { r#","budgets":[{"# } else { ",{" });
            fields.push_str(&spend.fields);
            add!(
                fields,
                r#","key":"{key}","spend":"{amount}","limit":"{limit}","used":"{}""#,
                self.used(&key)
            );
            if proceed {
                let until = self.spend(spend);
                add!(fields, r#","until":{}"#, until.0);
                refunds.extend(spend.refund_failures.then_some(Refund { key, until, amount }));
            }
            fields.push_str(if index + 1 == spends.len() { "}]" } else { "}" });
        }
        refunds
    }
}
