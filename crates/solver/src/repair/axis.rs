//! The values that one argument may take, as whole positions in order of nearness.

use std::ops::RangeInclusive;

use mitr_policy::matrix::{Matrix, Number, Sort, Value};
use serde_json::Value as Json;
use z3::ast::{Bool, Int};

use crate::formula::{Encoded, Scalar, Truth, all, any, both, integer};
use crate::schema::{self, BOUNDS, json_of, number_of};

/// No position is further than this from the origin, so that ranks fit.
const REACH: i128 = 1 << 125;

pub(super) struct Axis<'a> {
    pub(super) name: &'a str,
    values: Values,
    /// The position nearest to the argument as sent.
    pub(super) origin: i128,
    /// The side of the origin on which the next nearest position lies: -1 or 1.
    nearer_side: i128,
    pub(super) range: RangeInclusive<i128>,
}

enum Values {
    /// A position is a multiple of the step, and one of `listed` if the schema has an `enum`.
    Steps { step: Number, listed: Option<Vec<i128>> },
    /// A position is an index. The argument as sent comes first.
    Choices(Vec<Json>),
}

impl<'a> Axis<'a> {
    pub(super) fn numbers(name: &'a str, sent: Number, step: Number, schema: &Json) -> Self {
        let (sent, size) = (sent.scaled(), step.scaled());
        let (below, rest) = (sent.div_euclid(size), sent.rem_euclid(size));
        // Of two values that are as near, the lower comes first.
        let (origin, nearer_side) = match rest {
            0 => (below, -1),
            _ if rest <= size - rest => (below, 1),
            _ => (below + 1, -1),
        };
        let largest = (Number::BOUND - 1) / size;
        let (mut low, mut high) = ((-largest).max(origin - REACH), largest.min(origin + REACH));
        for (keyword, from_below, exclusive) in BOUNDS {
            let Some(bound) = schema.get(keyword).and_then(number_of) else { continue };
            if from_below {
                low = low.max((bound.scaled() + i128::from(exclusive) - 1).div_euclid(size) + 1);
            } else {
                high = high.min((bound.scaled() - i128::from(exclusive)).div_euclid(size));
            }
        }
        let listed = schema::choices(schema).map(|choices| {
            let numbers = choices.iter().filter_map(number_of).map(Number::scaled);
            numbers.filter(|number| number % size == 0).map(|number| number / size).collect()
        });
        Self { name, values: Values::Steps { step, listed }, origin, nearer_side, range: low..=high }
    }

    pub(super) fn choices(name: &'a str, sent: &Json, others: &[Json]) -> Self {
        let mut choices = vec![sent.clone()];
        choices.extend(others.iter().filter(|other| *other != sent).cloned());
        let range = 0..=choices.len() as i128 - 1;
        Self { name, values: Values::Choices(choices), origin: 0, nearer_side: 1, range }
    }

    /// How many positions are nearer than this one.
    pub(super) fn rank(&self, position: i128) -> i128 {
        let offset = (position - self.origin) * self.nearer_side;
        if offset > 0 { 2 * offset - 1 } else { -2 * offset }
    }

    /// The position of a rank.
    pub(super) fn position(&self, rank: i128) -> i128 {
        let offset = if rank % 2 == 1 { (rank + 1) / 2 } else { -rank / 2 };
        self.origin + offset * self.nearer_side
    }

    pub(super) fn rank_at_most(&self, rank: i128, position: &Int) -> Bool {
        let near = self.origin + self.nearer_side * ((rank + 1) / 2);
        let far = self.origin - self.nearer_side * (rank / 2);
        between(position, &(near.min(far)..=near.max(far)))
    }

    /// That the schema allows the position.
    pub(super) fn allows(&self, position: &Int) -> Bool {
        let mut conditions = vec![between(position, &self.range)];
        if let Values::Steps { listed: Some(listed), .. } = &self.values {
            conditions.push(any(listed.iter().map(|one| position.eq(integer(*one)))));
        }
        all(conditions)
    }

    /// Positions that the schema names.
    pub(super) fn landmarks(&self) -> Vec<i128> {
        match &self.values {
            Values::Steps { listed: Some(listed), .. } => listed.clone(),
            Values::Steps { .. } => vec![self.origin, *self.range.start(), *self.range.end()],
            Values::Choices(_) => self.range.clone().collect(),
        }
    }

    pub(super) fn json(&self, position: i128) -> Option<Json> {
        match &self.values {
            Values::Steps { step, .. } => {
                Number::from_scaled(position.checked_mul(step.scaled())?).map(json_of)
            }
            Values::Choices(choices) => choices.get(usize::try_from(position).ok()?).cloned(),
        }
    }

    /// The fact that reads the argument as `sort`. `None` if only the caller can tell.
    pub(super) fn fact(&self, position: &Int, sort: Sort, matrix: &Matrix) -> Option<Encoded> {
        let choices = match &self.values {
            Values::Steps { step, .. } if sort == Sort::Number => {
                return Some(Encoded::Scalar(Scalar::multiple(position, *step)));
            }
            Values::Steps { .. } => return Some(Encoded::constant(Value::Unknown, sort)),
            Values::Choices(choices) => choices,
        };
        let mut fact = Encoded::constant(Value::Unknown, sort);
        for (index, choice) in choices.iter().enumerate() {
            let value = match choice {
                Json::Bool(value) => Value::Bool(*value),
                Json::String(text) => {
                    Value::Text(matrix.texts.iter().position(|known| known == text)? as u32)
                }
                other => number_of(other).into(),
            };
            let chosen = Truth::certain(&position.eq(index as u64));
            fact = Encoded::choose(&chosen, Encoded::constant(value, sort), fact);
        }
        Some(fact)
    }
}

fn between(position: &Int, range: &RangeInclusive<i128>) -> Bool {
    both(&position.ge(integer(*range.start())), &position.le(integer(*range.end())))
}
