//! `retry_of`: what a refusal tells the agent.
//!
//! The decider cannot know the round, or whether the refusal becomes a halt. So it stores its advice with the
//! decision, and [`retry_of`] finishes it once the decision is committed.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use mitr_format::{Decided, Needs, Verdict};
use mitr_policy::{Violation, printable};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json, json};

const REASONS_MAX: usize = 16;

#[derive(Default)]
pub(crate) struct Advice {
    pub(crate) violated: Vec<Violation>,
    pub(crate) core: Vec<String>,
    pub(crate) needs: Option<Needs>,
    pub(crate) change: Option<Map<String, Json>>,
    pub(crate) call_first: BTreeSet<String>,
    pub(crate) supply: BTreeSet<String>,
    pub(crate) wait_until: Option<Timestamp>,
    instead: Option<String>,
    /// For the user whose confirmation is all that the call lacks.
    question: Option<String>,
    /// Whether another try could pass. If not, `call_first` and `supply` are left out.
    pub(crate) is_open: bool,
}

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    violated: &'a RawValue,
    #[serde(borrow)]
    core: &'a RawValue,
    #[serde(borrow)]
    repairs: &'a RawValue,
    /// Lines for a model: the failed rules, the queue, and the other repairs.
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
            format!(
                "Held as {hold}: the call has not run.{reasons}{queue}\nOnce it is signed, send the same call again, or resume {hold}."
            )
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
            format!("Refused (decision {seq}, round {round} of {rounds_max}).{reasons}{lead}{queue}{ways}")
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

    pub(crate) fn suggest(&mut self, instead: Option<&str>) {
        self.instead = instead.map(str::to_owned);
    }

    /// Says why in the policy's own words, where it has any.
    pub(crate) fn ask(&mut self, is_masked: bool) {
        let why = |it: &Violation| printable(&it.message.clone().unwrap_or_else(|| reason(it))).to_string();
        let mut lines: Vec<_> = self.violated.iter().take(REASONS_MAX).map(why).collect();
        lines.extend(is_masked.then(|| "It will run with its personal data masked.".to_owned()));
        self.question = Some(lines.join("\n"));
    }

    pub(crate) fn stored(&self, is_held: bool) -> Arc<str> {
        let reasons: String =
            self.violated.iter().take(REASONS_MAX).map(|violation| line(&reason(violation))).collect();
        let queue = self.needs.as_ref().map(|needs| match is_held {
            true => format!("\nIt waits for {}.", printable(&signatures(needs))),
            false => line(&format!("Queue the same call; it passes with {}.", signatures(needs))),
        });
        let (repairs, ways): (Vec<_>, String) =
            self.ways().into_iter().map(|(repair, text)| (repair, line(&text))).unzip();
        let repairs: Vec<_> =
            self.needs.iter().map(|needs| json!({"kind": "queue", "needs": needs})).chain(repairs).collect();
        let violated = serde_json::to_string(&self.violated).unwrap_or_default();
        let rest = json!({"core": self.core, "repairs": repairs, "reasons": reasons, "queue": queue.unwrap_or_default(), "ways": ways});
        format!(r#"{{"violated":{violated},{}"#, rest.to_string().split_at(1).1).into()
    }

    /// Each repair but the queue, as JSON and in words.
    fn ways(&self) -> Vec<(Json, String)> {
        let listed = |names: &BTreeSet<String>, joint| {
            names.iter().map(String::as_str).collect::<Vec<_>>().join(joint)
        };
        let mut ways = Vec::new();
        if let Some(question) = &self.question {
            ways.push((json!({"kind": "confirm", "question": question}), "Have the user confirm it.".into()));
        }
        if let Some(change) = &self.change {
            let text =
                format!("Send {} instead, if that still does what the user wants.", assignments(change));
            ways.push((json!({"kind": "change", "args": change}), text));
        }
        if self.is_open && !self.call_first.is_empty() {
            let text = format!("First call {}, then try again.", listed(&self.call_first, " or "));
            ways.push((json!({"kind": "call_first", "tools": self.call_first}), text));
        }
        if self.is_open && !self.supply.is_empty() {
            ways.push((
                json!({"kind": "supply", "args": self.supply}),
                format!("Supply a valid {}.", listed(&self.supply, " and ")),
            ));
        }
        if let Some(until) = self.wait_until {
            ways.push((
                json!({"kind": "wait", "until": until}),
                format!("Wait until {until}, when the budget has room."),
            ));
        }
        if let Some(tool) = &self.instead {
            ways.push((json!({"kind": "use", "tool": tool}), format!("Use {tool} instead.")));
        }
        ways
    }
}

/// Whatever a call's values hold, they cannot start a line of their own.
fn line(text: &str) -> String {
    format!("\n- {}", printable(text))
}

fn reason(violation: &Violation) -> String {
    let mut parts = vec![format!("{}:", violation.rule)];
    parts.extend(violation.message.as_ref().map(|message| message.replace('\n', " ")));
    match &violation.condition {
        Some(condition) if violation.rule == "schema" => parts.push(format!("{condition}.")),
        Some(condition) => parts.push(format!("Required: {condition}.")),
        None => {}
    }
    parts.extend(
        (!violation.actual.is_empty()).then(|| format!("Found: {}.", assignments(&violation.actual))),
    );
    parts.join(" ").trim_end_matches(':').to_owned()
}

fn assignments(values: &Map<String, Json>) -> String {
    let shown = |(name, value): (&String, &Json)| {
        if value.is_null() { format!("{name} unknown") } else { format!("{name} = {value}") }
    };
    values.iter().map(shown).collect::<Vec<_>>().join(", ")
}

fn signatures(needs: &Needs) -> String {
    let shown = |(role, count): (&String, &u32)| {
        let noun = if *count == 1 { "signature" } else { "signatures" };
        if role == Needs::ANY_ROLE {
            format!("{count} {noun} of any role")
        } else {
            format!("{count} {role} {noun}")
        }
    };
    needs.0.iter().map(shown).collect::<Vec<_>>().join(" and ")
}
