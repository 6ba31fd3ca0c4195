//! Proves that no allowed call makes a guarantee's `never` anything but false.

use std::fmt;

use mitr_policy::analysis::Sketch;
use mitr_policy::matrix::Value;
use mitr_policy::{Diagnostic, Diagnostics, Policy, Span};
use serde::Serialize;

use super::for_each;
use super::names::Name;
use super::question::{Outcome, doubt};
use super::sequence::{Sequential, sequences};
use super::side::{Side, Subject};
use super::space::Space;
use super::texts::Constants;
use crate::formula::not;

/// How one guarantee fares on one tool.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Guaranteed {
    pub name: String,
    pub tool: String,
    /// False on a tool in shadow mode, whose refused calls proceed too.
    pub enforced: bool,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(skip)]
    span: Span,
}

pub fn guarantees(policy: &Policy) -> Vec<Guaranteed> {
    let mut constants = Constants::default();
    let subject = Subject::new(policy, &mut constants);
    let tools: Vec<_> = policy.tools().iter().filter(|tool| !tool.guarantee_spans.is_empty()).collect();
    let results = for_each(&tools, tools.len(), |engine, tool| {
        let (side, name) = (Side::new(&subject, tool, None), Name::of(policy, tool));
        let (space, [mut encoder]) = Space::new([&side], &name, &constants);
        let rules = encoder.rules();
        let guarantees = side.matrix.guarantees.iter().enumerate();
        let results = guarantees.map(|(index, guarantee)| {
            let breaks = |call: &Sketch| {
                side.judge(call).is_some_and(|judged| {
                    judged.evaluator().passes()
                        && judged.evaluator().value(&guarantee.never) != Value::Bool(false)
                })
            };
            Guaranteed {
                name: guarantee.name.clone(),
                tool: side.matrix.name.clone(),
                enforced: !side.matrix.shadow,
                outcome: space.ask(engine, &not(&encoder.truth(&guarantee.never).no), &rules, breaks),
                span: tool.guarantee_spans.get(index).copied().unwrap_or_default(),
            }
        });
        results.collect::<Vec<_>>()
    });
    results.into_iter().flatten().collect()
}

/// The guarantees about one call, if they and those over sequences are all proved, which a policy needs in order to load.
pub fn require_guarantees(policy: &Policy) -> Result<Vec<Guaranteed>, Diagnostics> {
    let all = guarantees(policy);
    let mut errors: Vec<_> = all.iter().filter_map(Guaranteed::error).collect();
    errors.extend(sequences(policy, None).iter().filter_map(Sequential::error));
    if errors.is_empty() { Ok(all) } else { Err(policy.diagnostics(errors)) }
}

impl Guaranteed {
    /// Why the policy does not load, if this is a reason.
    pub fn error(&self) -> Option<Diagnostic> {
        let (verdict, help) = match &self.outcome {
            Outcome::Proved => return None,
            Outcome::Refuted { example } => {
                ("refuted", format!("this call is allowed, and `never` is true or unknown: {example}"))
            }
            Outcome::Undecided { facts } if facts.is_empty() => {
                ("undecided", format!("{}; simplify the rules", doubt(facts)))
            }
            Outcome::Undecided { facts } => {
                ("undecided", format!("{}; write them in the guarantee as a rule writes them", doubt(facts)))
            }
        };
        Some(Diagnostic::error(
            self.span,
            format!("guarantee `{}` is {verdict} for `{}`", self.name, self.tool),
            help,
        ))
    }
}

impl fmt::Display for Guaranteed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shadow = if self.enforced { "" } else { ", but not enforced: the tool is in shadow mode" };
        write!(f, "guarantee {} on {}: {}{shadow}", self.name, self.tool, self.outcome)
    }
}
