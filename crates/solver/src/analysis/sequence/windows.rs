//! How the windows of a budget lie in those of a total.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use mitr_policy::Window;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The start of 2026. What a zone's clocks did before then bears on no call.
const FIRST: Timestamp = Timestamp::constant(1_767_225_600, 0);
/// The calendar repeats after 28 years, and with it a zone's rules.
const LAST: Timestamp = Timestamp::constant(1_767_225_600 + 32 * 366 * DAY, 0);

/// How many of a budget's windows one of the total's can touch. `None` if there is no end to them.
pub(super) fn touched(total: Window, budget: Window, zone: &TimeZone) -> Option<i128> {
    use Window::{Day, Forever, Hour, Minute, Month, Rolling, Session, Week, Year};
    let pieces = |length: i64| Some((longest(total, zone)? + length - 1) / length);
    let count = match (total, budget) {
        (_, Forever) | (Session, Session) => 1,
        (Session | Forever, _) | (_, Session) => return None,
        // A rolling window holds in every span of its length, so the total's can be cut into those.
        (_, Rolling(span)) => pieces(i64::try_from(span.as_secs()).ok()?.max(1))?,
        (Rolling(_), _) | (Week, Month | Year) | (Month | Year, Week) => pieces(shortest(budget, zone)?)? + 1,
        (Week, Day) => 7,
        (Month, Day) => 31,
        (Year, Day) => 366,
        (Year, Month) => 12,
        (Hour | Day | Week | Month | Year, Minute) => pieces(60)?,
        // Clocks that move by half an hour make a window of the half.
        (Day | Week | Month | Year, Hour) => pieces(HOUR)? + i64::from(shortest(Hour, zone)? < HOUR),
        _ => 1,
    };
    Some(count.into())
}

/// The calendar windows in which the clocks change, each as its start and its end.
pub(super) fn at_changes(window: Window, zone: &TimeZone) -> impl Iterator<Item = (Timestamp, Timestamp)> {
    let around = changes(zone).flat_map(|(at, _)| [just_before(at), at]);
    around.filter_map(move |at| window.edges(at, zone))
}

pub(super) fn just_before(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() - 1).unwrap_or(time)
}

/// In seconds, as are the lengths below.
fn longest(window: Window, zone: &TimeZone) -> Option<i64> {
    let changed = at_changes(window, zone).map(|(start, end)| end.as_second() - start.as_second());
    Some(changed.fold(usual(window)?[1], i64::max))
}

fn shortest(window: Window, zone: &TimeZone) -> Option<i64> {
    let [length, _] = usual(window)?;
    let shifts =
        changes(zone).map(|(_, shift)| if length > HOUR { shift.abs() } else { shift.abs() % length });
    Some((length - shifts.max().unwrap_or(0)).max(1))
}

/// The least and the greatest length while the clocks do not change.
fn usual(window: Window) -> Option<[i64; 2]> {
    Some(match window {
        Window::Minute => [60; 2],
        Window::Hour => [HOUR; 2],
        Window::Day => [DAY; 2],
        Window::Week => [7 * DAY; 2],
        Window::Month => [28 * DAY, 31 * DAY],
        Window::Year => [365 * DAY, 366 * DAY],
        Window::Rolling(span) => [i64::try_from(span.as_secs()).ok()?; 2],
        Window::Session | Window::Forever => return None,
    })
}

/// When the clocks change, and by how many seconds.
fn changes(zone: &TimeZone) -> impl Iterator<Item = (Timestamp, i64)> {
    let times = zone.following(FIRST).map(|change| change.timestamp()).take_while(|at| *at < LAST);
    times.map(|at| (at, i64::from(zone.to_offset(at).seconds() - zone.to_offset(just_before(at)).seconds())))
}
