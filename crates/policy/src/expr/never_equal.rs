//! Warns of a comparison with a constant that a function never gives.

use std::ops::RangeInclusive;

use super::{Checker, Eval, Expr, Function, Kind, Op, Part, Plain, Type, Val, print};
use crate::call::Call;
use crate::cut;
use crate::diagnostic::{Diagnostic, Span, Warning};

/// Of a long list, only the first are tried.
const CONSTANTS_MAX: usize = 256;
const SHOWN_CHARS_MAX: usize = 80;

impl Checker<'_> {
    pub(super) fn check_comparison(&mut self, op: Op, a: &Expr, b: &Expr, span: Span) {
        let (call, constants): (_, Vec<_>) = match (op, a.as_const(), b.as_const()) {
            _ if ![a, b].iter().any(|side| matches!(side.kind, Kind::Call(..))) => return,
            (Op::Eq | Op::Ne, Some(value), None) => (b, vec![value.clone()]),
            (Op::Eq | Op::Ne, None, Some(value)) => (a, vec![value.clone()]),
            (Op::Eq | Op::Ne, None, None) => match (self.looped_over(a), self.looped_over(b)) {
                (Some(items), None) => (b, items),
                (None, Some(items)) => (a, items),
                _ => return,
            },
            (Op::In, None, Some(Val::List(items))) => (a, items.iter().take(CONSTANTS_MAX).collect()),
            (Op::In, None, Some(Val::Map(map))) if a.ty == Type::Text => {
                (a, map.entries().into_iter().take(CONSTANTS_MAX).map(|(key, _)| Val::Text(key)).collect())
            }
            _ => return,
        };
        if let Some((value, help)) =
            constants.into_iter().find_map(|it| Some((it.clone(), self.why_never(call, &it)?)))
        {
            let [call, value] =
                [call, &Expr::constant(value)].map(|it| cut(&print(it, &mut Plain), SHOWN_CHARS_MAX));
            let message = format!("`{call}` is never `{value}`");
            self.findings.warnings.push(Diagnostic::warning(Warning::NeverEqual, span, message, help));
        }
    }

    /// The values of a variable that loops over a constant list.
    fn looped_over(&self, expr: &Expr) -> Option<Vec<Val<'static>>> {
        let Kind::Variable(slot, _) = expr.kind else { return None };
        let Some(Val::List(items)) = &self.variables.get(slot)?.origin else { return None };
        Some(items.iter().take(CONSTANTS_MAX).filter(|item| Type::of(item) == expr.ty).collect())
    }

    fn why_never(&self, call: &Expr, value: &Val<'static>) -> Option<String> {
        let Kind::Call(function, operands) = &call.kind else { return None };
        let (eval, operand) = (Eval::new(Call::of("", Call::NOTHING), self.scope.zone), operands.first()?);
        let apply = |function, value: &Val<'static>| {
            eval.known(&Expr::new(Kind::Call(function, vec![Expr::constant(value.clone())]), Type::Any))
        };
        let is_it = |other: Option<Val<'_>>| {
            other.is_some_and(|other| other.order(value).is_some_and(|it| it.is_eq()))
        };
        match (function, value) {
            (Function::String, Val::Text(_)) => {
                let (reader, help) = match operand.ty {
                    Type::Time => (
                        Function::Timestamp,
                        "a time's text is in UTC, with its hour; compare times: `date(now) in [timestamp('2026-12-25')]`",
                    ),
                    Type::Duration => {
                        (Function::Duration, "a duration has one spelling; compare it with `duration(…)`")
                    }
                    Type::Number => {
                        (Function::Double, "a number has one spelling; compare the numbers themselves")
                    }
                    _ => return None,
                };
                let read = apply(reader, value).filter(|read| is_it(apply(Function::String, read)));
                read.map_or_else(|| Some(help.into()), |read| self.why_never(operand, &read))
            }
            (Function::Date, Val::Time(_)) if !is_it(apply(*function, value)) => Some(
                "`date` gives the start of a day in the policy's time zone; write `timestamp('2026-12-25')`"
                    .into(),
            ),
            (Function::LowerAscii | Function::UpperAscii | Function::Trim, Val::Text(_))
                if !is_it(apply(*function, value)) =>
            {
                Some(format!("write the constant as `{}` would give it", function.name()))
            }
            (Function::Host, Val::Text(host))
                if host.contains(|it: char| it == '/' || it.is_ascii_uppercase()) =>
            {
                Some("`host` gives only the host's name, in lower case".into())
            }
            (Function::Get(part), Val::Number(number)) if operand.ty == Type::Time => {
                let range =
                    range(*part).filter(|range| !number.to_i64().is_some_and(|it| range.contains(&it)))?;
                Some(format!("as in CEL, it counts from {} to {}", range.start(), range.end()))
            }
            _ => None,
        }
    }
}

fn range(part: Part) -> Option<RangeInclusive<i64>> {
    Some(match part {
        Part::FullYear => return None,
        Part::Month => 0..=11,
        Part::Date => 1..=31,
        Part::DayOfMonth => 0..=30,
        Part::DayOfWeek => 0..=6,
        Part::DayOfYear => 0..=365,
        Part::Hours => 0..=23,
        Part::Minutes | Part::Seconds => 0..=59,
        Part::Milliseconds => 0..=999,
    })
}
