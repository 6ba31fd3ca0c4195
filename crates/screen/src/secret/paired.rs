//! Secrets in JSON, YAML, XML or code within a text, whose name is itself a value or a tag.

use std::ops::Range;

use super::stand_in::{is_another_name, opens_stand_in};
use super::{Secret, is_key_char};
use crate::field::{Field, NAME_BYTES_MAX, holds_name};
use crate::findings::Reach;
use crate::word::{after, before, between, leading, trailing};

/// How far from its name a record's value may start.
const RECORD_CHARS_MAX: usize = 120;
const VALUE_CHARS_MAX: usize = 4096;

/// The secret that belongs to the name which ends at `name_end`.
pub(super) fn secret(text: &str, name_end: usize) -> Option<Secret> {
    let (head, rest) = (before(text, name_end), after(text, name_end));
    if !rest.is_empty() && !rest.starts_with(['"', '\'', '\\', '\n', '\r', ',', '<', '>']) {
        return None;
    }
    let name = trailing(head, NAME_BYTES_MAX, |c| is_key_char(c) || c == '.');
    let head = before(head, head.len() - name.len());
    if !matches!(Field::of(name), Field::Password | Field::Token) {
        return None;
    }
    let sign = trailing(head, 8, is_sign);
    let key = trailing(before(head, head.len() - sign.len()), NAME_BYTES_MAX, is_key_char);
    let (place, reach) = if head.ends_with('<') {
        let place = value_at(text, name_end + 1, Some('<'));
        (rest.starts_with('>') && after(text, place.end).starts_with("</"))
            .then_some((place, Reach::Everywhere))?
    } else if sign.contains([':', '=', '>']) && holds_name(key).is_some() {
        (record_value(text, head.len()..name_end)?, Reach::Everywhere)
    } else {
        (second_of_pair(text, head, name)?, Reach::JournalOnly)
    };
    let value = between(text, place.start, place.end);
    (Field::names_secret(name, value) && !opens_stand_in(value)).then_some((place, reach))
}

fn is_sign(c: char) -> bool {
    " \"'\\:=>".contains(c)
}

/// The value that starts at `start`, and ends with its line or at `closing`.
fn value_at(text: &str, start: usize, closing: Option<char>) -> Range<usize> {
    let is_inside = |c| c != '\n' && closing.map_or(!",}".contains(c), |closing| c != closing);
    start
        ..start
            + leading(after(text, start), VALUE_CHARS_MAX, is_inside)
                .trim_end_matches(['\\', '\r', ' '])
                .len()
}

/// The `value` of the record in which `name` stands, after the name or before it.
fn record_value(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    const ENDS: [&str; 6] = ["}", "{", "/>", "- ", "\n\n", ")"];
    let later = leading(after(text, name.end), RECORD_CHARS_MAX, |_| true);
    let earlier = trailing(before(text, name.start), RECORD_CHARS_MAX, |_| true);
    let end = name.end + ENDS.iter().filter_map(|end| later.find(end)).min().unwrap_or(later.len());
    let start =
        name.start - earlier.len() + ENDS.iter().filter_map(|end| earlier.rfind(end)).max().unwrap_or(0);
    [name.end..end, start..name.start].into_iter().find_map(|part| {
        let lower = between(text, part.start, part.end).to_ascii_lowercase();
        lower.match_indices("value").find_map(|(at, key)| {
            let key_end = part.start + at + key.len();
            let sign = leading(after(text, key_end), 8, is_sign);
            let closing = sign.chars().next_back().filter(|c| "\"'>".contains(*c));
            // With no quotes it is a variable, but in YAML.
            let is_literal = closing.is_some() || (sign == ": " && between(text, start, end).contains('\n'));
            let closing = closing.map(|c| if c == '>' { '<' } else { c });
            (is_literal && sign.contains([':', '=', '>']))
                .then(|| value_at(text, key_end + sign.len(), closing))
        })
    })
}

/// The value in `("Authorization", "…")`, where `head` is all that comes before `name`.
fn second_of_pair(text: &str, head: &str, name: &str) -> Option<Range<usize>> {
    let name_end = head.len() + name.len();
    let joint = leading(after(text, name_end), 8, |c| "\"'\\, ".contains(c));
    let quote = joint.chars().next_back().filter(|c| joint.contains(',') && "\"'".contains(*c))?;
    let place = value_at(text, name_end + joint.len(), Some(quote));
    let is_quoting = |c| "\"'\\".contains(c);
    let is_pair = head.ends_with(is_quoting)
        && before(head, head.len() - trailing(head, 2, is_quoting).len()).ends_with(['(', '['])
        && after(text, place.end).trim_start_matches(is_quoting).starts_with([')', ']']);
    (is_pair && !is_another_name(name, between(text, place.start, place.end))).then_some(place)
}
