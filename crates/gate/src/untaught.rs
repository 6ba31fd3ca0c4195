//! A session's note of a result that taught a collection nothing, so that a refusal does not send the agent to the
//! same call again. The note is a remembered fact, and only the latest is kept for each collection.

use mitr_format::{Attempt, FactKey, Lesson};
use mitr_policy::{Outcome, Policy, Remembered, Tool, Untaught, World, vouched_kind};
use serde::{Deserialize, Serialize};

use crate::guarded_view::GuardedView;

/// No rule can name it.
const NOTES: &str = "\0untaught";

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    pub(crate) tool: String,
    decision: u64,
    pub(crate) untaught: Untaught,
}

impl Note {
    pub(crate) fn of(world: &GuardedView, collection: &str) -> Option<Note> {
        let Remembered::Value(json) = world.remembered(NOTES, collection) else { return None };
        serde_json::from_str(&json).ok()
    }

    pub(crate) fn sentence(&self, collection: &str) -> String {
        let Note { tool, decision, untaught: Untaught { why, .. } } = self;
        format!("The result of {tool} (decision {decision}) taught nothing to `seen.{collection}`: {why}.")
    }
}

/// Adds the lessons that make or erase the notes. Gives a sentence if the result was not as the policy expects.
pub(crate) fn note(
    (policy, tool): (&Policy, &Tool),
    (world, attempt): (&GuardedView, &Attempt),
    outcome: Outcome<'_>,
    lessons: &mut Vec<Lesson>,
) -> Option<String> {
    let mut notice = None;
    for collection in tool.feeds().into_iter().filter(|name| vouched_kind(name).is_none()) {
        let key = FactKey { collection: NOTES.into(), key: collection.into() };
        let is_taught = |lesson: &Lesson| matches!(lesson, Lesson::Remember { key, .. } | Lesson::Erase(key) if key.collection == collection);
        if lessons.iter().any(is_taught) {
            lessons.extend(Note::of(world, collection).map(|_| Lesson::Erase(key)));
        } else if let Some(untaught) = policy.untaught(tool, outcome, collection) {
            let note = Note { tool: attempt.tool.to_string(), decision: attempt.receipt.seq, untaught };
            notice = notice.or_else(|| note.untaught.is_fault.then(|| note.sentence(collection)));
            let value = serde_json::to_string(&note).unwrap_or_default().into();
            lessons.push(Lesson::Remember { key, value, ttl: None });
        }
    }
    notice
}
