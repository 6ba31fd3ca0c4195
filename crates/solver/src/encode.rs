//! Turns the terms of one tool's matrix into formulas.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use mitr_policy::matrix::{Matrix, Number, Rounding, Sort, Table, Term, ToolMatrix, Value};
use z3::ast::{Bool, Int};

use crate::columns::Columns;
use crate::formula::{Encoded, Scalar, Slot, Truth, all, any, both, gcd, integer};

/// A proof carries a table whole up to this size, and beyond it only the row that the call reads.
const WHOLE_TABLE_ROWS_MAX: usize = 8;

pub(crate) struct Encoder<'a> {
    matrix: &'a Matrix,
    tool: &'a ToolMatrix,
    facts: Vec<Encoded>,
    predicates: HashMap<usize, Truth>,
    /// Many predicates may read one large table.
    lookups: HashMap<(usize, Vec<Term>), (Encoded, Bool)>,
    tier: Option<Int>,
    /// The number of each of the matrix's texts, where two policies share one numbering.
    texts: Option<&'a [u32]>,
    rows: Option<Vec<Row>>,
    columns: Option<Rc<RefCell<Columns>>>,
}

/// Stands for one row of a large table, to be filled in for each call.
///
/// Z3 still computes the keys itself, and knows nothing of the table at any others. So a wrong
/// choice of row can lose a proof, but cannot make one.
pub(crate) struct Row {
    pub(crate) table: usize,
    pub(crate) key_terms: Vec<Term>,
    pub(crate) keys: Vec<Slot>,
    pub(crate) value: Slot,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(matrix: &'a Matrix, tool: &'a ToolMatrix, facts: Vec<Encoded>) -> Self {
        let (predicates, lookups) = (HashMap::new(), HashMap::new());
        Self { matrix, tool, facts, predicates, lookups, tier: None, texts: None, rows: None, columns: None }
    }

    /// For questions about every call, which must assume what `columns` then holds.
    pub(crate) fn for_analysis(self, texts: &'a [u32], columns: Rc<RefCell<Columns>>) -> Self {
        Self { texts: Some(texts), columns: Some(columns), ..self }
    }

    pub(crate) fn with_single_rows(self) -> Self {
        Self { rows: Some(Vec::new()), ..self }
    }

    pub(crate) fn into_rows(self) -> Vec<Row> {
        self.rows.unwrap_or_default()
    }

    /// Takes a predicate's result as given.
    pub(crate) fn assume(&mut self, predicate: usize, value: Option<bool>) {
        self.predicates.insert(predicate, Truth::constant(value));
    }

    /// For each rule, that it passes.
    pub(crate) fn rules(&mut self) -> Vec<Bool> {
        self.tool.rules.iter().map(|rule| self.truth(&rule.term).yes).collect()
    }

    pub(crate) fn truth(&mut self, term: &Term) -> Truth {
        self.term(term).truth()
    }

    pub(crate) fn scalar(&mut self, term: &Term) -> Scalar {
        self.term(term).scalar()
    }

    /// The call's tier, from 0 to 5.
    pub(crate) fn tier(&mut self) -> Int {
        if let Some(tier) = &self.tier {
            return tier.clone();
        }
        let highest = Int::from(self.tool.highest_tier().number());
        // Set first, so that a damaged matrix whose tier reads itself still ends.
        self.tier = Some(highest.clone());
        let mut tier = highest.clone();
        for case in self.tool.tiers.iter().rev() {
            let when = self.truth(&case.when);
            tier = match when.yes.as_bool() {
                Some(true) => Int::from(case.is.number()),
                _ => when.yes.ite(&Int::from(case.is.number()), &when.no.ite(&tier, &highest)),
            };
        }
        self.tier.insert(tier).clone()
    }

    pub(crate) fn term(&mut self, term: &Term) -> Encoded {
        use Encoded::{Scalar as S, Truth as T};
        match term {
            Term::Const(value) => self.constant(*value),
            Term::Unknown(sort) => Encoded::constant(Value::Unknown, *sort),
            Term::Fact(index) => self.facts.get(*index).cloned().unwrap_or_else(|| S(Scalar::unknown())),
            Term::Predicate(index) => T(self.predicate(*index)),
            Term::Tier => S(Scalar::known(self.tier(), Number::SCALE)),
            Term::Not(a) => T(self.truth(a).negated()),
            Term::And(terms) => T(Truth::conjunction(terms.iter().map(|a| self.truth(a)))),
            Term::Or(terms) => T(Truth::conjunction(terms.iter().map(|a| self.truth(a).negated())).negated()),
            Term::If(condition, a, b) => Encoded::choose(&self.truth(condition), self.term(a), self.term(b)),
            Term::Eq(a, b) => T(self.term(a).equals(&self.term(b))),
            Term::Lt(a, b) => T(self.scalar(a).compare(&self.scalar(b), |a, b| a.lt(b))),
            Term::Le(a, b) => T(self.scalar(a).compare(&self.scalar(b), |a, b| a.le(b))),
            Term::Add(a, b) => S(self.scalar(a).combine(&self.scalar(b), |a, b| a + b)),
            Term::Sub(a, b) => S(self.scalar(a).combine(&self.scalar(b), |a, b| a - b)),
            Term::Mul(factor, a) => S(self.scalar(a).scaled_by(*factor)),
            Term::Div(divisor, a) => {
                S(self.scalar(a).quotient(*divisor, Number::PLACES, Rounding::TowardZero))
            }
            Term::Rem(divisor, a) => S(self.scalar(a).remainder(*divisor)),
            Term::Abs(a) => S(self.scalar(a).size()),
            Term::Round(places, rounding, a) => S(match &**a {
                Term::Div(divisor, a) => self.scalar(a).quotient(*divisor, *places, *rounding),
                _ => self.scalar(a).quotient(Number::ONE, *places, *rounding),
            }),
            Term::Lookup(table, keys) => self.lookup(*table, keys).0,
            Term::Member(table, keys) => {
                let (value, keys_known) = self.lookup(*table, keys);
                T(Truth::when(&keys_known, &value.is_known()))
            }
        }
    }

    fn predicate(&mut self, index: usize) -> Truth {
        if let Some(truth) = self.predicates.get(&index) {
            return truth.clone();
        }
        // As for the tier: a predicate that reads itself finds it unknown.
        self.assume(index, None);
        let truth = self.tool.predicates.get(index).map_or(Truth::constant(None), |term| self.truth(term));
        self.predicates.insert(index, truth.clone());
        truth
    }

    fn constant(&self, value: Value) -> Encoded {
        match value {
            Value::Bool(_) | Value::Unknown => Encoded::constant(value, Sort::Bool),
            Value::Number(_) => Encoded::constant(value, Sort::Number),
            Value::Text(index) => {
                // The constant keeps the matrix's own number, by which its tables are keyed.
                Encoded::Scalar(Scalar { constant: Some(value), ..Scalar::known(self.text(index).into(), 1) })
            }
        }
    }

    fn text(&self, index: u32) -> u32 {
        *self.texts.and_then(|texts| texts.get(index as usize)).unwrap_or(&index)
    }

    /// The table's value, which is known exactly inside its domain, and whether the keys are known.
    fn lookup(&mut self, index: usize, key_terms: &[Term]) -> (Encoded, Bool) {
        let place = (index, key_terms.to_vec());
        if let Some(found) = self.lookups.get(&place) {
            return found.clone();
        }
        let Some(table) = self.matrix.tables.get(index) else {
            return (Encoded::Scalar(Scalar::unknown()), Bool::from_bool(false));
        };
        let keys: Vec<_> = key_terms.iter().map(|key| self.term(key)).collect();
        let keys_known = all(keys.iter().map(Encoded::is_known));
        let constants: Option<Vec<_>> = keys.iter().map(Encoded::as_constant).collect();
        let value = match (constants, &mut self.rows) {
            (Some(constants), _) => match table.rows.get(&constants) {
                Some(value) => self.constant(*value),
                None => Encoded::constant(Value::Unknown, table.sort),
            },
            (None, Some(rows)) if table.rows.len() > WHOLE_TABLE_ROWS_MAX => {
                let row = Row {
                    table: index,
                    key_terms: key_terms.to_vec(),
                    keys: table.keys.iter().map(|sort| Slot::new(*sort)).collect(),
                    value: Slot::new(table.sort),
                };
                let is_row = all(keys.iter().zip(&row.keys).map(|(key, own)| key.equals(&own.encoded()).yes));
                let elsewhere = both(&keys_known, &is_row.not());
                let choice = Truth { yes: is_row, no: elsewhere };
                let value = Encoded::choose(&choice, row.value.encoded(), Encoded::free(table.sort));
                rows.push(row);
                value
            }
            (None, _) => self.whole_table(table, &keys),
        };
        self.lookups.entry(place).or_insert((value, keys_known)).clone()
    }

    fn whole_table(&self, table: &Table, keys: &[Encoded]) -> Encoded {
        let rows = table.rows.iter().map(|(row, value)| {
            (all(keys.iter().zip(row).map(|(key, own)| key.equals(&self.constant(*own)).yes)), *value)
        });
        if let Some(columns) = &self.columns
            && table.sort != Sort::Bool
            && table.rows.len() > WHOLE_TABLE_ROWS_MAX
        {
            let scaled = |value| match value {
                Value::Text(index) => self.text(index).into(),
                _ => value.as_number().unwrap_or_default().scaled(),
            };
            let rows: Vec<_> = rows.map(|(row, value)| (row, scaled(value))).collect();
            return Encoded::Scalar(columns.borrow_mut().look_up(keys, table.sort, &rows));
        }
        let mut by_value = BTreeMap::<Value, Vec<Bool>>::new();
        rows.for_each(|(row, value)| by_value.entry(value).or_default().push(row));
        let mut cases: Vec<_> = by_value.into_iter().map(|(value, rows)| (any(rows), value)).collect();
        if table.sort == Sort::Bool {
            let mut rail =
                |wanted| any(cases.extract_if(.., |case| case.1 == Value::Bool(wanted)).map(|case| case.0));
            return Encoded::Truth(Truth { yes: rail(true), no: rail(false) });
        }
        let cases: Vec<_> =
            cases.into_iter().map(|(when, value)| (when, self.constant(value).scalar())).collect();
        let unit = cases.iter().fold(Number::SCALE, |unit, (_, value)| gcd(unit, value.unit));
        let known = any(cases.iter().map(|(when, _)| when.clone()));
        Encoded::Scalar(Scalar { known, count: select(&cases, unit), unit, constant: None })
    }
}

/// The value of the case that holds, as a balanced tree, so that a large table makes no deep formula.
fn select(cases: &[(Bool, Scalar)], unit: i128) -> Int {
    match cases {
        [] => integer(0),
        [(_, only)] => only.count_in(unit),
        _ => {
            let (left, right) = cases.split_at(cases.len() / 2);
            any(left.iter().map(|(when, _)| when.clone())).ite(&select(left, unit), &select(right, unit))
        }
    }
}
