//! Times of day and dates, whose digits belong to no other number.

use super::candidate::Candidate;
use super::run::{Gap, Group};
use crate::word::{after, before};

/// Whether `text` starts like `shape`, in which `0` is any digit and `+` either sign, and no digit follows.
fn fits(text: &str, shape: &str) -> bool {
    let mut bytes = text.bytes();
    let matches = |wanted| {
        bytes.next().is_some_and(|byte| match wanted {
            b'0' => byte.is_ascii_digit(),
            b'+' => byte == b'+' || byte == b'-',
            _ => byte == wanted,
        })
    };
    shape.bytes().all(matches) && !bytes.next().is_some_and(|byte| byte.is_ascii_digit())
}

/// The length of the time with which `text` starts, with the year and the zone of `17:37:06 2012 -0500`.
pub(super) fn clock_length(text: &str) -> Option<usize> {
    let colon = text.bytes().take(3).position(|byte| byte == b':')?;
    let shape = ["00:00:00", "0:00:00", "00:00", "0:00"].into_iter().find(|shape| fits(text, shape))?;
    let is_clock = before(text, colon).parse().is_ok_and(|hour: u8| hour <= 24)
        && after(text, colon + 1) < "6"
        && !fits(after(text, shape.len()), ":00");
    let more = [" 0000 +0000", " +0000", ".000000000", ".000000", ".000", ",000"];
    let more = more.into_iter().find(|more| fits(after(text, shape.len()), more)).unwrap_or_default();
    is_clock.then_some(shape.len() + more.len())
}

pub(super) fn starts_with_time(text: &str) -> bool {
    let is_date = text.starts_with("20") && fits(text, "0000-00-00") && !fits(after(text, 10), "-00");
    is_date || clock_length(text).is_some()
}

/// Hours such as `0900-1700`, `9.30-10.30` or `0900 1200 1500`, perhaps after a day of the month.
pub(super) fn is_timetable(number: &Candidate) -> bool {
    let are_times = |mut groups: &[Group]| {
        let (mut times, mut is_range) = (0, false);
        while let [first, rest @ ..] = groups {
            let value = first.value(number.text);
            let (hour, minute, rest) = match rest {
                _ if first.digits() == 4 => (value / 100, value % 100, rest),
                [minute, rest @ ..] if first.digits() <= 2 && minute.digits() == 2 => {
                    (value, minute.value(number.text), rest)
                }
                _ => return false,
            };
            if hour > 24 || minute > 59 || (minute % 5 != 0 && minute != 59) {
                return false;
            }
            is_range |= times > 0 && first.gap == Gap::Dash;
            (times, groups) = (times + 1, rest);
        }
        is_range || times >= 3
    };
    are_times(number.groups)
        || matches!(number.groups, [day, rest @ ..] if day.digits() <= 2 && rest.iter().all(|time| time.digits() == 4) && are_times(rest))
}

/// `20240513`, `20240513-103000` and their like.
pub(super) fn is_compact_date(number: &Candidate) -> bool {
    let date = number.first(8);
    number.groups.first().is_some_and(|group| matches!(group.digits(), 8 | 12 | 14 | 17))
        && (1970..2100).contains(&(date / 10_000))
        && (1..=12).contains(&(date / 100 % 100))
        && (1..=31).contains(&(date % 100))
}

/// Seconds since 1970, or their thousandths and so on, for the years 2014 to 2033.
pub(super) fn is_unix_time(number: &Candidate) -> bool {
    number.is_bare() && matches!(number.digits, 10 | 13 | 16 | 19) && (14..=19).contains(&number.first(2))
}
