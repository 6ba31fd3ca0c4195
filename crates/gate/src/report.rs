//! Turns what a call gave into what its session remembers, or into the refunds that it earns.

use std::sync::Arc;

use mitr_format::record::{self, Fields};
use mitr_format::{
    Action, Attempt, Caller, Digest, FactKey, Lesson, Limit, Proposal, Report, SessionKey, Spend, Version,
};
use mitr_policy::json::Loss;
use mitr_policy::{Change, Outcome, PersonalData, Tool, vouched_kind};
use mitr_state::View;
use serde_json::{Map, Value as Json, json};

use crate::guarded_view::{GuardedView, timestamp};
use crate::request::{DEPTH_MAX, Request, bounded, check_name, value};
use crate::screens::personal_data;
use crate::{Error, Gate, Loaded, untaught};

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

/// What a report comes to.
#[derive(Default)]
struct Reading {
    lessons: Vec<Lesson>,
    /// The keys of the budgets that keep the spend of this failure.
    withheld: Vec<Digest>,
    remarks: Remarks,
}

/// What the adapter should hear of its report.
#[derive(Default)]
pub struct Remarks {
    /// Why the result was lost, if it was.
    pub loss: Option<Loss>,
    /// Why it taught nothing, if it was not as the policy expects.
    pub notice: Option<String>,
}

/// What a report will need and the state would not otherwise keep: names that have labels, the context, the key
/// of each budget that refunds only some failures, and whether the result may vouch.
pub(crate) fn saved_context(
    tool: &Tool,
    request: &Request,
    spends: &[Spend],
    vouches: bool,
) -> Option<Arc<str>> {
    let has_labels = request.tool != request.label || request.call.session != request.session.name;
    let context = if tool.remembers_context() { &request.context } else { &Json::Null };
    let choosy = spends.iter().filter(|spend| tool.refunds_by_result(&spend.budget.name));
    let keys: Map<_, _> = choosy.map(|spend| (spend.budget.name.clone(), json!(spend.key))).collect();
    let is_needed = tool.teaches() && has_labels || !context.is_null() || !keys.is_empty() || vouches;
    is_needed.then(|| {
        let keys = if keys.is_empty() { Json::Null } else { Json::Object(keys) };
        let rest = match (&keys, vouches) {
            (_, true) => format!(",{keys},true"),
            (Json::Null, false) => String::new(),
            (_, false) => format!(",{keys}"),
        };
        format!("[{},{},{context}{rest}]", json!(request.tool), json!(request.call.session)).into()
    })
}

impl Gate {
    /// Whether reading this report is so quick that a thread which serves other calls may do it.
    pub fn is_light_report(&self, loaded: &Loaded, view: &View, agent: &Caller, reported: &Reported) -> bool {
        let is_light = |it: Attempt| loaded.policy().tool(&it.tool).is_some_and(Tool::has_light_reports);
        reported.id.len() + reported.args.len() + reported.result.len() <= LIGHT_BYTES_MAX
            && view.attempt(&self.request(&agent.name, &reported.id)).is_none_or(is_light)
    }

    /// The state itself refuses a second report, and one of a call that did not proceed.
    pub fn report(
        self: &Arc<Gate>,
        loaded: &Loaded,
        mut view: View,
        agent: &Caller,
        reported: &Reported,
    ) -> Result<(Proposal, Remarks), Error> {
        let settings = view.settings();
        check_name("id", &reported.id, &settings)?;
        let args = bounded("args", &reported.args, &settings)?;
        let request = self.request(&agent.name, &reported.id);
        let attempt = view.attempt(&request).ok_or(Error::NoSuchCall)?;
        if self.fingerprint_of(&attempt.tool, &args) != attempt.identity.fingerprint {
            return Err(Error::OtherArgs);
        }
        let session = SessionKey { agent: agent.name.clone(), name: attempt.session.to_string() };
        let world = GuardedView::new(self.clone(), view, session, None);
        let Reading { lessons, withheld, remarks } = match attempt.proceed && !attempt.reported {
            true => read(loaded, &world, agent, &attempt, &args, reported)?,
            false => Reading::default(),
        };
        let fields = Fields::of(&record::Reported {
            id: self.label(&reported.id),
            agent: agent.label.as_str().into(),
            session: attempt.session.as_ref().into(),
            tool: attempt.tool.as_ref().into(),
            ok: reported.ok,
            result_too_large: reported.result_too_large || remarks.loss.is_some(),
        });
        let report =
            Report { request, agent: agent.name.clone(), failed: !reported.ok, lessons, fields, withheld };
        Ok((world.view.into_inner().propose(Action::Report(report)), remarks))
    }
}

fn read(
    loaded: &Loaded,
    world: &GuardedView,
    agent: &Caller,
    attempt: &Attempt,
    args: &Json,
    reported: &Reported,
) -> Result<Reading, Error> {
    let (policy, settings) = (loaded.policy(), world.view.borrow_mut().settings());
    let now = timestamp(world.view.borrow().now());
    let saved = attempt.extra.as_ref().and_then(|extra| extra.context.as_deref());
    let saved = value("context", saved.unwrap_or_default(), DEPTH_MAX + 1)?;
    let name = |index: usize, label| saved.get(index).and_then(Json::as_str).unwrap_or(label);
    let (name, session) = (name(0, &attempt.tool), name(1, &attempt.session));
    let keys = saved.get(3).and_then(Json::as_object);
    let all_but = |refunded: &[&str]| {
        let kept = keys.into_iter().flatten().filter(|(budget, _)| !refunded.contains(&budget.as_str()));
        let withheld = kept.map(|(_, key)| serde_json::from_str(&key.to_string())).collect::<Result<_, _>>();
        let withheld = withheld.map_err(|error| Error::Malformed(format!("in the saved call: {error}")))?;
        Ok(Reading { withheld, ..Reading::default() })
    };
    let needs_result = |tool: &&Tool| if reported.ok { tool.teaches() } else { keys.is_some() };
    let Some(tool) = policy.tool(name).filter(needs_result) else { return all_but(&[]) };

    let ran_masked =
        !policy.matrix_of(tool).shadow && tool.personal_data_at(attempt.tier) == PersonalData::Mask;
    let masked = ran_masked
        .then(|| personal_data(policy, tool, attempt.tier, mitr_policy::Call::of(name, args)))
        .flatten();
    let attributes = loaded.attributes(agent)?;
    let bare = mitr_policy::Call::of(name, masked.as_ref().map_or(args, |masked| &masked.value));
    let outcome = Outcome {
        call: mitr_policy::Call {
            context: saved.get(2).unwrap_or(bare.context),
            agent: &agent.name,
            attributes: &attributes,
            session,
            now,
            steps_max: settings.value(Limit::EvalSteps),
            world,
            ..bare
        },
        tier: attempt.tier,
        result: Some(reported.result.as_str()).filter(|_| !reported.result_too_large),
        depth_max: settings.size(Limit::JsonDepth),
        bytes_max: settings.size(Limit::ResultBytes),
    };
    if !reported.ok {
        return all_but(&policy.refunds(tool, outcome).iter().map(|it| it.name.as_str()).collect::<Vec<_>>());
    }
    let (mut lessons, loss) = policy.lessons(tool, outcome, settings.size(Limit::SessionFactsBytes));
    // A value that was lost is only not vouched for, and the earlier ones stay.
    let vouches = saved.get(4) == Some(&Json::Bool(true));
    lessons.retain(|it| {
        vouched_kind(it.collection).is_none() || vouches && matches!(it.change, Change::Remember { .. })
    });
    let mut lessons = lessons.into_iter().map(lesson).collect();
    let notice = (settings.version() > Version::V1)
        .then(|| untaught::note((policy, tool), (world, attempt), outcome, &mut lessons));
    Ok(Reading { lessons, remarks: Remarks { loss, notice: notice.flatten() }, ..Reading::default() })
}

fn lesson(mitr_policy::Lesson { collection, change }: mitr_policy::Lesson<'_>) -> Lesson {
    let at = |key| FactKey { collection: collection.to_owned(), key };
    match change {
        Change::Remember { key, value, ttl } => Lesson::Remember { key: at(key), value: value.into(), ttl },
        Change::Erase(key) => Lesson::Erase(at(key)),
        Change::Unknown(key) => Lesson::Unknown(at(key)),
        Change::Incomplete => Lesson::Incomplete(collection.to_owned()),
        Change::EraseAll => Lesson::EraseCollection(collection.to_owned()),
    }
}
