//! Look-ups in large tables, for the questions that are about every call.
//!
//! Written as nested choices, a table costs Z3 the square of its rows. Here its value is a variable, and each row
//! says what the variable is at its key. Beside the rows stand the bounds that follow from them, with which most
//! proofs need to try no row at all.

use std::collections::{HashMap, HashSet};

use mitr_policy::matrix::{Number, Sort};
use z3::ast::{Bool, Int};

use crate::formula::{Encoded, Scalar, Truth, all, any, both, gcd, implies, integer, not};

/// A table with more rows than this is summed up by its bounds alone.
const SUMMARY_ROWS_MAX: usize = 256;

/// The look-ups of one or two policies, and what defines their variables.
#[derive(Default)]
pub(crate) struct Columns {
    columns: Vec<Column>,
    summary: Vec<Bool>,
    rest: Vec<Bool>,
}

/// Whether it is known, its count and its unit.
type Key = (Bool, Int, i128);

struct Column {
    sort: Sort,
    keys: Vec<Key>,
    /// Each row's value in the matrix's scale, by the formula that selects it.
    rows: HashMap<Bool, i128>,
    /// Those formulas in a fixed order, so that Z3 always does the same work.
    order: Vec<Bool>,
    value: Scalar,
}

impl Columns {
    /// `rows` has the formula that selects each row, and its value: a scaled number, or the number of a text.
    pub(crate) fn look_up(&mut self, keys: &[Encoded], sort: Sort, rows: &[(Bool, i128)]) -> Scalar {
        let keys: Vec<_> =
            keys.iter().map(|key| key.clone().scalar()).map(|it| (it.known, it.count, it.unit)).collect();
        let peers = || self.columns.iter().filter(|other| other.sort == sort && other.keys == keys);
        let Some((base, changed)) = peers().find_map(|other| Some((other, other.changes(rows)?))) else {
            return self.add(keys, sort, rows);
        };
        // An edited table is its changed rows, and elsewhere the table that it was.
        let kept: HashSet<_> = rows.iter().filter(|row| base.has(row)).map(|(row, _)| row).collect();
        let elsewhere = not(&any(base.order.iter().filter(|row| !kept.contains(row)).cloned()));
        let base = Scalar { known: both(&base.value.known, &elsewhere), ..base.value.clone() };
        if changed.is_empty() {
            return base;
        }
        let changed = self.add(keys, sort, &changed);
        let choice = Truth::certain(&base.known);
        Encoded::choose(&choice, Encoded::Scalar(base), Encoded::Scalar(changed)).scalar()
    }

    fn add(&mut self, keys: Vec<Key>, sort: Sort, rows: &[(Bool, i128)]) -> Scalar {
        let peers = self.columns.iter().filter(|other| other.sort == sort && other.keys == keys);
        let whole = if sort == Sort::Number { Number::SCALE } else { 1 };
        let unit = rows.iter().fold(whole, |unit, (_, value)| gcd(unit, *value));
        let known = any(rows.iter().map(|(row, _)| row.clone()));
        let value = Scalar { known, ..Scalar::known(Int::fresh_const("column"), unit) };
        let relations: Vec<_> = peers.map(|other| other.relation(&value, rows)).collect();
        self.summary.extend(relations);
        self.summary.push(is_among(&value.count, rows.iter().map(|(_, value)| value / unit)));
        let define = |(row, own): &(Bool, i128)| match sort {
            // Z3 passes a bound on to the other bounds, which it does not do with an equation.
            Sort::Number => implies(row, is_among(&value.count, [own / unit])),
            _ => implies(row, value.count.eq(integer(*own))),
        };
        if rows.len() > SUMMARY_ROWS_MAX { &mut self.rest } else { &mut self.summary }
            .extend(rows.iter().map(define));
        self.columns.push(Column {
            sort,
            keys,
            rows: rows.iter().cloned().collect(),
            order: rows.iter().map(|(row, _)| row.clone()).collect(),
            value: value.clone(),
        });
        value
    }

    /// True of every call, and short.
    pub(crate) fn summary(&self) -> Bool {
        all(self.summary.iter().cloned())
    }

    /// All that makes the variables exact.
    pub(crate) fn definitions(&self) -> Bool {
        all(self.summary.iter().chain(&self.rest).cloned())
    }
}

impl Column {
    fn has(&self, (row, value): &(Bool, i128)) -> bool {
        self.rows.get(row) == Some(value)
    }

    /// Those of another table's rows that this one lacks or has another value in, if most are the same.
    fn changes(&self, rows: &[(Bool, i128)]) -> Option<Vec<(Bool, i128)>> {
        let changed: Vec<_> = rows.iter().filter(|row| !self.has(row)).cloned().collect();
        (2 * changed.len() < rows.len()).then_some(changed)
    }

    /// How far another table's value at the same keys can be from this one's.
    fn relation(&self, other: &Scalar, rows: &[(Bool, i128)]) -> Bool {
        let unit = gcd(self.value.unit, other.unit);
        let gap = |(row, value): &(Bool, i128)| Some((value / unit).checked_sub(self.rows.get(row)? / unit));
        let gaps: Option<Vec<_>> = rows.iter().filter_map(gap).collect();
        let bounds = gaps.map(|gaps| is_among(&(other.count_in(unit) - self.value.count_in(unit)), gaps));
        implies(&both(&self.value.known, &other.known), all(bounds))
    }
}

/// That a term lies between the least and the greatest of these, if there are any.
fn is_among(term: &Int, values: impl IntoIterator<Item = i128, IntoIter: Clone>) -> Bool {
    let values = values.into_iter();
    let (least, greatest) = (values.clone().min(), values.max());
    all(least.map(|it| term.ge(integer(it))).into_iter().chain(greatest.map(|it| term.le(integer(it)))))
}
