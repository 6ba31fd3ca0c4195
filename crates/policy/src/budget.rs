//! Budgets and their windows.

use std::fmt;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

use crate::Span;
use crate::expr::Expr;
use crate::matrix::Number;

/// A budget, as one tool spends from it.
pub struct Budget {
    pub name: String,
    pub span: Span,
    pub window: Window,
    /// Whether a failure can give the spend back.
    pub refund_failures: bool,
    /// Over a failure's result: whether nothing happened, so that the spend goes back.
    pub(crate) refund_when: Expr,
    pub(crate) per: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Minute,
    Hour,
    Day,
    /// From Monday, as in ISO 8601.
    Week,
    Month,
    Year,
    Session,
    Forever,
    Rolling(Duration),
}

/// What a call asks of a budget that applies to it, if all of that is known and the spend is not negative.
pub struct Charge<'a> {
    /// Its place among the tool's budgets.
    pub index: usize,
    pub budget: &'a Budget,
    pub key: &'a str,
    pub used: Number,
    pub spend: Number,
    pub limit: Number,
}

impl Charge<'_> {
    pub fn fits(&self) -> bool {
        self.used.checked_add(self.spend).is_some_and(|total| total <= self.limit)
    }
}

impl Window {
    pub(crate) const NAMED: [(&'static str, Self); 8] = [
        ("minute", Self::Minute),
        ("hour", Self::Hour),
        ("day", Self::Day),
        ("week", Self::Week),
        ("month", Self::Month),
        ("year", Self::Year),
        ("session", Self::Session),
        ("forever", Self::Forever),
    ];

    /// The start and the end of the calendar window around `now`; `None` for any other kind.
    pub fn edges(self, now: Timestamp, zone: &TimeZone) -> Option<(Timestamp, Timestamp)> {
        let local = zone.to_datetime(now);
        let (first, length) = match self {
            // Counted back from now, so that an hour that the clocks repeat is two windows.
            Self::Minute | Self::Hour => {
                let (minutes, length) = if self == Self::Hour { (local.minute(), 3600) } else { (0, 60) };
                let seconds = i64::from(minutes) * 60 + i64::from(local.second());
                let start = now.checked_sub(SignedDuration::new(seconds, local.subsec_nanosecond())).ok()?;
                return Some((start, start.checked_add(SignedDuration::from_secs(length)).ok()?));
            }
            Self::Day => (local.date(), 1.day()),
            Self::Week => (
                local.date().checked_sub(i64::from(local.weekday().to_monday_zero_offset()).days()).ok()?,
                7.days(),
            ),
            Self::Month => (local.date().first_of_month(), 1.month()),
            Self::Year => (local.date().first_of_year(), 1.year()),
            Self::Session | Self::Forever | Self::Rolling(_) => return None,
        };
        let start = zone.to_timestamp(first.into()).ok()?;
        let end = zone.to_timestamp(first.checked_add(length).ok()?.into()).ok()?;
        // Clocks that go back over midnight show the old date again after the new one has begun.
        Some((start.min(now), if end > now { end } else { Self::Hour.edges(now, zone)?.1 }))
    }
}

/// As the matrix and the journal name it.
impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rolling(span) => write!(f, "{}s", span.as_secs()),
            _ => f.write_str(
                Self::NAMED.iter().find(|(_, window)| window == self).map_or("", |(name, _)| name),
            ),
        }
    }
}
