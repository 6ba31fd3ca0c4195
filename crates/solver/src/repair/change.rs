//! The fewest arguments to change, and their nearest values.

use std::collections::BTreeSet;

use mitr_policy::matrix::{Evaluator, Fact, Number, Source, Term, Value};
use serde_json::{Map, Value as Json};
use z3::ast::{Bool, Int};

use super::FailedCase;
use super::axis::Axis;
use super::probe::Probe;
use super::search::{GaveUp, Objective, Search};
use crate::formula::{Encoded, all};
use crate::schema::{self, BOUNDS, number_of};
use crate::{Case, Prover};

/// A top-level argument that a repair may change: a number, a boolean, or one of an `enum`.
#[derive(Clone, Copy)]
pub struct Adjustable<'a> {
    pub name: &'a str,
    pub value: &'a Json,
    pub schema: Option<&'a Json>,
}

/// How a changed call fared when it was decided afresh.
pub struct Trial {
    pub facts: Vec<Value>,
    pub passes: bool,
}

/// How near one variable is to its argument as sent.
struct Nearness<'a>(usize, &'a Axis<'a>);

impl Prover {
    /// New values for the fewest of these arguments, with which `decide` passes the call.
    ///
    /// Among as few it prefers those listed first, and makes the first as near as it can be, then
    /// the second. A call that fails a secret rule gets none, since the value would give it away.
    pub fn change(
        &mut self,
        case: Case<'_>,
        adjustable: &[Adjustable<'_>],
        mut decide: impl FnMut(&Map<String, Json>) -> Trial,
    ) -> Option<Map<String, Json>> {
        let refusal =
            FailedCase::of(case).filter(|refusal| refusal.failed.iter().all(|(rule, _)| !rule.secret))?;
        let axes: Vec<_> = adjustable.iter().filter_map(|argument| refusal.axis(argument)).collect();
        refusal.moved_by(&axes.iter().collect::<Vec<_>>())?;
        let mut search = Search::new(&mut self.engine, self.timeout);
        for size in 1..=axes.len() {
            let mut chosen: Vec<_> = (0..size).collect();
            loop {
                search.in_time().ok()?;
                let subset: Vec<_> = chosen.iter().filter_map(|index| axes.get(*index)).collect();
                if let Some(changed) = refusal.change(&subset, &mut search, &mut decide).ok()? {
                    return Some(changed);
                }
                if !advance(&mut chosen, axes.len()) {
                    break;
                }
            }
        }
        None
    }
}

impl FailedCase<'_> {
    fn change(
        &self,
        axes: &[&Axis<'_>],
        search: &mut Search<'_>,
        decide: &mut dyn FnMut(&Map<String, Json>) -> Trial,
    ) -> Result<Option<Map<String, Json>>, GaveUp> {
        let Some(moved) = self.moved_by(axes) else { return Ok(None) };
        let mut probe = Probe { refusal: self, axes, comparisons: self.comparisons(&moved), decide };
        let positions: Vec<_> = axes.iter().map(|_| Int::fresh_const("position")).collect();
        let formula = self.may_pass(axes, &positions, &moved);
        let nearness: Vec<_> = axes.iter().enumerate().map(|(index, axis)| Nearness(index, axis)).collect();
        let open_rules = self.tool.rules.iter().filter(|rule| !rule.secret).map(|rule| &rule.term);
        let guess = probe.on_threshold(search, || self.comparisons_in(open_rules.collect(), &moved))?;
        let Some(bound) = search.least(&formula, &positions, &nearness, guess.clone())? else {
            return Ok(None);
        };
        if Some(&bound) == guess.as_ref() {
            return Ok(probe.arguments(&bound));
        }
        // Nothing nearer than Z3's point can pass. If that does not either, it hangs on a hidden fact.
        let point = match probe.trial(&bound) {
            Some(trial) if trial.passes => Some(bound),
            Some(trial) if self.is_malformed(self.case.facts) && self.is_malformed(&trial.facts) => None,
            _ => probe.search(&bound, search)?,
        };
        Ok(point.and_then(|point| probe.arguments(&point)))
    }

    /// Holds wherever the call passes. A fact that only the caller can compute again is left free.
    fn may_pass(&self, axes: &[&Axis<'_>], positions: &[Int], moved: &BTreeSet<usize>) -> Bool {
        let rules = self.passes(moved, |index, fact| {
            let unchanged = || Encoded::constant(self.case.fact(index), fact.sort);
            let exact = match &fact.source {
                Source::Path(path) => match path.keys.as_slice() {
                    [name] => (axes.iter().zip(positions).find(|(axis, _)| axis.name == name))
                        .and_then(|(axis, position)| axis.fact(position, fact.sort, self.case.matrix)),
                    _ => None,
                },
                Source::Present(_) | Source::Flagged => Some(unchanged()),
                _ => None,
            };
            exact.unwrap_or_else(|| Encoded::free(fact.sort))
        });
        all(axes.iter().zip(positions).map(|(axis, position)| axis.allows(position)).chain([rules]))
    }

    fn is_malformed(&self, facts: &[Value]) -> bool {
        self.tool
            .facts
            .iter()
            .zip(facts)
            .any(|(fact, value)| fact.source == Source::Schema && !value.is_true())
    }

    fn moved_by(&self, axes: &[&Axis<'_>]) -> Option<BTreeSet<usize>> {
        self.moved_facts(|fact| axes.iter().any(|axis| self.reads(fact, axis.name)))
    }

    fn reads(&self, fact: &Fact, argument: &str) -> bool {
        match &fact.source {
            Source::BudgetUsed(name) => {
                let keys = self
                    .tool
                    .budgets
                    .iter()
                    .filter(|budget| budget.name == *name)
                    .flat_map(|budget| &budget.per);
                keys.into_iter().any(|key| may_read(key, argument))
            }
            Source::Opaque { reads, .. } if reads.iter().any(|read| read == "tier") => true,
            _ => fact.reads_argument(argument),
        }
    }

    fn axis<'a>(&self, argument: &Adjustable<'a>) -> Option<Axis<'a>> {
        let schema = argument.schema.unwrap_or(&Json::Null);
        match argument.value {
            Json::Number(_) => {
                let sent = number_of(argument.value)?;
                let step =
                    schema::step(schema).unwrap_or_else(|| self.finest_place(argument.name, sent, schema));
                Some(Axis::numbers(argument.name, sent, step, schema))
            }
            Json::Bool(sent) => Some(Axis::choices(argument.name, argument.value, &[Json::Bool(!sent)])),
            _ => Some(Axis::choices(argument.name, argument.value, schema::choices(schema)?)),
        }
    }

    /// The finest decimal place in the argument and in what the failed rules compare it with.
    fn finest_place(&self, name: &str, sent: Number, schema: &Json) -> Number {
        let facts = self.tool.facts.iter().enumerate();
        let own = facts.filter(|(_, fact)| fact.reads_argument(name)).map(|(index, _)| index).collect();
        let evaluator = Evaluator::new(self.case.matrix, self.tool, self.case.facts);
        let mut numbers = vec![sent];
        let mut pending: Vec<_> = self.comparisons(&own).into_iter().flat_map(|(a, b)| [a, b]).collect();
        while let Some(term) = pending.pop() {
            match term {
                Term::Const(_) | Term::Fact(_) | Term::Lookup(..) => {
                    numbers.extend(evaluator.value(term).as_number())
                }
                Term::Mul(constant, _) | Term::Div(constant, _) | Term::Rem(constant, _) => {
                    numbers.push(*constant)
                }
                _ => {}
            }
            pending.extend(term.operands());
        }
        numbers.extend(schema::choices(schema).unwrap_or_default().iter().filter_map(number_of));
        if self.is_malformed(self.case.facts) {
            numbers.extend(BOUNDS.iter().filter_map(|(keyword, ..)| number_of(schema.get(keyword)?)));
        }
        numbers.into_iter().map(Number::finest_place).min().unwrap_or(Number::ONE)
    }
}

/// Whether a budget's key, in canonical text, can read the argument. In doubt it can.
fn may_read(key: &str, argument: &str) -> bool {
    key.contains(argument)
        || key.contains("tier")
        || key.matches("args").count() > key.matches("args.").count()
}

/// Steps to the next subset of `0..count` of the same size; false after the last.
fn advance(chosen: &mut Vec<usize>, count: usize) -> bool {
    let size = chosen.len();
    while let Some(last) = chosen.pop() {
        let missing = size - chosen.len();
        if last + missing < count {
            chosen.extend(last + 1..=last + missing);
            return true;
        }
    }
    false
}

impl Objective for Nearness<'_> {
    fn cost(&self, point: &[i128]) -> i128 {
        point.get(self.0).map_or(0, |position| self.1.rank(*position))
    }

    fn at_most(&self, cost: i128, variables: &[Int]) -> Bool {
        all(variables.get(self.0).map(|position| self.1.rank_at_most(cost, position)))
    }
}
