//! The three-valued evaluator.

use mitr_format::Tier;

use super::{Matrix, Number, Term, ToolMatrix, Value};

/// Evaluates one tool's terms on one call's facts. A fact that is not supplied is unknown.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    matrix: &'a Matrix,
    tool: &'a ToolMatrix,
    facts: &'a [Value],
    given: &'a [(usize, Value)],
}

impl<'a> Evaluator<'a> {
    pub fn new(matrix: &'a Matrix, tool: &'a ToolMatrix, facts: &'a [Value]) -> Self {
        Self { matrix, tool, facts, given: &[] }
    }

    /// Takes the results of these predicates as given, as a receipt records them for a withheld number.
    pub fn with_predicates(self, given: &'a [(usize, Value)]) -> Self {
        Self { given, ..self }
    }

    pub fn passes(&self) -> bool {
        self.failed().next().is_none()
    }

    /// The indices of the rules that are false or unknown.
    pub fn failed(&self) -> impl Iterator<Item = usize> {
        let rules = self.tool.rules.iter().enumerate();
        rules.filter(|(_, rule)| !self.value(&rule.term).is_true()).map(|(index, _)| index)
    }

    pub fn tier(&self) -> Tier {
        for case in &self.tool.tiers {
            match self.value(&case.when).as_bool() {
                Some(true) => return case.is,
                Some(false) => {}
                None => break,
            }
        }
        self.tool.highest_tier()
    }

    pub fn value(&self, term: &Term) -> Value {
        match term {
            Term::Const(value) => *value,
            Term::Unknown(_) => Value::Unknown,
            Term::Fact(index) => self.facts.get(*index).copied().unwrap_or(Value::Unknown),
            Term::Predicate(index) => self.predicate(*index),
            Term::Tier => Value::Number(i64::from(self.tier().number()).into()),
            Term::Not(a) => self.value(a).as_bool().map(|value| !value).into(),
            Term::And(all) => self.junction(all, false),
            Term::Or(all) => self.junction(all, true),
            Term::If(condition, then, otherwise) => match self.value(condition).as_bool() {
                Some(holds) => self.value(if holds { then } else { otherwise }),
                None => Value::Unknown,
            },
            Term::Eq(a, b) => match (self.value(a), self.value(b)) {
                (Value::Unknown, _) | (_, Value::Unknown) => Value::Unknown,
                (a, b) => Value::Bool(a == b),
            },
            Term::Lt(a, b) => self.numbers(a, b).map(|(a, b)| a < b).into(),
            Term::Le(a, b) => self.numbers(a, b).map(|(a, b)| a <= b).into(),
            Term::Add(a, b) => self.numbers(a, b).and_then(|(a, b)| a.checked_add(b)).into(),
            Term::Sub(a, b) => self.numbers(a, b).and_then(|(a, b)| a.checked_sub(b)).into(),
            Term::Mul(factor, a) => self.value(a).as_number().and_then(|a| a.checked_mul(*factor)).into(),
            Term::Div(divisor, a) => self.value(a).as_number().and_then(|a| a.checked_div(*divisor)).into(),
            Term::Rem(divisor, a) => self.value(a).as_number().and_then(|a| a.checked_rem(*divisor)).into(),
            Term::Abs(a) => self.value(a).as_number().map(Number::abs).into(),
            Term::Round(places, rounding, a) => {
                self.value(a).as_number().and_then(|a| a.rounded(*places, *rounding)).into()
            }
            Term::Lookup(table, keys) => self.row(*table, keys).flatten().unwrap_or(Value::Unknown),
            Term::Member(table, keys) => self.row(*table, keys).map(|row| row.is_some()).into(),
        }
    }

    fn predicate(&self, index: usize) -> Value {
        match self.given.iter().find(|(given, _)| *given == index) {
            Some((_, value)) => *value,
            None => self.tool.predicates.get(index).map_or(Value::Unknown, |term| self.value(term)),
        }
    }

    /// One operand equal to `decisive` settles the result, whatever the others are.
    fn junction(&self, operands: &[Term], decisive: bool) -> Value {
        let mut result = Value::Bool(!decisive);
        for operand in operands {
            match self.value(operand).as_bool() {
                Some(value) if value == decisive => return Value::Bool(decisive),
                Some(_) => {}
                None => result = Value::Unknown,
            }
        }
        result
    }

    fn numbers(&self, a: &Term, b: &Term) -> Option<(Number, Number)> {
        Some((self.value(a).as_number()?, self.value(b).as_number()?))
    }

    /// `None` if a key is unknown, `Some(None)` if the keys are outside the domain.
    fn row(&self, table: usize, keys: &[Term]) -> Option<Option<Value>> {
        let rows = &self.matrix.tables.get(table)?.rows;
        let find = |keys: &[Value]| (!keys.contains(&Value::Unknown)).then(|| rows.get(keys).copied());
        match keys {
            [only] => find(&[self.value(only)]),
            _ => find(&keys.iter().map(|key| self.value(key)).collect::<Vec<_>>()),
        }
    }
}
