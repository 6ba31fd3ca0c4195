//! All that a policy's matrix says of a decision.

use std::collections::HashMap;

use mitr_format::record::FactValue;
use mitr_format::{Amount, Confirmation, Tier, Verdict};
use mitr_policy::glob;
use mitr_policy::matrix::{self, Evaluator, Matrix, Number, Sort, Source, Term, ToolMatrix, Value};

use super::budgets::Budgets;
use super::checked::{Checked, Signers, require};
use super::proofs::Proofs;
use crate::records::{Decision, Policy, Settings};

/// The compiler nests no term this deeply, and the evaluator's stack can hold it.
const DEPTH_MAX: usize = 1000;

pub struct Judge {
    pub hash: String,
    pub held_keys: bool,
    shadow: bool,
    matrix: Matrix,
    exact: HashMap<String, usize>,
    globs: Vec<(String, usize)>,
}

impl Judge {
    pub fn new(Policy { hash, shadow, held_keys, matrix, .. }: Policy) -> Checked<Self> {
        require(matrix::VERSIONS.contains(&matrix.version), "its matrix has an unknown version")?;
        require(matrix.tools.iter().all(is_well_founded), "its matrix is circular or nested too deeply")?;
        let names = matrix.tools.iter().enumerate().map(|(index, tool)| (tool.name.clone(), index));
        let (globs, exact): (Vec<_>, Vec<_>) = names.partition(|(name, _)| glob::is_glob(name));
        Ok(Self { hash, held_keys, shadow, exact: exact.into_iter().collect(), globs, matrix })
    }

    /// Returns whether the decision's tool is in shadow mode.
    pub fn check(
        &self,
        record: &Decision<'_>,
        signers: &Signers,
        (budgets, proofs): (&mut Budgets, &mut Proofs),
        settings: &Settings,
    ) -> Checked<bool> {
        let Some(tool) = self.tool(record)? else { return Ok(self.shadow) };
        let facts = Facts::read(tool, record)?;
        let call = Evaluator::new(&self.matrix, tool, &facts.values).with_predicates(&facts.given);
        let broken: Vec<_> = call.failed().filter_map(|rule| Some(&tool.rules.get(rule)?.name)).collect();
        let recorded = record.failed.iter().filter(|name| tool.rules.iter().any(|rule| rule.name == **name));
        if !recorded.map(|name| &**name).eq(broken.iter().map(|name| name.as_str())) {
            return Err(format!("the rules that fail are {broken:?}, which is not what it records"));
        }
        let tier = if record.settled.verdict == Verdict::Hold { Tier::HELD } else { call.tier() };
        require(record.tier == tier, "its tier is wrong")?;
        let is_proved =
            record.proof.result == Some("unsat") || record.proof.by == "cache" && tier.may_cite_a_proof();
        require(
            is_proved || !tier.is_proved() || record.settled.verdict != Verdict::Allow,
            "it has no proof",
        )?;
        proofs.check(record, tool)?;
        for (fact, value) in tool.facts.iter().zip(&facts.values) {
            let is_confirmed = Value::Bool(record.confirmation.is_some_and(Confirmation::is_given));
            require(
                fact.source != Source::Confirmed || *value == is_confirmed,
                "confirmed() is not as its confirmation says",
            )?;
            let Source::Signed(role) = &fact.source else { continue };
            let count = signers.values().filter(|held| role.is_none() || *held == role).count();
            if *value != Value::Number((count as i64).into()) {
                return Err(format!("{} was {count}, which is not what it records", fact.name));
            }
        }

        let mut settled = 0;
        for budget in &tool.budgets {
            let name = &budget.name;
            let passed = broken.iter().all(|rule| rule.strip_prefix("budget.") != Some(name));
            let Some(entry) = record.settled.budgets.iter().find(|entry| entry.name == *name) else {
                if passed && record.settled.proceed && call.value(&budget.applies).is_true() {
                    return Err(format!("it does not spend from budget {name}"));
                }
                continue;
            };
            let agrees = |term, Amount(recorded)| {
                call.value(term).as_number().is_none_or(|value| value.scaled() == recorded)
            };
            if !agrees(&budget.spend, entry.spend) || !agrees(&budget.limit, entry.limit) || entry.spend.0 < 0
            {
                return Err(format!("its spend or limit of budget {name} is not the policy's"));
            }
            budgets.settle(record, (entry, budget), (passed, tool.shadow), settings)?;
            settled += 1;
        }
        require(settled == record.settled.budgets.len(), "it has a budget that its tool has not")?;
        Ok(tool.shadow)
    }

    pub fn has_budget(&self, name: &str, window: &str) -> bool {
        self.matrix
            .tools
            .iter()
            .flat_map(|tool| &tool.budgets)
            .any(|it| it.name == name && it.window == window)
    }

    /// Whether the refusals of the decision's tool count rounds.
    pub fn halts(&self, record: &Decision<'_>) -> bool {
        record.matrix.and_then(|index| self.matrix.tools.get(index)).is_none_or(|tool| !tool.never_halts)
    }

    fn tool(&self, record: &Decision<'_>) -> Checked<Option<&ToolMatrix>> {
        let by_glob =
            || self.globs.iter().find(|(name, _)| glob::matches(name, &record.tool)).map(|(_, at)| at);
        let found = self.exact.get(&*record.tool).or_else(by_glob);
        // A masked name cannot be looked up.
        let hidden = record.tool.rsplit_once('#').is_some_and(|(_, hash)| {
            hash.len() == 32 && hash.bytes().all(|letter| (b'a'..=b'p').contains(&letter))
        });
        require(hidden || record.matrix.as_ref() == found, "it was not judged by its tool's rules")?;
        let agrees = record.matrix.is_none() == record.fails("tool.unknown");
        require(agrees, "it is wrong on whether the policy names its tool")?;
        record
            .matrix
            .map(|index| self.matrix.tools.get(index).ok_or_else(|| "it has no such tool".into()))
            .transpose()
    }
}

/// Whether evaluating the tool's terms ends, which a forged matrix need not.
fn is_well_founded(tool: &ToolMatrix) -> bool {
    /// How deep a term goes, and whether it reads the tier. None if it reads a later predicate.
    fn reach(term: &Term, earlier: &[(usize, bool)]) -> Option<(usize, bool)> {
        let (depth, tier) = match term {
            Term::Predicate(index) => *earlier.get(*index)?,
            _ => term.operands().into_iter().try_fold((0, *term == Term::Tier), |most, operand| {
                reach(operand, earlier).map(|(depth, tier)| (depth.max(most.0), tier || most.1))
            })?,
        };
        (depth < DEPTH_MAX).then_some((depth + 1, tier))
    }
    let mut earlier = Vec::new();
    tool.predicates.iter().all(|term| reach(term, &earlier).map(|found| earlier.push(found)).is_some())
        && tool.tiers.iter().all(|case| reach(&case.when, &earlier).is_some_and(|(_, tier)| !tier))
}

#[derive(Default)]
struct Facts {
    values: Vec<Value>,
    /// The results of the predicates that read a withheld number.
    given: Vec<(usize, Value)>,
}

impl Facts {
    fn read(tool: &ToolMatrix, record: &Decision<'_>) -> Checked<Self> {
        let recorded = record.facts.as_deref().unwrap_or_default();
        require(recorded.len() == tool.inputs, "it does not have one fact for each input")?;
        let mut facts = Self::default();
        for (given, declared) in recorded.iter().zip(&tool.facts) {
            let value = match (given, declared.sort) {
                (FactValue::Unknown, _) => Some(Value::Unknown),
                (FactValue::Bool(value), Sort::Bool) => Some(Value::Bool(*value)),
                (FactValue::Withheld(results), Sort::Number) => {
                    facts.given.extend(results.iter().map(|(index, result)| (*index, (*result).into())));
                    Some(Value::Unknown)
                }
                (FactValue::Number(number), Sort::Number) => Number::from_scaled(number.0).map(Value::Number),
                // Equal hashes take the place of the first of them, counted down from the top.
                (FactValue::OtherText(_), Sort::Text) => {
                    let first = recorded.iter().position(|other| other == given).unwrap_or_default();
                    u32::try_from(first).ok().map(|first| Value::Text(u32::MAX - first))
                }
                (FactValue::Text(index), Sort::Text) => Some(Value::Text(*index)),
                _ => None,
            };
            facts
                .values
                .push(value.ok_or_else(|| format!("its fact {} is of the wrong sort", declared.name))?);
        }
        Ok(facts)
    }
}
