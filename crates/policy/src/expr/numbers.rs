//! Arithmetic, and the functions of numbers.
//!
//! A double is exact at any number of places. `double()` and `/` make one, and arithmetic on one gives another.

use std::sync::Arc;

use super::decimal::Decimal;
use super::{Expr, Function, Kind, Op, Type, Val};
use crate::matrix::{Number, Rounding};

/// What it costs to divide or to round, in steps.
pub(super) const STEPS: u64 = 20;

impl Val<'_> {
    /// A number or a double, if it has at most 18 places.
    pub(crate) fn as_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Double(double) => double.exactly(),
            _ => None,
        }
    }

    pub(super) fn as_double(&self) -> Option<Arc<Decimal>> {
        match self {
            Self::Number(number) => Some(Arc::new((*number).into())),
            Self::Double(double) => Some(double.clone()),
            _ => None,
        }
    }

    /// Also a number that was sent with more than 18 places.
    pub(crate) fn with_all_places(&self) -> Option<Arc<Decimal>> {
        if let Self::OutOfRange(text) = self { Decimal::parse(text).map(Arc::new) } else { self.as_double() }
    }
}

impl Expr {
    /// Whether its value, or a part of that, may be a double with more than 18 places.
    pub(crate) fn may_be_finer(&self) -> bool {
        let is_whole =
            |part: &Expr| part.as_const().and_then(Val::as_number).and_then(Number::to_i64).is_some();
        match &self.kind {
            _ if matches!(self.ty, Type::Bool | Type::Text) => false,
            Kind::Call(Function::Double, _) => true,
            Kind::Call(Function::Round(_) | Function::Int | Function::Size, _)
            | Kind::Binary(Op::Div, ..) => false,
            Kind::Binary(Op::Mul, a, b) if !is_whole(a) && !is_whole(b) => self.may_be_double(),
            Kind::Loop(_) => self.may_be_double(),
            _ => self.operands().into_iter().any(Self::may_be_finer),
        }
    }

    fn may_be_double(&self) -> bool {
        match &self.kind {
            Kind::Call(Function::Double, _) | Kind::Binary(Op::Div, ..) => true,
            Kind::Call(Function::Round(_) | Function::Int | Function::Size, _) => false,
            _ => self.operands().into_iter().any(Self::may_be_double),
        }
    }
}

pub(super) fn arithmetic<'a>(op: Op, a: &Val<'a>, b: &Val<'a>) -> Option<Val<'a>> {
    use Val::{Duration, Time};
    match (op, a, b) {
        (Op::Add, Val::Number(a), Val::Number(b)) => a.checked_add(*b).map(Val::Number),
        (Op::Sub, Val::Number(a), Val::Number(b)) => a.checked_sub(*b).map(Val::Number),
        (Op::Mul, Val::Number(a), Val::Number(b)) => a.checked_mul(*b).map(Val::Number),
        (Op::Rem, Val::Number(a), Val::Number(b)) => a.checked_rem(*b).map(Val::Number),
        (Op::Add, Time(a), Duration(b)) | (Op::Add, Duration(a), Time(b)) => a.checked_add(*b).map(Time),
        (Op::Sub, Time(a), Duration(b)) => a.checked_sub(*b).map(Time),
        (Op::Add, Duration(a), Duration(b)) => a.checked_add(*b).map(Duration),
        (Op::Sub, Time(a), Time(b)) | (Op::Sub, Duration(a), Duration(b)) => a.checked_sub(*b).map(Duration),
        (Op::Rem, Duration(a), Duration(b)) => a.checked_rem(*b).map(Duration),
        (Op::Div, Duration(a), Duration(b)) => double(a.checked_div(*b)?.into()),
        (Op::Div, Duration(seconds), divisor) => {
            Decimal::from(*seconds).over(&*divisor.as_double()?).map(Duration)
        }
        (Op::Mul, Duration(seconds), factor) | (Op::Mul, factor, Duration(seconds)) => match factor {
            Val::Double(factor) => {
                factor.times(&(*seconds).into())?.rounded(Number::PLACES, Rounding::TowardZero).map(Duration)
            }
            _ => seconds.checked_mul(factor.as_number()?).map(Duration),
        },
        _ => {
            let (a, b) = (a.as_double()?, b.as_double()?);
            double(match op {
                Op::Add => a.plus(&b)?,
                Op::Sub => a.minus(&b)?,
                Op::Mul => a.times(&b)?,
                Op::Div => a.over(&b)?.into(),
                Op::Rem => a.remainder(&b)?,
                _ => return None,
            })
        }
    }
}

/// An operand may be out of range here.
pub(super) fn apply<'a>(function: Function, operands: &[Val<'a>]) -> Option<Val<'a>> {
    let rounded = |value: &Val<'_>, places, rounding| value.with_all_places()?.rounded(places, rounding);
    match (function, operands) {
        (Function::Abs, [Val::Number(number)]) => Some(Val::Number(number.abs())),
        (Function::Abs, [Val::Duration(seconds)]) => Some(Val::Duration(seconds.abs())),
        (Function::Abs, [Val::Double(value)]) => double(value.abs()),
        (Function::Double, [Val::Text(text)]) => double(Decimal::parse(text)?),
        (Function::Double, [value]) => value.with_all_places().map(Val::Double),
        (Function::Int, [Val::Time(seconds)]) => seconds.rounded(0, Rounding::Down).map(Val::Number),
        (Function::Int, [Val::Text(text)]) if !text.contains(['.', 'e', 'E']) => {
            Number::parse(text).map(Val::Number)
        }
        (Function::Int, [value]) => rounded(value, 0, Rounding::TowardZero).map(Val::Number),
        (Function::Round(rounding), [value]) => rounded(value, 0, rounding).map(Val::Number),
        (Function::Round(rounding), [value, count]) => {
            rounded(value, places(count)?, rounding).map(Val::Number)
        }
        _ => None,
    }
}

/// How many places to round to: a whole number from 0 to 18.
pub(crate) fn places(count: &Val<'_>) -> Option<u32> {
    u32::try_from(count.as_number()?.to_i64()?).ok().filter(|count| *count <= Number::PLACES)
}

fn double<'a>(value: Decimal) -> Option<Val<'a>> {
    Some(Val::Double(value.into()))
}
