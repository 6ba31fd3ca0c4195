//! Applying a report.
//!
//! Its `outcome` record is the reporter's `fields`, then `decision` (the call's `seq`) and, if a failure gave
//! spends back to windows that were still open, `refunds`: a list of `key`, `spend` and `until`.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::decide::add;
use crate::{Digest, FactKey, Journal, Limit, Outcome, Rejection, SessionKey, State, Time};

/// What happened to a call that proceeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// [`crate::Identity::request`].
    pub request: Digest,
    pub agent: String,
    /// A known failure, which a time-out or a cancellation is not.
    pub failed: bool,
    /// Applied in order.
    pub lessons: Vec<Lesson>,
    /// The start of the record: `"id":…,"agent":…,"session":…,"tool":…,"ok":…`.
    pub fields: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Lesson {
    /// `value` is JSON. `ttl` runs from the decision, since the result is no older than that.
    Remember {
        key: FactKey,
        value: Arc<str>,
        ttl: Option<Duration>,
    },
    Erase(FactKey),
    EraseCollection(String),
}

impl State {
    pub(crate) fn report(&mut self, report: Report, journal: &mut dyn Journal) -> Result<Outcome, Rejection> {
        let attempt = self.requests.find_mut(&report.request).ok_or(Rejection::UnknownId)?;
        if !attempt.proceed {
            return Err(Rejection::DidNotProceed);
        }
        if std::mem::replace(&mut attempt.reported, true) {
            return Err(Rejection::AlreadyReported);
        }
        let (decision, decided) = (attempt.receipt.seq, attempt.time);
        let session = SessionKey { agent: report.agent, name: attempt.session.to_string() };
        let mut refunds = Vec::new();
        if let Some(extra) = &mut attempt.extra {
            (extra.args, extra.context) = (None, None);
            refunds = std::mem::take(&mut extra.refunds);
        }

        let mut fields = report.fields;
        add!(fields, r#","decision":{decision}"#);
        refunds.retain(|refund| report.failed && self.refund(refund));
        for (index, refund) in refunds.iter().enumerate() {
            fields.push_str(if index == 0 { r#","refunds":["# } else { "," });
            add!(
                fields,
                r#"{{"key":"{}","spend":"{}","until":{}}}"#,
                refund.key,
                refund.amount,
                refund.until.0
            );
            fields.push_str(if index + 1 == refunds.len() { "]" } else { "" });
        }

        let has_room = self.has_room_for(&session);
        self.touch_session(&session, has_room && !report.lessons.is_empty());
        let mut kept = true;
        for lesson in report.lessons {
            match lesson {
                Lesson::Remember { key, value, ttl } => {
                    let expires = ttl.map_or(Time::NEVER, |ttl| decided.after(ttl));
                    kept &= self.learn(&session, &key, Some(value), decision, expires);
                }
                Lesson::Erase(key) => kept &= self.learn(&session, &key, None, decision, Time::NEVER),
                Lesson::EraseCollection(name) => self.erase_collection(&session, &name, decision),
            }
        }
        let limit = if has_room { Limit::SessionFactsBytes } else { Limit::AgentSessionsMax };
        Ok(Outcome::Reported {
            receipt: self.write(journal, "outcome", &fields),
            dropped: (!kept).then_some(limit),
        })
    }
}
