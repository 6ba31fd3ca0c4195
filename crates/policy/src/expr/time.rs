//! Times and durations, both as exact seconds.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::matrix::Number;

const NANOSECOND: i128 = Number::SCALE / 1_000_000_000;

pub(crate) fn seconds(time: Timestamp) -> Number {
    // jiff's years end at 9999, far inside the range.
    Number::from_scaled(time.as_nanosecond() * NANOSECOND).unwrap_or_default()
}

pub(crate) fn timestamp(seconds: Number) -> Option<Timestamp> {
    let nanoseconds = seconds.scaled().div_euclid(NANOSECOND);
    let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
    range.contains(&nanoseconds).then(|| Timestamp::from_nanosecond(nanoseconds).ok()).flatten()
}

/// RFC 3339, or else a date or a time without an offset, which is read in `zone`.
pub(crate) fn parse_time(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    // jiff would read a zone in brackets and then ignore it.
    if text.contains('[') {
        return None;
    }
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

/// CEL's form, such as `1h30m` or `-1.5s`, with `d` for 24 hours.
pub(crate) fn parse_duration(text: &str) -> Option<Number> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(Number::ZERO);
    }
    let is_digit = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = Number::ZERO;
    loop {
        let (count, after) = rest.split_at(rest.find(|character| !is_digit(character))?);
        let (unit, after) = after.split_at(after.find(is_digit).unwrap_or(after.len()));
        let unit = match unit {
            "d" => "86400",
            "h" => "3600",
            "m" => "60",
            "s" => "1",
            "ms" => "1e-3",
            "us" => "1e-6",
            "ns" => "1e-9",
            _ => return None,
        };
        total = total.checked_add(Number::parse(count)?.checked_mul(Number::parse(unit)?)?)?;
        if after.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
        rest = after;
    }
}

/// A span such as `90s`, `24h` or `7d`, in whole seconds from one to a century.
pub fn parse_span(text: &str) -> Option<std::time::Duration> {
    // The bound keeps every sum of a time and a span in range.
    let seconds = parse_duration(text)?.to_i64().filter(|seconds| (1..=36_500 * 86_400).contains(seconds))?;
    Some(std::time::Duration::from_secs(seconds.unsigned_abs()))
}

/// The largest of `h`, `m` and `s` that shows the duration exactly.
pub(crate) fn show_duration(seconds: Number) -> String {
    match seconds.to_i64() {
        Some(whole) if whole != 0 && whole % 3600 == 0 => format!("{}h", whole / 3600),
        Some(whole) if whole != 0 && whole % 60 == 0 => format!("{}m", whole / 60),
        _ => format!("{seconds}s"),
    }
}
