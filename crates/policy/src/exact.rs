//! JSON Schema's keywords for numbers, in exact decimals. The validator's own go through a float for some spellings.

use std::cmp::Ordering;

use jsonschema::paths::Location;
use jsonschema::{Keyword, ValidationError, ValidationOptions};
use serde_json::{Map, Value as Json};

use crate::matrix::Digits;

/// Ten times a remainder of so many digits still fits in 128 bits.
const STEP_DIGITS_MAX: usize = 37;

#[derive(Clone, Copy)]
enum Test {
    AtLeast,
    Above,
    AtMost,
    Below,
    Multiple,
}

struct Exact {
    test: Test,
    /// `None` for draft 4's `exclusiveMinimum: true`, which only changes its sibling.
    operand: Option<serde_json::Number>,
}

pub(crate) fn with_exact_numbers(options: ValidationOptions<'_>) -> ValidationOptions<'_> {
    let keywords = [
        ("minimum", Test::AtLeast),
        ("exclusiveMinimum", Test::Above),
        ("maximum", Test::AtMost),
        ("exclusiveMaximum", Test::Below),
        ("multipleOf", Test::Multiple),
    ];
    keywords.into_iter().fold(options, |options, (name, test)| {
        options.with_keyword(name, move |schema: &Map<String, Json>, operand: &Json, _: Location| {
            let is_set = |flag: &str| schema.get(flag) == Some(&Json::Bool(true));
            let test = match test {
                Test::AtLeast if is_set("exclusiveMinimum") => Test::Above,
                Test::AtMost if is_set("exclusiveMaximum") => Test::Below,
                other => other,
            };
            Ok(Box::new(Exact { test, operand: operand.as_number().cloned() }))
        })
    })
}

impl<'i> Keyword<'i> for Exact {
    fn validate(&self, instance: &'i Json) -> Result<(), ValidationError<'i>> {
        let Some(operand) = self.operand.as_ref().filter(|_| !self.is_valid(instance)) else { return Ok(()) };
        let relation = match self.test {
            Test::AtLeast => "at least",
            Test::Above => "above",
            Test::AtMost => "at most",
            Test::Below => "below",
            Test::Multiple => "a multiple of",
        };
        Err(ValidationError::custom(format!("it must be {relation} {operand}")))
    }

    fn is_valid(&self, instance: &'i Json) -> bool {
        let (Json::Number(value), Some(operand)) = (instance, &self.operand) else { return true };
        let Some((value, operand)) = Digits::parse(value.as_str()).zip(Digits::parse(operand.as_str()))
        else {
            return false;
        };
        match self.test {
            Test::AtLeast => compare(&value, &operand).is_ge(),
            Test::Above => compare(&value, &operand).is_gt(),
            Test::AtMost => compare(&value, &operand).is_le(),
            Test::Below => compare(&value, &operand).is_lt(),
            Test::Multiple => is_multiple(&value, &operand),
        }
    }
}

fn compare(a: &Digits<'_>, b: &Digits<'_>) -> Ordering {
    let sign = |it: &Digits<'_>| i8::from(!it.is_zero()) * if it.negative { -1 } else { 1 };
    let magnitude = |it: &Digits<'_>| it.exponent.saturating_add(it.len() as i64);
    let size = magnitude(a).cmp(&magnitude(b)).then_with(|| a.iter().cmp(b.iter()));
    match (sign(a), sign(b)) {
        (1, 1) => size,
        (-1, -1) => size.reverse(),
        (a, b) => a.cmp(&b),
    }
}

/// Neither has trailing zeros, so a value with a finer last place than the step's is no multiple.
fn is_multiple(value: &Digits<'_>, step: &Digits<'_>) -> bool {
    if value.is_zero() || step.is_zero() || step.len() > STEP_DIGITS_MAX || value.exponent < step.exponent {
        return value.is_zero();
    }
    let divisor = step.iter().fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    // The divisor has fewer than 128 factors of two or five, so further zeros change nothing.
    let zeros = std::iter::repeat_n(b'0', value.exponent.saturating_sub(step.exponent).min(128) as usize);
    value.iter().chain(zeros).fold(0, |rest, digit| (rest * 10 + u128::from(digit - b'0')) % divisor) == 0
}
