//! Applying a decision.

use std::sync::Arc;

use mitr_format::record::{Settled, Spent};
use mitr_format::{
    Attempt, Decided, Decision, Extra, Hold, HoldId, Identity, Limit, Outcome, Refund, Rejection, Ruling,
    SessionKey, Spend, Timer, Verdict, Version,
};

use crate::caps::needs_session;
use crate::facts::Taught;
use crate::requests::REPEAT_PROCEEDS_FOR;
use crate::{Journal, State, weight};

/// Few calls have any of it, and millions are kept.
fn is_empty(extra: &Extra) -> bool {
    let Extra {
        round,
        hold,
        retry_of,
        args,
        context,
        refunds,
        candidate_refunds,
        forgot,
        used_hold: _,
        owner: _,
        agent: _,
    } = extra;
    let texts = [retry_of, args, context].map(Option::<Arc<str>>::is_some);
    *round == 0
        && hold.is_none()
        && refunds.is_empty()
        && candidate_refunds.is_empty()
        && forgot.is_empty()
        && !texts.contains(&true)
}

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
        let proceed = decision.ruling.proceeds();
        self.touch_session(&decision.session, needs_session(&decision));

        let hold = decision.hold.and_then(|id| self.live.holds.get(&id).cloned());
        let is_uncounted = matches!(decision.ruling, Ruling::Observe | Ruling::Stop);
        let mut settled = self.rule(&mut decision);
        let round = settled.round.unwrap_or(is_uncounted.into());
        let mut extra =
            Extra { round, hold: settled.hold, retry_of: decision.retry_of.take(), ..Extra::default() };
        extra.candidate_refunds = self.compare(decision.comparison.take());
        settled.budgets =
            decision.spends.iter().map(|spend| self.settle(spend, proceed, &mut extra.refunds)).collect();
        if proceed {
            (extra.args, extra.context) = (decision.args.take(), decision.context.take());
            self.take_effect(&decision, hold, &mut extra);
        }
        self.reweigh(&decision.session);
        let bytes = weight::of_extra(&extra);
        if bytes >= weight::COUNTED_EXTRA_BYTES_MIN && self.version() > Version::V1 {
            extra.owner = Some(decision.session.agent.as_str().into());
            self.resize(&decision.session.agent, 0, bytes);
        }

        if bytes > 0 && self.version() > Version::V1 {
            extra.agent = Some(decision.session.agent.as_str().into());
        }
        if let Some(texts) = &decision.texts {
            journal.keep_texts(self.live.size, self.live.time, &decision.session, texts);
        }

        let attempt = Attempt {
            identity: decision.identity,
            receipt: self.write(journal, "decision", &decision.receipt.and(&settled)),
            session: decision.session.name.into(),
            tool: decision.tool.into(),
            tier: decision.tier,
            proceed,
            reported: false,
            time: self.live.time,
            verdict: settled.verdict,
            proof: decision.proof,
            extra: (!is_empty(&extra)).then(|| Box::new(extra)),
        };
        let decided = self.answer(&attempt);
        self.requests.push(attempt);
        Ok(Outcome::Decided(decided))
    }

    /// Taints and forgets, for a call that proceeds.
    fn take_effect(&mut self, decision: &Decision, hold: Option<Hold>, extra: &mut Extra) {
        let (seq, can_recheck) = (self.live.size, self.version() > Version::V1);
        if decision.taints
            && let Some(session) = self.session_mut(&decision.session)
        {
            session.tainted_only_by = Some(seq).filter(|_| can_recheck && !session.tainted);
            if session.tainted_only_by.is_some() {
                session.first_taint = Some((seq, decision.tool.as_str().into()));
            }
            session.tainted = true;
        }
        // A held call was judged on the facts of the session that queued it, so that one forgets too.
        let queued_in = hold.as_ref().map(|hold| &hold.session);
        for key in &decision.forgets {
            let known =
                self.fact(queued_in.unwrap_or(&decision.session), key).and_then(|it| it.value.clone());
            extra.forgot.extend(known.filter(|_| can_recheck).map(|value| (key.clone(), value)));
            for session in queued_in.into_iter().chain([&decision.session]) {
                self.learn(session, key, Taught::Absent, seq);
            }
        }
        queued_in.into_iter().for_each(|session| self.reweigh(session));
        extra.used_hold = hold.filter(|_| can_recheck).map(Box::new);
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
            && self.has_held_since(agent, attempt.receipt.seq)
            && !self.is_erased(agent, &attempt.session, attempt.receipt.seq)
            && !self.freezes_of(agent, &attempt.tool).any(|(_, freeze)| freeze.seq > attempt.receipt.seq);
        decided.args = decided.args.filter(|_| decided.proceed);
        Ok(Outcome::Decided(decided))
    }

    fn answer(&self, attempt: &Attempt) -> Decided {
        let extra = attempt.extra.as_deref();
        let policy = self.live.policy_hashes.get_prev(&attempt.receipt.seq);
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

    /// Carries the ruling out, and takes a held call from it.
    fn rule(&mut self, decision: &mut Decision) -> Settled<'static> {
        let (session, tool) = (&decision.session, &decision.tool);
        let mut settled = Settled {
            follows: self.session(session).and_then(|session| session.streaks.get(tool)?.last),
            round: None,
            halted_until: None,
            expires: None,
            verdict: Verdict::Deny,
            proceed: decision.ruling.proceeds(),
            hold: decision.hold,
            budgets: Vec::new(),
        };
        settled.verdict = match std::mem::replace(&mut decision.ruling, Ruling::Stop) {
            Ruling::Refuse => {
                self.count_refusal(session, tool, &mut settled);
                return settled;
            }
            Ruling::Observe | Ruling::Stop => return settled,
            Ruling::Allow => {
                decision.hold.into_iter().for_each(|id| self.close_hold(id));
                Verdict::Allow
            }
            Ruling::Queue(call) => {
                let id = HoldId(self.live.size);
                (settled.hold, settled.expires) = (Some(id), Some(self.open_hold(id, session, tool, call)));
                let keeps_spends = self.version() > Version::V1;
                if let Some(hold) = self.live.holds.get_mut(&id).filter(|_| keeps_spends) {
                    hold.spends.clone_from(&decision.spends);
                }
                Verdict::Hold
            }
            Ruling::Wait => Verdict::Hold,
        };
        self.end_count(session, tool);
        settled
    }

    fn count_refusal(&mut self, at: &SessionKey, tool: &str, settled: &mut Settled<'_>) {
        let (seq, rounds_max) = (self.live.size, self.live.settings.rounds_max());
        let until = self.live.time.after(self.live.settings.seconds(Limit::HaltS));
        let Some(session) = self.session_mut(at) else { return };
        let streak = session.streaks.entry(tool.to_owned()).or_default();
        (streak.round, streak.last) = (streak.round.saturating_add(1), Some(seq));
        settled.round = Some(streak.round);
        if streak.halted_until.is_some() {
            settled.verdict = Verdict::Halt;
        } else if streak.round > rounds_max {
            streak.halted_until = Some(until);
            (settled.verdict, settled.halted_until) = (Verdict::Halt, Some(until));
            self.remind(until, Timer::Halt(at.clone(), tool.to_owned()));
        }
    }

    /// A halt stays, or a hold would open the tool that the halt closed.
    fn end_count(&mut self, at: &SessionKey, tool: &str) {
        let Some(session) = self.session_mut(at) else { return };
        match session.streaks.get_mut(tool) {
            Some(streak) if streak.halted_until.is_some() => (streak.round, streak.last) = (0, None),
            Some(_) => drop(session.streaks.remove(tool)),
            None => {}
        }
    }

    fn settle<'a>(&mut self, spend: &'a Spend, proceed: bool, refunds: &mut Vec<Refund>) -> Spent<'a> {
        let Spend { key, amount, limit, .. } = *spend;
        let used = self.used(&key);
        // Only a call in shadow mode gets here with a budget that is full.
        let until = (proceed && !self.lacks_room(spend)).then(|| self.spend(spend));
        refunds.extend(until.filter(|_| spend.refund_failures).map(|until| Refund { key, until, amount }));
        let (name, window) = (spend.budget.name.as_str().into(), spend.budget.window.as_str().into());
        Spent { name, window, key, spend: amount, limit, used, until }
    }
}
