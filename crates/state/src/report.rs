//! Applying a report.

use mitr_format::record::{GivenBack, Refunded};
use mitr_format::{Lesson, Limit, Outcome, Rejection, Report, SessionKey, Time, Version};

use crate::facts::Taught;
use crate::requests::lighten;
use crate::{Journal, State};

impl State {
    pub(crate) fn report(&mut self, report: Report, journal: &mut dyn Journal) -> Result<Outcome, Rejection> {
        let own = self
            .requests
            .find(&report.request)
            .is_some_and(|it| self.has_held_since(&report.agent, it.receipt.seq));
        let attempt = self.requests.find_mut(&report.request).filter(|_| own).ok_or(Rejection::UnknownId)?;
        if !attempt.proceed {
            return Err(Rejection::DidNotProceed);
        }
        if std::mem::replace(&mut attempt.reported, true) {
            return Err(Rejection::AlreadyReported);
        }
        let (decision, decided) = (attempt.receipt.seq, attempt.time);
        let session = SessionKey { agent: report.agent, name: attempt.session.to_string() };
        let (mut refunds, mut candidate_refunds) = (Vec::new(), Vec::new());
        if let Some(extra) = &mut attempt.extra {
            refunds = std::mem::take(&mut extra.refunds);
            candidate_refunds = std::mem::take(&mut extra.candidate_refunds);
            let released =
                lighten(extra, |it| (it.args, it.context, it.forgot, it.used_hold) = Default::default());
            released.into_iter().for_each(|(agent, bytes)| self.resize(&agent, bytes, 0));
        }
        if report.failed {
            self.refund_candidate(decision, &candidate_refunds);
        }
        refunds.retain(|refund| !report.withheld.contains(&refund.key));
        let refunds = refunds.into_iter().filter(|refund| report.failed && self.refund(refund));
        let refunds =
            refunds.map(|it| GivenBack { key: it.key, spend: it.amount, until: it.until }).collect();

        // The call's decision had room for its session. Without one, a lost fact would read as absent.
        let has_room = self.has_room_for(&session) || self.version() > Version::V1;
        let full = self.bytes_cap_reached(&session.agent);
        self.touch_session(&session, has_room && !report.lessons.is_empty());
        let (mut kept, is_erased) = (true, self.is_erased(&session.agent, &session.name, decision));
        for lesson in report.lessons {
            match lesson {
                Lesson::Remember { key, .. } | Lesson::Erase(key) | Lesson::Unknown(key) if is_erased => {
                    self.erase_collection(&session, &key.collection, decision)
                }
                Lesson::Remember { key, .. } | Lesson::Erase(key) | Lesson::Unknown(key)
                    if full.is_some() =>
                {
                    self.erase_collection(&session, &key.collection, decision);
                    kept = false;
                }
                Lesson::Remember { key, value, ttl } => {
                    let expires = ttl.map_or(Time::NEVER, |ttl| decided.after(ttl));
                    kept &= self.learn(&session, &key, Taught::Value(value, expires), decision);
                }
                Lesson::Erase(key) => kept &= self.learn(&session, &key, Taught::Absent, decision),
                Lesson::Unknown(key) => kept &= self.learn(&session, &key, Taught::Unknown, decision),
                Lesson::EraseCollection(name) => self.erase_collection(&session, &name, decision),
                Lesson::Incomplete(name) => self.mark_incomplete(&session, &name),
            }
        }
        self.reweigh(&session);
        let limit = full.unwrap_or(if has_room { Limit::SessionFactsBytes } else { Limit::AgentSessionsMax });
        Ok(Outcome::Reported {
            receipt: self.write(journal, "outcome", &report.fields.and(&Refunded { decision, refunds })),
            dropped: (!kept).then_some(limit),
        })
    }
}
