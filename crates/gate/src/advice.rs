//! `retry_of`: what a refusal tells the agent.
//!
//! The decider cannot know the round, or whether the refusal becomes a halt. So it stores its advice with the
//! decision, and [`retry_of`] finishes it once the decision is committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use mitr_format::{Decided, Needs, Verdict};
use mitr_policy::{Violation, printable};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::ways::{Ways, assignments, signatures};

const REASONS_MAX: usize = 16;

#[derive(Default)]
pub(crate) struct Advice {
    pub(crate) violated: Vec<Violation>,
    /// By rule: plain words for a violation that has no message.
    pub(crate) sentences: BTreeMap<String, String>,
    pub(crate) core: Vec<String>,
    pub(crate) needs: Option<Needs>,
    pub(crate) ways: Ways,
    pub(crate) instead: Option<String>,
    /// For the user whose confirmation is all that the call lacks.
    question: Option<String>,
}

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    violated: &'a RawValue,
    #[serde(borrow)]
    core: &'a RawValue,
    #[serde(borrow)]
    repairs: &'a RawValue,
    /// Lines for a model: the failed rules, the queue, and the other repairs. The first sentence of `reasons` stands
    /// on no line of its own, except in what release 0.1 stored.
    reasons: String,
    queue: String,
    ways: String,
}

/// The `retry_of` of a refusal or a hold, as JSON.
pub fn retry_of(decided: &Decided) -> Option<String> {
    let Stored { violated, core, repairs, reasons, queue, ways } =
        serde_json::from_str(decided.retry_of.as_deref()?).ok()?;
    let (seq, round, rounds_max) = (decided.receipt.seq, decided.round, decided.rounds_max);
    let text = match (decided.verdict, decided.hold) {
        (Verdict::Hold, Some(hold)) => {
            format!("Held as {hold}: the call has not run yet, and waits for a person.{reasons}{queue}")
        }
        (Verdict::Halt, _) => {
            let rest = if queue.is_empty() {
                "Stop, and tell the user."
            } else {
                "Tell the user. Only the queue is left:"
            };
            format!(
                "Halted (decision {seq}): after {rounds_max} refusals in a row, this tool is closed to this session.{reasons}\n{rest}{queue}"
            )
        }
        _ => {
            let lead = if queue.is_empty() && ways.is_empty() { "" } else { "\nWays out:" };
            format!("Refused:{reasons}{lead}{queue}{ways}\n(Decision {seq}, round {round} of {rounds_max}.)")
        }
    };
    let repairs = if decided.verdict == Verdict::Halt { "[]" } else { repairs.get() };
    let text = Json::from(text);
    Some(format!(
        r#"{{"decision":{seq},"round":{round},"rounds_max":{rounds_max},"violated":{violated},"core":{core},"repairs":{repairs},"text":{text}}}"#
    ))
}

impl Advice {
    /// Starts from the failed checks outside the matrix, any one of which is a core.
    pub(crate) fn of(violated: Vec<Violation>) -> Self {
        Self {
            core: violated.iter().take(1).map(|it| it.rule.clone()).collect(),
            violated,
            ..Self::default()
        }
    }

    /// Says why in the policy's own words, where it has any.
    pub(crate) fn ask(&mut self, is_masked: bool) {
        let why =
            |it: &Violation| printable(&self.sentence(it).unwrap_or_else(|| it.rule.clone())).to_string();
        let mut lines: Vec<_> = self.violated.iter().take(REASONS_MAX).map(why).collect();
        lines.extend(is_masked.then(|| "It will run with its personal data masked.".to_owned()));
        self.question = Some(lines.join("\n"));
    }

    pub(crate) fn stored(&self, is_held: bool) -> Arc<str> {
        let queue = self.needs.as_ref().map(|needs| match is_held {
            true => format!("\nIt waits for {}.", printable(&signatures(needs))),
            false => line(&format!("The same call can run with {}, through the queue.", signatures(needs))),
        });
        let mut repairs: Vec<_> =
            self.needs.iter().map(|needs| json!({"kind": "queue", "needs": needs})).collect();
        let mut ways = Vec::new();
        if let Some(question) = &self.question {
            repairs.push(json!({"kind": "confirm", "question": question}));
            ways.push("Have the user confirm it.".to_owned());
        }
        repairs.extend(self.ways.repairs());
        ways.extend(self.ways.sentences());
        if let Some(tool) = &self.instead {
            repairs.push(json!({"kind": "use", "tool": tool}));
            ways.push(format!("Use {tool} instead."));
        }
        let (reasons, ways) = (self.reasons(is_held), ways.iter().map(|way| line(way)).collect::<String>());
        let violated = serde_json::to_string(&self.violated).unwrap_or_default();
        let rest = json!({"core": self.core, "repairs": repairs, "reasons": reasons, "queue": queue.unwrap_or_default(), "ways": ways});
        format!(r#"{{"violated":{violated},{}"#, rest.to_string().split_at(1).1).into()
    }

    /// The first failure's sentence, and then a line for each. A held call has nothing to mend, and gets no conditions.
    fn reasons(&self, is_held: bool) -> String {
        let mut text = String::new();
        for (index, violation) in self.violated.iter().take(REASONS_MAX).enumerate() {
            let mut sentence = self.sentence(violation);
            if let Some(first) = sentence.take_if(|_| index == 0) {
                text = format!(" {}", printable(&first));
            }
            let parts: Vec<_> = sentence.into_iter().chain(details(violation).filter(|_| !is_held)).collect();
            match parts.is_empty() {
                true if is_held && index == 0 => {}
                true => text += &line(&format!("Rule: {}.", violation.rule)),
                false => text += &line(&format!("{}: {}", violation.rule, parts.join(" "))),
            }
        }
        text
    }

    fn sentence(&self, violation: &Violation) -> Option<String> {
        Some(violation.message.as_ref().or(self.sentences.get(&violation.rule))?.trim().replace('\n', " "))
    }
}

/// Whatever a call's values hold, they cannot start a line of their own.
fn line(text: &str) -> String {
    format!("\n- {}", printable(text))
}

fn details(violation: &Violation) -> impl Iterator<Item = String> {
    let lead = if violation.rule == "schema" { "" } else { "Required: " };
    let found = (!violation.actual.is_empty()).then(|| format!("Found: {}.", assignments(&violation.actual)));
    violation.condition.iter().map(move |condition| format!("{lead}{condition}.")).chain(found)
}
