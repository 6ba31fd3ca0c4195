//! The parts of a time, by CEL's names, and months and years as the calendar counts them.

use jiff::tz::{Offset, TimeZone};
use jiff::{Span, ZonedDateTime};

use super::{Eval, Expr, Function, Type, Val, time, zone_named};
use crate::matrix::{Number, Rounding};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    FullYear,
    Month,
    Date,
    DayOfMonth,
    DayOfWeek,
    DayOfYear,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
}

impl Part {
    fn of_time(self, time: &ZonedDateTime) -> i64 {
        match self {
            Self::FullYear => time.year().into(),
            Self::Month => i64::from(time.month()) - 1,
            Self::Date => time.day().into(),
            Self::DayOfMonth => i64::from(time.day()) - 1,
            Self::DayOfWeek => time.weekday().to_sunday_zero_offset().into(),
            Self::DayOfYear => i64::from(time.day_of_year()) - 1,
            Self::Hours => time.hour().into(),
            Self::Minutes => time.minute().into(),
            Self::Seconds => time.second().into(),
            Self::Milliseconds => time.millisecond().into(),
        }
    }

    /// As in CEL, all of a duration in whole units, except that milliseconds are those past its last second.
    pub(super) fn of_duration(self, seconds: Number) -> Option<Number> {
        let exact = match self {
            Self::Hours => seconds.checked_div(3600.into())?,
            Self::Minutes => seconds.checked_div(60.into())?,
            Self::Seconds => seconds,
            Self::Milliseconds => seconds.checked_rem(Number::ONE)?.checked_mul(1000.into())?,
            _ => return None,
        };
        exact.rounded(0, Rounding::TowardZero)
    }
}

impl<'a> Eval<'a, '_> {
    pub(super) fn calendar(
        &self,
        function: Function,
        written: &[Expr],
        values: &[Val<'a>],
    ) -> Option<Val<'a>> {
        // Version 1 finds a duration or an offset unknown where its type check cannot see one, so that stays.
        let is_duration = written.first().is_some_and(|it| it.ty == Type::Duration);
        let takes_offset =
            !function.is_in_version_1() || written.last().is_some_and(|it| it.as_const().is_some());
        let zoned = |time, zone| self.zoned(time, zone, takes_offset);
        let moved = match (function, values) {
            (Function::Get(part), [Val::Duration(seconds)]) if is_duration => {
                return part.of_duration(*seconds).map(Val::Number);
            }
            (Function::Get(part), [time, zone @ ..]) => {
                return Some(Val::Number(part.of_time(&zoned(time, zone.first())?).into()));
            }
            (Function::Date, [time]) => zoned(time, None)?.start_of_day().ok()?,
            (Function::AddMonths | Function::AddYears, [time, count, zone @ ..]) => {
                let each = if function == Function::AddYears { 12 } else { 1 };
                let months = Span::new().try_months(count.as_number()?.to_i64()?.checked_mul(each)?).ok()?;
                zoned(time, zone.first())?.checked_add(months).ok()?
            }
            _ => return None,
        };
        Some(Val::Time(time::seconds(moved.timestamp())))
    }

    fn zoned(&self, time: &Val<'a>, zone: Option<&Val<'a>>, takes_offset: bool) -> Option<ZonedDateTime> {
        let time = match time {
            Val::Time(seconds) => time::timestamp(*seconds)?,
            Val::Text(text) => time::parse_time(text, self.zone)?,
            _ => return None,
        };
        let Some(zone) = zone else { return Some(time.to_zoned_datetime(self.zone.clone())) };
        let name = self.spend(100).and_then(|()| zone.as_text())?;
        Some(time.to_zoned_datetime(zone_named(name).or_else(|| fixed_zone(name).filter(|_| takes_offset))?))
    }
}

/// An offset from UTC, such as `+05:30`.
pub(super) fn fixed_zone(text: &str) -> Option<TimeZone> {
    let (hours, minutes) = text.strip_prefix(['+', '-']).unwrap_or(text).split_once(':')?;
    let read = |digits: &str, limit: i32| {
        let is_pair = digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<i32>().ok().filter(|count| is_pair && *count < limit)
    };
    let seconds = read(hours, 24)? * 3600 + read(minutes, 60)? * 60;
    Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok().map(TimeZone::fixed)
}
