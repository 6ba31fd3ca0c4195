//! Reads groups of digits and what joins them.

use super::DIGITS_MAX;
use super::time::starts_with_time;
use crate::text::starts_with_uuid;
use crate::word::{Lower, after, before, between, is_cyrillic, is_letter, leading, words};

const GAP_CHARS_MAX: usize = 16;
const PLAIN_GAP_BYTES_MAX: usize = 4;
/// Words that people put between the parts of one number.
const JOINING_WORDS: [&str; 22] = [
    "номер",
    "номером",
    "ном",
    "n",
    "no",
    "number",
    "и",
    "а",
    "потом",
    "затем",
    "далее",
    "пробел",
    "точка",
    "тире",
    "дефис",
    "слэш",
    "дробь",
    "dash",
    "dot",
    "x",
    "xx",
    "xxx",
];

/// What stands before a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Gap {
    #[default]
    Start,
    Space,
    Dash,
    Dot,
    Bracket,
    /// Other signs or words, which join groups only where a cue says that one number is meant.
    Odd,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub(super) gap: Gap,
    pub(super) start: usize,
    pub(super) end: usize,
}

impl Group {
    pub(super) fn digits(&self) -> usize {
        self.end - self.start
    }

    pub(super) fn value(&self, text: &str) -> u32 {
        between(text, self.start, self.end).parse().unwrap_or(u32::MAX)
    }

    pub(super) fn is_year(&self, text: &str) -> bool {
        self.digits() == 4 && (1900..2100).contains(&self.value(text))
    }
}

/// Joined groups, up to the first that makes them longer than any number of interest.
pub(super) struct Run {
    groups: [Group; DIGITS_MAX + 1],
    length: usize,
}

impl Run {
    pub(super) fn read(text: &str, start: usize) -> Self {
        let mut run = Self { groups: Default::default(), length: 0 };
        let mut next = Some((Gap::Start, start));
        let mut digits = 0;
        for group in &mut run.groups {
            let Some((gap, start)) = next else { break };
            // Only the first group is read to its end, since the search goes on from there.
            let digits_max = if gap == Gap::Start { usize::MAX } else { DIGITS_MAX + 1 };
            let length = after(text, start).bytes().take(digits_max).take_while(u8::is_ascii_digit).count();
            *group = Group { gap, start, end: start + length };
            run.length += 1;
            digits += length;
            next = if digits > DIGITS_MAX { None } else { gap_at(text, group.end) };
        }
        run
    }

    pub(super) fn groups(&self) -> &[Group] {
        self.groups.get(..self.length).unwrap_or_default()
    }

    /// Where the date ends with which the run starts.
    pub(super) fn date_end(&self, text: &str) -> Option<usize> {
        let [a, b, c, rest @ ..] = self.groups() else { return None };
        let sign = between(text, a.end, b.start);
        let goes_on = rest.first().is_some_and(|next| between(text, c.end, next.start) == sign);
        if !matches!(sign.trim(), "-" | "." | "/") || sign != between(text, b.end, c.start) || goes_on {
            return None;
        }
        let is = |group: &Group, most| group.digits() <= 2 && (1..=most).contains(&group.value(text));
        let year_first = a.is_year(text) && is(b, 12) && is(c, 31);
        let year_last = c.is_year(text) && is(a, 31) && is(b, 31);
        (year_first || year_last).then_some(c.end)
    }
}

/// The gap that starts at `at`, and where the next group starts.
fn gap_at(text: &str, at: usize) -> Option<(Gap, usize)> {
    let gap = leading(after(text, at), GAP_CHARS_MAX, |c| !c.is_ascii_digit() && c != '\n');
    let next = after(text, at + gap.len());
    if !next.starts_with(|c: char| c.is_ascii_digit())
        || starts_with_uuid(next.as_bytes())
        || starts_with_time(next)
    {
        return None;
    }
    let kind = match gap.trim_matches(' ') {
        _ if gap.len() > PLAIN_GAP_BYTES_MAX && gap.is_ascii() && !gap.contains(is_letter) => return None,
        // A number in hexadecimal.
        "x" if before(text, at).ends_with('0')
            && !before(text, at - 1).ends_with(|c: char| c.is_ascii_digit()) =>
        {
            return None;
        }
        "" => Gap::Space,
        "-" => Gap::Dash,
        "." if gap != ". " => Gap::Dot,
        "(" | ")" | ")-" | "-(" | ") -" => Gap::Bracket,
        sign if is_odd_gap(sign, gap) => Gap::Odd,
        _ => return None,
    };
    Some((kind, at + gap.len()))
}

fn is_odd_gap(sign: &str, gap: &str) -> bool {
    if gap.chars().all(is_cyrillic) {
        return true;
    }
    if !sign.contains(is_letter) {
        // These part the items of a list, or the terms of a sum.
        return sign.chars().count() <= 3 && !matches!(gap, ", " | " , " | " + ");
    }
    words(sign).all(|word| JOINING_WORDS.contains(&Lower::of(between(sign, word.start, word.end)).as_str()))
}
