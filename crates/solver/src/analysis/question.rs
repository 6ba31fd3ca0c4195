//! Asks Z3 for a call, and has the evaluator confirm it.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fmt;

use mitr_policy::analysis::Sketch;
use mitr_policy::matrix::Source;
use serde::Serialize;
use serde_json::Value as Json;
use z3::ast::Bool;

use super::example::Reading;
use super::listed;
use super::space::{Opaque, Space};
use crate::engine::{Answer, Engine};
use crate::formula::{all, both, implies, not};

/// How many of Z3's models may turn out to be no real call.
const ROUNDS_MAX: usize = 24;

/// The answer to "no call does this".
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Proved,
    Refuted {
        example: Box<Sketch>,
    },
    /// The facts that Z3 cannot see into; none if it reached its limit.
    Undecided {
        facts: Vec<String>,
    },
}

impl Space<'_> {
    /// Looks for a call of which `formula` and all the `rules` hold. `confirm` asks the same of the evaluator.
    pub(super) fn ask(
        &self,
        engine: &mut Engine,
        formula: &Bool,
        rules: &[Bool],
        confirm: impl Fn(&Sketch) -> bool,
    ) -> Outcome {
        if formula.as_bool() == Some(false) {
            return Outcome::Proved;
        }
        let mut formula = both(&self.axioms(), formula);
        let (mut hints, wishes) = (Vec::new(), OnceCell::new());
        let mut doubts = BTreeSet::new();
        for round in 0..ROUNDS_MAX {
            let model = match engine.solve_among(&formula, rules, || {
                [hints.as_slice(), wishes.get_or_init(|| self.wishes())].concat()
            }) {
                Answer::Sat(model) => model,
                // Later rounds rest on lessons, which are only guesses.
                Answer::Unsat if round == 0 => return Outcome::Proved,
                Answer::Unknown if round == 0 => return Outcome::Undecided { facts: Vec::new() },
                Answer::Unsat | Answer::Unknown => break,
            };
            let mut reading = Reading::new(self, &model, round / 2);
            let mut call = reading.call();
            let wanted: Vec<_> =
                self.opaque.iter().map(|opaque| reading.fact(&opaque.value, opaque.fact.sort)).collect();
            let found = self.opaque_values(&call);
            if self.search_example(&mut call, &wanted, round / 2, &confirm) {
                return Outcome::Refuted { example: Box::new(call) };
            }
            let reached = self.opaque_values(&call).into_iter().zip(&wanted).enumerate();
            doubts.extend(reached.filter(|(_, (value, wanted))| value != *wanted).map(|(index, _)| index));
            let mut lessons = vec![formula];
            hints.clear();
            for ((opaque, wanted), found) in self.opaque.iter().zip(&wanted).zip(&found) {
                // Z3 gives values to facts that do not matter too, and searching for those may have done the harm.
                hints.extend(reading.fact_is(&opaque.value, found).filter(|_| round % 2 == 0));
                if wanted != found {
                    lessons.extend(self.lesson(&reading, opaque, wanted, found, round));
                }
            }
            if self.opaque.is_empty() && self.keywords.unread.is_empty() {
                break;
            }
            formula = all(lessons);
        }
        Outcome::Undecided { facts: self.names_of(&doubts) }
    }

    fn opaque_values(&self, call: &Sketch) -> Vec<Json> {
        let sides = self.sides.iter().filter(|_| !self.opaque.is_empty());
        let facts: Vec<_> = sides.map(|side| side.facts(call)).collect();
        let value = |opaque: &Opaque<'_>| facts.get(opaque.side)?.get(opaque.index).cloned();
        self.opaque.iter().map(|opaque| value(opaque).unwrap_or_default()).collect()
    }

    /// Edits the call towards the wanted values until it is confirmed. One edit can undo another, hence twice.
    fn search_example(
        &self,
        call: &mut Sketch,
        wanted: &[Json],
        variant: usize,
        confirm: impl Fn(&Sketch) -> bool,
    ) -> bool {
        for _ in 0..2 {
            if confirm(call) {
                return true;
            }
            for (opaque, wanted) in self.opaque.iter().zip(wanted) {
                if let Some(side) = self.sides.get(opaque.side) {
                    side.subject.policy.search_example(side.tool, opaque.index, wanted, variant, call);
                }
            }
        }
        confirm(call)
    }

    /// What to tell Z3 of a fact that came out otherwise than in its model.
    fn lesson(
        &self,
        reading: &Reading<'_, '_>,
        opaque: &Opaque<'_>,
        wanted: &Json,
        found: &Json,
        round: usize,
    ) -> Option<Bool> {
        let Source::Opaque { reads, .. } = &opaque.fact.source else { return None };
        let (pins, fixed): (Vec<_>, Vec<_>) =
            self.fields_read(opaque.fact).into_iter().map(|node| reading.pin(node)).unzip();
        if fixed.len() == reads.len() && fixed.iter().all(|fixed| *fixed) {
            return Some(implies(&all(pins), reading.fact_is(&opaque.value, found)?));
        }
        // A boolean has no other value to try, and the search may yet reach it.
        let is_spent = round % 2 == 1 && !wanted.is_boolean();
        is_spent.then(|| Some(implies(&all(pins), not(&reading.fact_is(&opaque.value, wanted)?)))).flatten()
    }

    /// First the facts that no call was found for.
    fn names_of(&self, doubts: &BTreeSet<usize>) -> Vec<String> {
        let mut facts: Vec<_> = self.opaque.iter().enumerate().collect();
        facts.sort_by_key(|(index, _)| !doubts.contains(index));
        let keywords = self
            .keywords
            .unread
            .iter()
            .map(|unread| format!("{}: {}", self.tree[unread.node].name, unread.keyword));
        let mut met = BTreeSet::new();
        let mut names: Vec<_> =
            facts.iter().map(|(_, opaque)| opaque.fact.name.clone()).chain(keywords).collect();
        names.retain(|name| met.insert(name.clone()));
        if names.is_empty() {
            names.push("schema".into());
        }
        names
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proved => f.write_str("proved"),
            Self::Refuted { example } => write!(f, "refuted by {example}"),
            Self::Undecided { facts } => write!(f, "undecided: {}", doubt(facts)),
        }
    }
}

pub(super) fn doubt(facts: &[String]) -> String {
    if facts.is_empty() {
        "Z3 reached its limit".into()
    } else {
        format!("Z3 cannot see into {}", listed(facts))
    }
}
