//! Turns what a call gave into what its session remembers.

use std::sync::Arc;

use mitr_format::record::{self, Fields};
use mitr_format::{Action, Attempt, Caller, FactKey, Lesson, Limit, Proposal, Report, SessionKey, Settings};
use mitr_policy::{PersonalData, Tool};
use mitr_state::View;
use serde_json::{Value as Json, json};

use crate::guarded_view::{GuardedView, timestamp};
use crate::request::{DEPTH_MAX, Request, bounded, check_name, value};
use crate::screens::personal_data;
use crate::{Error, Gate, Loaded};

/// A larger report takes too long to read on a thread that serves other calls.
const LIGHT_BYTES_MAX: usize = 16 << 10;

/// What an adapter says of a call that proceeded.
#[derive(Clone, Debug, Default)]
pub struct Reported {
    pub id: String,
    /// As first sent.
    pub args: String,
    pub ok: bool,
    pub result: String,
    /// In place of a result that was too large to send.
    pub result_too_large: bool,
}

impl Reported {
    /// Whether reading it is so quick that a thread which serves other calls may do it.
    pub fn is_light(&self) -> bool {
        self.args.len() + self.result.len() <= LIGHT_BYTES_MAX
    }
}

/// What a report will need and the state would not otherwise keep: the context, and names that have labels.
pub(crate) fn saved_context(tool: &Tool, request: &Request) -> Option<Arc<str>> {
    let has_labels = request.tool != request.label || request.call.session != request.session.name;
    let context = if tool.remembers_context() { &request.context } else { &Json::Null };
    let is_needed = tool.teaches() && has_labels || !context.is_null();
    is_needed.then(|| format!("[{},{},{context}]", json!(request.tool), json!(request.call.session)).into())
}

impl Gate {
    /// The state itself refuses a second report, and one of a call that did not proceed.
    pub fn report(
        self: &Arc<Gate>,
        loaded: &Loaded,
        mut view: View,
        agent: &Caller,
        reported: &Reported,
    ) -> Result<Proposal, Error> {
        let settings = view.settings();
        check_name("id", &reported.id, &settings)?;
        let args = bounded("args", &reported.args, &settings)?;
        let request = self.request(&agent.name, &reported.id);
        let attempt = view.attempt(&request).ok_or(Error::NoSuchCall)?;
        if self.fingerprint_of(&attempt.tool, &args) != attempt.identity.fingerprint {
            return Err(Error::OtherArgs);
        }
        let result = result(reported, &settings)?;
        let session = SessionKey { agent: agent.name.clone(), name: attempt.session.to_string() };
        let (world, mut lessons) = (GuardedView::new(self.clone(), view, session, None), Vec::new());
        if reported.ok && attempt.proceed && !attempt.reported {
            lessons = self.lessons(loaded, &world, agent, &attempt, &args, result.as_ref())?;
        }
        let fields = Fields::of(&record::Reported {
            id: self.label(&reported.id),
            agent: agent.label.as_str().into(),
            session: attempt.session.as_ref().into(),
            tool: attempt.tool.as_ref().into(),
            ok: reported.ok,
            result_too_large: result.is_none(),
        });
        let report = Report { request, agent: agent.name.clone(), failed: !reported.ok, lessons, fields };
        Ok(world.view.into_inner().propose(Action::Report(report)))
    }

    fn lessons(
        &self,
        loaded: &Loaded,
        world: &GuardedView,
        agent: &Caller,
        attempt: &Attempt,
        args: &Json,
        result: Option<&Json>,
    ) -> Result<Vec<Lesson>, Error> {
        let (policy, settings) = (loaded.policy(), world.view.borrow_mut().settings());
        let now = timestamp(world.view.borrow().now());
        let saved = attempt.extra.as_ref().and_then(|extra| extra.context.as_deref());
        let kept = value("context", saved.unwrap_or_default(), DEPTH_MAX + 1)?;
        let name = |index: usize, label| kept.get(index).and_then(Json::as_str).unwrap_or(label);
        let (name, session) = (name(0, &attempt.tool), name(1, &attempt.session));
        let Some(tool) = policy.tool(name).filter(|tool| tool.teaches()) else { return Ok(Vec::new()) };
        let ran_masked =
            !policy.matrix_of(tool).shadow && tool.personal_data_at(attempt.tier) == PersonalData::Mask;
        let masked = ran_masked.then(|| personal_data(tool, attempt.tier, args)).flatten();
        let attributes = loaded.attributes(agent)?;
        let bare = mitr_policy::Call::of(name, masked.as_ref().map_or(args, |masked| &masked.value));
        let call = mitr_policy::Call {
            context: kept.get(2).unwrap_or(bare.context),
            agent: &agent.name,
            attributes: &attributes,
            session,
            now,
            steps_max: settings.value(Limit::EvalSteps),
            world,
            ..bare
        };
        let taught = |result| {
            policy.lessons(tool, call, attempt.tier, result).into_iter().map(lesson).collect::<Vec<_>>()
        };
        let lessons = taught(result);
        let is_too_much = lessons.iter().map(bytes).sum::<usize>() > settings.size(Limit::SessionFactsBytes);
        Ok(if is_too_much { taught(None) } else { lessons })
    }
}

/// `None` if it is too large or too deep to take.
fn result(reported: &Reported, settings: &Settings) -> Result<Option<Json>, Error> {
    if reported.result_too_large || reported.result.len() > settings.size(Limit::ResultBytes) {
        return Ok(None);
    }
    match value("result", &reported.result, settings.size(Limit::JsonDepth)) {
        Err(Error::OverLimit(..)) => Ok(None),
        other => other.map(Some),
    }
}

fn lesson(taught: mitr_policy::Lesson<'_>) -> Lesson {
    match taught {
        mitr_policy::Lesson::EraseCollection(name) => Lesson::EraseCollection(name.to_owned()),
        mitr_policy::Lesson::Key { collection, key, value, ttl } => {
            let key = FactKey { collection: collection.to_owned(), key };
            match value {
                Some(value) => Lesson::Remember { key, value: value.to_string().into(), ttl },
                None => Lesson::Erase(key),
            }
        }
    }
}

fn bytes(lesson: &Lesson) -> usize {
    match lesson {
        Lesson::Remember { key, value, .. } => key.collection.len() + key.key.len() + value.len(),
        Lesson::Erase(key) | Lesson::Unknown(key) => key.collection.len() + key.key.len(),
        Lesson::EraseCollection(name) | Lesson::Incomplete(name) => name.len(),
    }
}
