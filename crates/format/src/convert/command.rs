use super::same::{both_ways, each};
use crate::codec::Error;
use crate::record::Fields;
use crate::{Action, Change, HeldCall, Lesson, Outcome, Proposal, Report, Ruling, Spend, v1};

both_ways!(Decision {
    identity,
    session,
    tool,
    tier,
    proof,
    ruling: Into::into,
    hold,
    spends: each,
    taints,
    forgets,
    teaches,
    context,
    retry_of,
    args,
    receipt: Into::into
} added { shadow, comparison, texts });
both_ways!(StoredPolicy { name, hash, bundle } added { compiled, held_keys });
both_ways!(Caller { name, label, kind, attrs, token_sha256 } added { since, may_confirm, issuer, credential, keys, signs_by_key });
both_ways!(Decided {
    receipt,
    verdict,
    proceed,
    repeated,
    tier,
    proof,
    policy,
    round,
    rounds_max,
    hold,
    retry_of,
    args
});

impl From<v1::Proposal> for Proposal {
    fn from(v1::Proposal { basis, action }: v1::Proposal) -> Self {
        let action = match action {
            v1::Action::Decide(decision) => Action::Decide(Box::new((*decision).into())),
            v1::Action::Repeat { agent, identity } => Action::Repeat { agent, identity },
            v1::Action::Report(report) => Action::Report(report.into()),
            v1::Action::Change { change, fields } => {
                Action::Change { change: change.into(), fields: fields.into() }
            }
            v1::Action::Probe(number) => Action::Probe(number),
        };
        Self { basis, action }
    }
}

impl TryFrom<Proposal> for v1::Proposal {
    type Error = Error;

    fn try_from(Proposal { basis, action }: Proposal) -> Result<Self, Error> {
        let action = match action {
            Action::Decide(decision) => v1::Action::Decide(Box::new((*decision).into())),
            Action::Repeat { agent, identity } => v1::Action::Repeat { agent, identity },
            Action::Report(report) => v1::Action::Report(report.into()),
            Action::Change { change, fields } => {
                v1::Action::Change { change: change.try_into()?, fields: fields.into() }
            }
            Action::Probe(number) => v1::Action::Probe(number),
            Action::Mark(_) | Action::Draft(_) => return Err(Error::TooNew),
        };
        Ok(Self { basis, action })
    }
}

impl From<v1::Change> for Change {
    fn from(value: v1::Change) -> Self {
        match value {
            v1::Change::Genesis { cluster, members } => Self::Genesis { cluster, members },
            v1::Change::Restore { cluster, members } => Self::Restore { cluster, members },
            v1::Change::Member { name, member } => Self::Member { name, member },
            v1::Change::Settings(settings) => Self::Settings(settings),
            v1::Change::Policy(policy) => Self::Policy(policy.into()),
            v1::Change::CreateCaller(caller) => Self::CreateCaller(caller.into()),
            v1::Change::RevokeCaller(name) => Self::RevokeCaller(name),
            v1::Change::Freeze { scope, on } => Self::Freeze { scope, on },
            v1::Change::Release { agent, session, tool } => Self::Release { agent, session, tool },
            v1::Change::Sign { hold, signer, role } => Self::Sign { hold, signer, role },
            v1::Change::CloseHold(hold) => Self::CloseHold(hold),
            v1::Change::Note { kind, set } => Self::Note { kind, set },
        }
    }
}

impl TryFrom<Change> for v1::Change {
    type Error = Error;

    fn try_from(value: Change) -> Result<Self, Error> {
        Ok(match value {
            Change::Genesis { cluster, members } => Self::Genesis { cluster, members },
            Change::Restore { cluster, members } => Self::Restore { cluster, members },
            Change::Member { name, member } => Self::Member { name, member },
            Change::Settings(settings) => Self::Settings(settings),
            Change::Policy(policy) => Self::Policy(policy.into()),
            Change::CreateCaller(caller) => Self::CreateCaller(caller.into()),
            Change::RevokeCaller(name) => Self::RevokeCaller(name),
            Change::Freeze { scope, on } => Self::Freeze { scope, on },
            Change::Release { agent, session, tool } => Self::Release { agent, session, tool },
            Change::Sign { hold, signer, role } => Self::Sign { hold, signer, role },
            Change::CloseHold(hold) => Self::CloseHold(hold),
            Change::Note { kind, set } => Self::Note { kind, set },
            _ => return Err(Error::TooNew),
        })
    }
}

// Committed input never stops a replica, so JSON that no release wrote reads as empty.
impl From<v1::HeldCall> for HeldCall {
    fn from(v1::HeldCall { key, args, context, tier, needs, violated, expires_after }: v1::HeldCall) -> Self {
        let needs = serde_json::from_str(&needs).unwrap_or_default();
        Self {
            key,
            args,
            context,
            tier,
            needs,
            violated,
            expires_after,
            targets: String::new(),
            reason: String::new(),
        }
    }
}

impl From<HeldCall> for v1::HeldCall {
    fn from(HeldCall { key, args, context, tier, needs, violated, expires_after, .. }: HeldCall) -> Self {
        let needs = serde_json::to_string(&needs).unwrap_or_default();
        Self { key, args, context, tier, needs, violated, expires_after }
    }
}

impl From<v1::Spend> for Spend {
    fn from(v1::Spend { key, window, amount, limit, fits, refund_failures, fields }: v1::Spend) -> Self {
        let budget = serde_json::from_str(&format!("{{{fields}}}")).unwrap_or_default();
        Self { key, window, amount, limit, fits, refund_failures, budget }
    }
}

impl From<Spend> for v1::Spend {
    fn from(Spend { key, window, amount, limit, fits, refund_failures, budget }: Spend) -> Self {
        Self { key, window, amount, limit, fits, refund_failures, fields: Fields::of(&budget).into() }
    }
}

impl From<v1::Ruling> for Ruling {
    fn from(value: v1::Ruling) -> Self {
        match value {
            v1::Ruling::Allow => Self::Allow,
            v1::Ruling::Refuse => Self::Refuse,
            v1::Ruling::Observe => Self::Observe,
            v1::Ruling::Stop => Self::Stop,
            v1::Ruling::Queue(call) => Self::Queue(call.into()),
            v1::Ruling::Wait => Self::Wait,
        }
    }
}

impl From<Ruling> for v1::Ruling {
    fn from(value: Ruling) -> Self {
        match value {
            Ruling::Allow => Self::Allow,
            Ruling::Refuse => Self::Refuse,
            Ruling::Observe => Self::Observe,
            Ruling::Stop => Self::Stop,
            Ruling::Queue(call) => Self::Queue(call.into()),
            Ruling::Wait => Self::Wait,
        }
    }
}

impl From<v1::Lesson> for Lesson {
    fn from(value: v1::Lesson) -> Self {
        match value {
            v1::Lesson::Remember { key, value, ttl } => Self::Remember { key, value, ttl },
            v1::Lesson::Erase(key) => Self::Erase(key),
            v1::Lesson::EraseCollection(name) => Self::EraseCollection(name),
        }
    }
}

impl From<v1::Report> for Report {
    fn from(v1::Report { request, agent, failed, lessons, fields }: v1::Report) -> Self {
        Self { request, agent, failed, lessons: each(lessons), fields: fields.into(), withheld: Vec::new() }
    }
}

impl From<Report> for v1::Report {
    fn from(Report { request, agent, failed, lessons, fields, withheld }: Report) -> Self {
        let lessons = lessons.into_iter().filter_map(|lesson| match lesson {
            Lesson::Remember { key, value, ttl } => Some(v1::Lesson::Remember { key, value, ttl }),
            Lesson::Erase(key) | Lesson::Unknown(key) => Some(v1::Lesson::Erase(key)),
            Lesson::EraseCollection(name) => Some(v1::Lesson::EraseCollection(name)),
            Lesson::Incomplete(_) => None,
        });
        Self {
            request,
            agent,
            failed: failed && withheld.is_empty(),
            lessons: lessons.collect(),
            fields: fields.into(),
        }
    }
}

impl From<v1::Outcome> for Outcome {
    fn from(value: v1::Outcome) -> Self {
        match value {
            v1::Outcome::Stale => Self::Stale,
            v1::Outcome::Rejected(why) => Self::Rejected(why),
            v1::Outcome::Decided(decided) => Self::Decided(decided.into()),
            v1::Outcome::Reported { receipt, dropped } => Self::Reported { receipt, dropped },
            v1::Outcome::Changed(receipt) => Self::Changed(receipt),
            v1::Outcome::Probed(number) => Self::Probed(number),
        }
    }
}

impl From<Outcome> for v1::Outcome {
    fn from(value: Outcome) -> Self {
        match value {
            // No command of version 1 marks.
            Outcome::Stale | Outcome::Marked => Self::Stale,
            Outcome::Rejected(why) => Self::Rejected(why),
            Outcome::Decided(decided) => Self::Decided(decided.into()),
            Outcome::Reported { receipt, dropped } => Self::Reported { receipt, dropped },
            Outcome::Changed(receipt) => Self::Changed(receipt),
            Outcome::Probed(number) => Self::Probed(number),
        }
    }
}
