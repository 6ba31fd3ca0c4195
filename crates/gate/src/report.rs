//! Turns what a call gave into what its session remembers.

use std::sync::Arc;

use mitr_policy::{PersonalData, Tool};
use mitr_state::{Action, Attempt, Caller, FactKey, Lesson, Limit, Report, SessionKey, Settings, View};
use serde_json::{Value as Json, json};

use crate::receipt::push_text;
use crate::request::{DEPTH_MAX, Request, bounded, check_name, value};
use crate::screens::personal_data;
use crate::sight::{Sight, timestamp};
use crate::{Error, Gate, Loaded};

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

/// What a report will need and the state would not otherwise keep: the context, and names that have labels.
pub(crate) fn keepsake(tool: &Tool, request: &Request<'_>) -> Option<Arc<str>> {
    let has_labels = request.tool != request.label || request.call.session != request.session.name;
    let context = if tool.remembers_context() { &request.context } else { &Json::Null };
    let is_needed = tool.teaches() && has_labels || !context.is_null();
    is_needed.then(|| format!("[{},{},{context}]", json!(request.tool), json!(request.call.session)).into())
}

impl Gate {
    /// The state itself refuses a second report, and one of a call that did not proceed.
    pub fn report(
        &self,
        loaded: &Loaded,
        view: &mut View<'_>,
        agent: &Caller,
        reported: &Reported,
    ) -> Result<Action, Error> {
        let settings = view.settings();
        check_name("id", &reported.id, &settings)?;
        let args = bounded("args", &reported.args, &settings)?;
        let request = self.request(&agent.name, &reported.id);
        let attempt = view.attempt(&request).ok_or(Error::NoSuchCall)?;
        if self.fingerprint_of(&attempt.tool, &args) != attempt.identity.fingerprint {
            return Err(Error::OtherArgs);
        }
        let result = result(reported, &settings)?;
        let mut lessons = Vec::new();
        if reported.ok && attempt.proceed && !attempt.reported {
            lessons = self.lessons(loaded, view, agent, &attempt, &args, result.as_ref())?;
        }
        let mut fields = String::with_capacity(160);
        let names = [
            ("id", &*self.label(&reported.id)),
            ("agent", &agent.label),
            ("session", &attempt.session),
            ("tool", &attempt.tool),
        ];
        for (key, name) in names {
            fields.extend(["\"", key, "\":"]);
            push_text(&mut fields, name);
            fields.push(',');
        }
        fields.push_str(if reported.ok { r#""ok":true"# } else { r#""ok":false"# });
        fields.push_str(if result.is_none() { r#","result_too_large":true"# } else { "" });
        Ok(Action::Report(Report {
            request,
            agent: agent.name.clone(),
            failed: !reported.ok,
            lessons,
            fields,
        }))
    }

    fn lessons(
        &self,
        loaded: &Loaded,
        view: &mut View<'_>,
        agent: &Caller,
        attempt: &Attempt,
        args: &Json,
        result: Option<&Json>,
    ) -> Result<Vec<Lesson>, Error> {
        let (policy, settings, now) = (loaded.policy(), view.settings(), timestamp(view.now()));
        let kept = value("context", attempt.context().unwrap_or_default(), DEPTH_MAX + 1)?;
        let name = |index: usize, label| kept.get(index).and_then(Json::as_str).unwrap_or(label);
        let (name, session) = (name(0, &attempt.tool), name(1, &attempt.session));
        let Some(tool) = policy.tool(name).filter(|tool| tool.teaches()) else { return Ok(Vec::new()) };
        let ran_masked =
            !policy.matrix_of(tool).shadow && tool.personal_data_at(attempt.tier) == PersonalData::Mask;
        let masked = ran_masked.then(|| personal_data(tool, attempt.tier, args)).flatten();
        let (attributes, key) = (
            loaded.attributes(agent)?,
            SessionKey { agent: agent.name.clone(), name: attempt.session.to_string() },
        );
        let sight = Sight::new(self, view, &key);
        let bare = mitr_policy::Call::of(name, masked.as_ref().map_or(args, |masked| &masked.value));
        let call = mitr_policy::Call {
            context: kept.get(2).unwrap_or(bare.context),
            agent: &agent.name,
            attributes: &attributes,
            session,
            now,
            steps_max: settings.value(Limit::EvalSteps),
            world: &sight,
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
        Lesson::Erase(key) => key.collection.len() + key.key.len(),
        Lesson::EraseCollection(name) => name.len(),
    }
}
