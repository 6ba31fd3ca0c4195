//! A stretch of digit groups that may be one number, and what touches it.

use super::run::{Gap, Group};
use super::{DIGITS_MAX, DIGITS_MIN, extension_length};
use crate::cue::Cue;
use crate::word::{Lower, after, before, between, is_letter, leading, trailing};

const CURRENCY_SIGNS: [char; 5] = ['$', '€', '£', '₽', '¥'];
/// What is counted or measured, so that the number before it is a quantity.
const UNITS: &str = "руб рубль рубля рублей коп долларов евро тенге шт штук человек экземпляров просмотров \
    записей строк байт usd eur rub gbp dollars euros pounds yen won bytes ms units users people views requests \
    rows records ns sec seconds kb mb gb kib mib gib px tokens packets lines files";

/// How a number meets the text on one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Edge {
    Free,
    /// A dash or an underscore ties it to a word: `user-…`.
    Tied,
    /// A dash ties it to more digits.
    Chained,
    /// It is part of a word or of a decimal.
    Inside,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) text: &'a str,
    pub(super) groups: &'a [Group],
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) digits: usize,
    /// A phone's `+` or `(`, just before `start`.
    pub(super) prefix: &'a str,
    pub(super) left: Edge,
    pub(super) right: Edge,
    /// No more digits stand on either side, beyond a space.
    pub(super) is_alone: bool,
}

impl<'a> Candidate<'a> {
    /// Each start of `run` that is of a useful length and no amount.
    pub(super) fn longest_first(text: &'a str, run: &'a [Group]) -> impl Iterator<Item = Self> {
        let start = run.first().map_or(0, |group| group.start);
        let head = before(text, start);
        let prefix = phone_prefix(head, run.get(1).is_some_and(|group| group.gap == Gap::Bracket));
        let left = if prefix.is_empty() { left_edge(head) } else { Edge::Free };
        let follows_digits =
            head.strip_suffix(' ').is_some_and(|head| head.ends_with(|c: char| c.is_ascii_digit()));
        let is_priced = head.strip_suffix(' ').unwrap_or(head).ends_with(CURRENCY_SIGNS);
        let mut digits: usize = run.iter().map(Group::digits).sum();
        run.iter().enumerate().rev().filter_map(move |(at, last)| {
            let own_digits = digits;
            digits -= last.digits();
            let tail = after(text, last.end);
            if !(DIGITS_MIN..=DIGITS_MAX).contains(&own_digits) || is_priced || starts_with_unit(tail) {
                return None;
            }
            Some(Self {
                text,
                groups: run.get(..=at)?,
                start,
                end: last.end,
                digits: own_digits,
                prefix,
                left,
                right: right_edge(tail),
                is_alone: !follows_digits && run.get(at + 1).is_none_or(|next| next.gap == Gap::Odd),
            })
        })
    }

    pub(super) fn written(&self) -> &'a str {
        between(self.text, self.start, self.end)
    }

    pub(super) fn tail(&self) -> &'a str {
        after(self.text, self.end)
    }

    /// The value of each digit.
    pub(super) fn values(&self) -> impl DoubleEndedIterator<Item = u32> + Clone + use<'a> {
        self.written().chars().filter_map(|c| c.to_digit(10))
    }

    /// The number that the first `count` digits make.
    pub(super) fn first(&self, count: usize) -> u32 {
        self.values().take(count).fold(0, |number, digit| number * 10 + digit)
    }

    pub(super) fn is_grouped(&self, lengths: &[usize]) -> bool {
        self.groups.iter().map(Group::digits).eq(lengths.iter().copied())
    }

    pub(super) fn is_bare(&self) -> bool {
        self.groups.len() == 1
    }

    pub(super) fn gaps(&self) -> impl Iterator<Item = Gap> + use<'a> {
        self.groups.iter().skip(1).map(|group| group.gap)
    }

    pub(super) fn has(&self, gap: Gap) -> bool {
        self.gaps().any(|own| own == gap)
    }

    pub(super) fn edge(&self) -> Edge {
        self.left.max(self.right)
    }

    /// A decimal, a sum of decimals, or an IP address.
    pub(super) fn is_dotted_quantity(&self) -> bool {
        if !self.has(Gap::Dot) {
            return false;
        }
        let is_address =
            self.groups.len() == 4 && self.groups.iter().all(|group| group.value(self.text) < 256);
        let own_gaps = self.gaps().skip(usize::from(!self.prefix.is_empty()));
        self.groups.len() == 2 || is_address || { own_gaps }.any(|gap| gap != Gap::Dot)
    }

    /// Written as `12 500 000`.
    pub(super) fn is_in_thousands(&self) -> bool {
        let mut lengths = self.groups.iter().map(Group::digits);
        !self.has(Gap::Dash)
            && lengths.next().is_some_and(|first| first <= 3)
            && lengths.all(|length| length == 3)
    }
}

fn phone_prefix(head: &str, closes_bracket: bool) -> &str {
    let signs = trailing(head, 4, |c| "+( ".contains(c));
    let opening = signs.find(|c| c == '+' || (c == '(' && closes_bracket)).map_or("", |at| after(signs, at));
    let earlier = before(head, head.len() - opening.len());
    // In `5 + 300…` and `5+300…` the plus adds.
    let operand =
        if opening.starts_with("+ ") { earlier.strip_suffix(' ').unwrap_or(earlier) } else { earlier };
    let adds = opening.starts_with('+') && operand.ends_with(|c: char| c.is_ascii_digit() || c == ')');
    // `U+2278` is a character's code.
    if adds || (opening == "+" && earlier.ends_with('U')) { "" } else { opening }
}

fn left_edge(head: &str) -> Edge {
    match head.as_bytes() {
        [.., b'0'..=b'9', b'.'] => Edge::Inside,
        [.., b'0'..=b'9', b'-'] if !ends_with_label(head) => Edge::Chained,
        [.., last, b'-' | b'_'] if last.is_ascii_alphanumeric() || !last.is_ascii() => Edge::Tied,
        // The `\n` of JSON inside a string.
        [.., b'\\', b'n' | b'r' | b't'] => Edge::Free,
        _ => match Lower::of(trailing(head, 16, is_letter)).as_str() {
            "" | "номер" | "серия" => Edge::Free,
            word if word.len() > 2 && Cue::of(word).is_some() => Edge::Tied,
            _ => Edge::Inside,
        },
    }
}

/// Whether `head` ends like `r4-`, whose digit belongs to a word.
fn ends_with_label(head: &str) -> bool {
    let head = before(head, head.len() - 1);
    trailing(head, 8, |c| c.is_ascii_alphanumeric()).contains(is_letter)
}

fn right_edge(tail: &str) -> Edge {
    match tail.as_bytes() {
        [b'.', b'0'..=b'9', ..] => Edge::Inside,
        [b'-', b'0'..=b'9', ..] => Edge::Chained,
        _ if tail.starts_with(is_letter) && extension_length(tail) == 0 => Edge::Inside,
        _ => Edge::Free,
    }
}

fn starts_with_unit(tail: &str) -> bool {
    let cents = tail.strip_prefix(',').map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let tail = cents.filter(|rest| rest.len() + 3 == tail.len()).unwrap_or(tail);
    let tail = tail.strip_prefix(' ').unwrap_or(tail);
    let word = leading(tail, 12, is_letter);
    let is_sign =
        tail.strip_prefix(CURRENCY_SIGNS).is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    let is_unit = |word: &str| UNITS.split(' ').any(|unit| unit == word);
    is_sign || (!word.is_empty() && is_unit(Lower::of(word).as_str()))
}
