//! The built-in functions.

use std::collections::HashSet;

use jiff::tz::TimeZone;
use regex::RegexBuilder;

use super::{Compiled, Eval, Expr, List, Op, Part, Val, numbers, places, time};
use crate::glob;
use crate::matrix::{Number, Rounding};

/// What compiling a pattern that was not known at load costs, in steps.
const PATTERN_STEPS: u64 = 20_000;
const PATTERN_BYTES_MAX: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Signed,
    Known,
    Size,
    Sum,
    Min,
    Max,
    Sort,
    Distinct,
    Flatten,
    StartsWith,
    EndsWith,
    Contains,
    Split,
    LowerAscii,
    Trim,
    String,
    Number,
    Timestamp,
    Duration,
    Date,
    Get(Part),
    AddMonths,
    AddYears,
    Abs,
    Round(Rounding),
    Int,
    Double,
    Json,
    Replace,
    Substring,
    UpperAscii,
    Within,
    Host,
    Argv,
    Absolute,
    Touches,
    Shell,
    /// Whether a tool's name matches a glob. Only the compiler writes it.
    Glob,
    /// `value in lists.NAME`. Only the compiler writes it.
    Listed,
}

impl Function {
    pub(super) const NAMED: [(&'static str, Self); 49] = [
        ("signed", Self::Signed),
        ("known", Self::Known),
        ("size", Self::Size),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("sort", Self::Sort),
        ("distinct", Self::Distinct),
        ("flatten", Self::Flatten),
        ("startsWith", Self::StartsWith),
        ("endsWith", Self::EndsWith),
        ("contains", Self::Contains),
        ("split", Self::Split),
        ("lowerAscii", Self::LowerAscii),
        ("trim", Self::Trim),
        ("string", Self::String),
        ("number", Self::Number),
        ("timestamp", Self::Timestamp),
        ("duration", Self::Duration),
        ("date", Self::Date),
        ("getHours", Self::Get(Part::Hours)),
        ("getDayOfWeek", Self::Get(Part::DayOfWeek)),
        ("getFullYear", Self::Get(Part::FullYear)),
        ("getMonth", Self::Get(Part::Month)),
        ("getDate", Self::Get(Part::Date)),
        ("getDayOfMonth", Self::Get(Part::DayOfMonth)),
        ("getDayOfYear", Self::Get(Part::DayOfYear)),
        ("getMinutes", Self::Get(Part::Minutes)),
        ("getSeconds", Self::Get(Part::Seconds)),
        ("getMilliseconds", Self::Get(Part::Milliseconds)),
        ("addMonths", Self::AddMonths),
        ("addYears", Self::AddYears),
        ("abs", Self::Abs),
        ("int", Self::Int),
        ("double", Self::Double),
        ("json", Self::Json),
        ("replace", Self::Replace),
        ("substring", Self::Substring),
        ("upperAscii", Self::UpperAscii),
        ("round", Self::Round(Rounding::Nearest)),
        ("ceil", Self::Round(Rounding::Up)),
        ("floor", Self::Round(Rounding::Down)),
        ("trunc", Self::Round(Rounding::TowardZero)),
        ("within", Self::Within),
        ("host", Self::Host),
        ("argv", Self::Argv),
        ("absolute", Self::Absolute),
        ("touches", Self::Touches),
        ("shell", Self::Shell),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, function)| *function == self).map_or("glob", |(name, _)| name)
    }

    /// Whether its value hangs on more than its operands.
    pub(crate) fn varies(self) -> bool {
        matches!(self, Self::Signed | Self::Known | Self::Listed)
    }

    pub(crate) fn reads_zone(self) -> bool {
        matches!(self, Self::Timestamp | Self::Date | Self::Get(_) | Self::AddMonths | Self::AddYears)
    }

    pub(super) fn is_in_version_1(self) -> bool {
        use Function::*;
        match self {
            Get(part) => matches!(part, Part::Hours | Part::DayOfWeek),
            Absolute | Touches | Shell | AddMonths | AddYears | Abs | Round(_) | Int | Double | Json
            | Replace | Substring | UpperAscii => false,
            _ => true,
        }
    }
}

impl<'a> Eval<'a, '_> {
    pub(super) fn apply(&self, function: Function, operands: &[Expr]) -> Option<Val<'a>> {
        if matches!(function, Function::Abs | Function::Round(_) | Function::Int | Function::Double) {
            let values: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect();
            let weight = |value: &Val<'_>| match value {
                Val::Text(text) | Val::OutOfRange(text) => text.len() as u64,
                other => other.weight(),
            };
            self.spend(numbers::STEPS + values.iter().map(weight).sum::<u64>())?;
            return numbers::apply(function, &values);
        }
        let values = self.all_known(operands)?;
        let count = |count: usize| Some(Val::Number((count as i64).into()));
        if let (Function::Size, [Val::List(list)]) = (function, values.as_slice()) {
            return count(list.len());
        }
        self.spend(values.iter().map(Val::weight).sum())?;
        let signers = self.call.signers.iter();
        match (function, values.as_slice()) {
            (Function::Signed, []) => count(signers.len()),
            (Function::Signed, [Val::Text(role)]) => {
                count(signers.filter(|signer| signer.as_deref() == Some(role)).count())
            }
            (Function::Known, [value, kind @ ..]) => {
                self.is_known(value, kind.first().and_then(Val::as_text)).map(Val::Bool)
            }
            (Function::Listed, [value, Val::Text(list)]) => self.is_listed(value, list).map(Val::Bool),
            (Function::Size, [Val::Text(text)]) => count(text.chars().count()),
            (Function::Size, [Val::Map(map)]) => count(self.entries(map)?.len()),
            (Function::String, [Val::List(_) | Val::Map(_)]) => None,
            (Function::String, [scalar]) => Some(Val::text(&self.key(scalar)?)),
            (Function::Number, [same @ (Val::Number(_) | Val::Double(_))])
            | (Function::Timestamp, [same @ Val::Time(_)])
            | (Function::Duration, [same @ Val::Duration(_)]) => Some(same.clone()),
            (Function::Date | Function::Get(_) | Function::AddMonths | Function::AddYears, values) => {
                self.calendar(function, operands, values)
            }
            (Function::Json, [Val::Text(text)]) => {
                self.parse_json(text, operands.iter().all(|operand| operand.as_const().is_some()))
            }
            (Function::Replace, [Val::Text(text), Val::Text(old), Val::Text(new), count @ ..]) => {
                self.replace(text, old, new, count.first())
            }
            (Function::Substring, [Val::Text(text), start, end @ ..]) => {
                self.substring(text, start, end.first())
            }
            (Function::Absolute, [Val::Text(path), Val::Text(cwd), Val::Text(home)]) => {
                self.spend((path.len() + cwd.len() + home.len()) as u64 / 8)?;
                Some(Val::text(&places::absolute(path, cwd, home)?))
            }
            (Function::Touches, [Val::Text(path), Val::List(patterns)]) => {
                self.touches(path, patterns).map(Val::Bool)
            }
            (Function::Shell, [Val::Text(command), Val::Text(cwd), Val::Text(project), Val::Text(home)]) => {
                self.shell([command, cwd, project, home])
            }
            (_, [Val::List(list)]) => self.of_list(function, list),
            (_, [Val::Text(text)]) => self.of_text(function, text),
            (_, [Val::Text(a), Val::Text(b)]) => self.of_texts(function, a, b),
            _ => None,
        }
    }

    fn of_list(&self, function: Function, list: &List<'a>) -> Option<Val<'a>> {
        match function {
            Function::Sum => {
                list.iter().enumerate().try_fold(Val::Number(Number::ZERO), |sum, (index, item)| {
                    match (sum, item) {
                        (_, first @ Val::Duration(_)) if index == 0 => Some(first),
                        (_, Val::Time(_)) => None,
                        (sum, item) => {
                            // The list's own weight has paid one step for each item.
                            self.spend(sum.weight().max(item.weight()) - 1)?;
                            numbers::arithmetic(Op::Add, &sum, &item)
                        }
                    }
                })
            }
            Function::Min => self.ordered(list)?.into_iter().min_by(order),
            Function::Max => self.ordered(list)?.into_iter().max_by(order),
            Function::Sort => {
                let mut items = self.ordered(list)?;
                self.spend(
                    items.iter().map(Val::weight).sum::<u64>() * u64::from(items.len().max(1).ilog2()),
                )?;
                items.sort_by(order);
                Some(Val::list(items))
            }
            Function::Distinct => {
                let (mut met, mut items) = (HashSet::new(), Vec::new());
                for item in list.iter() {
                    self.spend(8)?;
                    if met.insert(self.json(&item, false)?.to_string()) {
                        items.push(item);
                    }
                }
                Some(Val::list(items))
            }
            Function::Flatten => {
                let mut items = Vec::new();
                for item in list.iter() {
                    match &item {
                        Val::List(inner) => self.spend(item.weight()).map(|()| items.extend(inner.iter()))?,
                        _ => items.push(item),
                    }
                }
                Some(Val::list(items))
            }
            _ => None,
        }
    }

    /// The items, if they all have one ordered type.
    fn ordered(&self, list: &List<'a>) -> Option<Vec<Val<'a>>> {
        let first = list.get(0);
        list.iter()
            .map(|item| self.spend(item.weight()).and_then(|()| item.order(&first)).map(|_| item))
            .collect()
    }

    fn of_text(&self, function: Function, text: &str) -> Option<Val<'a>> {
        // These read a character at a time.
        self.spend(text.len() as u64 / 8)?;
        match function {
            Function::LowerAscii => Some(Val::text(&text.to_ascii_lowercase())),
            Function::UpperAscii => Some(Val::text(&text.to_ascii_uppercase())),
            Function::Trim => Some(Val::text(text.trim())),
            Function::Number => Number::parse(text).map(Val::Number),
            Function::Timestamp => time::parse_time(text, self.zone).map(time::seconds).map(Val::Time),
            Function::Duration => time::parse_duration(text).map(Val::Duration),
            Function::Host => Some(Val::text(&places::host(text)?)),
            Function::Argv => Some(Val::list(places::argv(text)?.iter().map(|word| Val::text(word)))),
            _ => None,
        }
    }

    fn of_texts(&self, function: Function, a: &str, b: &str) -> Option<Val<'a>> {
        let holds = match function {
            Function::StartsWith => a.starts_with(b),
            Function::EndsWith => a.ends_with(b),
            Function::Contains => a.contains(b),
            Function::Glob => glob::matches(b, a),
            Function::Within => {
                self.spend((a.len() + b.len()) as u64 / 8).and_then(|()| places::within(a, b))?
            }
            Function::Split => {
                // Rust gives an empty part at each end for an empty separator; CEL does not.
                let parts = a.split(b).filter(|part| !b.is_empty() || !part.is_empty());
                return Some(Val::list(
                    parts.map(|part| self.spend(2).map(|()| Val::text(part))).collect::<Option<Vec<_>>>()?,
                ));
            }
            _ => return None,
        };
        Some(Val::Bool(holds))
    }

    pub(super) fn matches(&self, text: &Expr, pattern: &Expr, compiled: &Compiled) -> Option<bool> {
        let (text, pattern) = (self.known(text)?, self.known(pattern)?);
        let (text, pattern) = (text.as_text()?, pattern.as_text()?);
        self.spend(text.len() as u64 / 16)?;
        if let Some(regex) = compiled.get(pattern) {
            return Some(regex.is_match(text));
        }
        // An outsider's pattern may defeat the fast engines, which leaves the product of the two lengths.
        self.spend(PATTERN_STEPS + (pattern.len() as u64).saturating_mul(100 + text.len() as u64))?;
        Some(RegexBuilder::new(pattern).size_limit(PATTERN_BYTES_MAX).build().ok()?.is_match(text))
    }
}

/// From the bundled database, so that every node agrees whatever its system holds.
pub(crate) fn zone_named(name: &str) -> Option<TimeZone> {
    jiff::tz::TimeZoneDatabase::bundled().get(name).ok()
}

fn order(a: &Val<'_>, b: &Val<'_>) -> std::cmp::Ordering {
    a.order(b).unwrap_or(std::cmp::Ordering::Equal)
}
